#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/text/properties.h"
#include "common/text/text.h"
#include "table/commit/transaction.h"

namespace moulin::kafka {

/// The name under which the source and the sink are registered.
inline constexpr const char* kType = "kafka";

/// One end of what to read. At most one of its members is given.
struct Bound {
  /// "earliest", "latest", one offset for every partition, or JSON: {"topic": {"partition": offset}}.
  std::string offsets;
  /// Milliseconds since 1970, or -1.
  Millis time = -1;

  bool Given() const { return !offsets.empty() || time >= 0; }
};

/// The topics of a source, or the one of a target, and how to reach them.
struct Topics {
  std::vector<std::string> names;
  /// Either a connection's name, or settings that CheckKafkaSettings gave.
  std::string connection;
  Properties settings;
  Bound start;
  Bound end;

  /// Throws InputError if a name or a bound cannot work.
  std::string Encoded() const;
  static Topics From(const std::string& encoded);

  /// As users know them.
  std::string Name() const { return "kafka:" + Join(names, ","); }
  /// Its own, or its connection's as they are now.
  Properties Settings(table::Transaction& transaction) const;
};

}  // namespace moulin::kafka
