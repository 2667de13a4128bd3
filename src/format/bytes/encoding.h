#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "format/bytes/byte_source.h"

namespace moulin::format {

struct Encoding {
  enum class Kind : uint8_t { kDetect, kUtf8, kUtf16, kUtf16Le, kUtf16Be, kWindows1252, kOther };

  Kind kind = Kind::kDetect;
  std::string other;  ///< Its name for iconv.
};

/// Throws InputError unless `name` is a value of the option `encoding`.
Encoding EncodingNamed(std::string_view name);

/// `content` as UTF-8, without a byte-order mark, which overrules `encoding`. What is invalid in the file's encoding
/// comes out as invalid UTF-8, so that only its row is lost. Reading throws InputError if the content is not text.
std::unique_ptr<ByteSource> Decoding(std::unique_ptr<ByteSource> content, const Encoding& encoding);

}  // namespace moulin::format
