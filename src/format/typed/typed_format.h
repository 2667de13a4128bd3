#pragma once

// What the formats share whose values have types of their own: Parquet and ORC.

#include <memory>
#include <string_view>

#include "format/rows/format.h"
#include "format/typed/typed_file.h"

namespace moulin::format {

struct TypedFormat {
  std::string_view magic;  ///< With which its files start.
  /// The result does not keep `object`.
  std::unique_ptr<TypedFile> (*open)(columnar::Engine& engine, storage::ObjectReader& object);
};

FileRows ReadTyped(const TypedFormat& format, const Input& input, const LoadTarget& target);
LoadTarget DescribeTyped(const TypedFormat& format, const Input& input);

}  // namespace moulin::format
