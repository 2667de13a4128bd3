#pragma once

#include "source/kafka/fetch.h"

namespace moulin::pipe::kafka {

/// The columns of read_kafka. Their bytes are of the kind that casts to text as UTF-8.
LoadTarget RawColumns();

/// As ReadMessages, for messages as they are: a row for each, which fills those of the target's columns that
/// read_kafka has. Bad rows are always set aside.
FileRows ReadRaw(columnar::Engine& engine, const Run& run, const LoadTarget& target);

/// Throws InputError if the target has none of read_kafka's columns.
void CheckTakesRaw(const LoadTarget& target);

class BadMessage : public InputError {
 public:
  BadMessage(const std::string& message, int64_t before) : InputError("{}", message), good_before(before) {}

  /// How many messages of its run come before it.
  size_t good_before;
};

/// A run's rows in `format`, or raw if that has no name. Errors give a message's offset.
FileRows ReadRun(columnar::Engine& engine, const Run& run, const FileFormat& format, const LoadTarget& target,
                 const ReadOptions& options);

/// "kafka://topic/0 offset 7, column 'x': ...", for a row whose line is its message's place in the run.
std::string Located(const Run& run, const BadRow& bad);

}  // namespace moulin::pipe::kafka
