#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "catalog/records.h"
#include "common/error.h"
#include "table/model/problem.h"

namespace moulin::connector {

enum class BlockKind : uint8_t {
  /// The pipe's statement cannot run, whatever its input.
  kStatement,
  kBadFile,
  /// Later files wait for one that is open for writing.
  kOpenFile,
  /// Files' names and times disagree.
  kOrder,
  kBadMessage,
  /// The brokers no longer have what comes next.
  kLostMessages,
  /// The database no longer has it, or is another.
  kLostLog,
};

/// Where a pipe waits, and why.
struct Block {
  BlockKind kind = BlockKind::kStatement;
  /// The URL of a file or of a topic's partition, as valid UTF-8. Empty for the statement.
  std::string place;
  int64_t offset = 0;  ///< In the partition.
  /// It names the place.
  std::string reason;
  /// The Conditions under which it was last tried.
  std::string conditions;
  Millis since = 0;

  bool operator==(const Block&) const = default;
};

/// Blocks the whole pipe, as any InputError does, but with kLostLog.
class LostLogError : public InputError {
  using InputError::InputError;
};

/// What a person can do about it.
std::string RemedyFor(const Block& block, const catalog::Name& pipe);
std::vector<table::Fix> FixesFor(const Block& block, const catalog::Name& pipe);

table::Fix ResumeFix(const catalog::Name& pipe);
table::Fix RetryFix(const catalog::Name& pipe);
/// It names the file, so that it cannot pass another at which the pipe has come to wait since.
table::Fix SkipFileFix(const catalog::Name& pipe, const std::string& url);

}  // namespace moulin::connector
