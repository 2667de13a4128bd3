#pragma once

#include "format/bytes/input_fault.h"
#include "source/kafka/fetch.h"

namespace moulin::kafka {

/// The columns of read_kafka. Their bytes are of the kind that casts to text as UTF-8.
format::LoadTarget RawColumns();

/// As ReadMessages, for messages as they are: a row for each, which fills those of the target's columns that
/// read_kafka has. Bad rows are always set aside.
format::FileRows ReadRaw(columnar::Engine& engine, const MessageRange& run, const format::LoadTarget& target);

/// Throws InputError if the target has none of read_kafka's columns.
void CheckTakesRaw(const format::LoadTarget& target);

class BadMessage : public format::InputFault {
 public:
  /// The line of `bad` is its message's place in `run`.
  BadMessage(const MessageRange& run, const format::BadRow& bad, int64_t before);

  /// How many messages of its run come before it.
  size_t good_before;
};

/// A run's rows in `format`, or raw if that has no name. Errors give a message's offset.
format::FileRows ReadRun(columnar::Engine& engine, const MessageRange& run, const format::FileFormat& format,
                         const format::LoadTarget& target, const format::ReadOptions& options);

}  // namespace moulin::kafka
