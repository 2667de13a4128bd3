#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "common/format.h"

namespace moulin::kafka {

struct Partition {
  std::string topic;
  int32_t number = 0;

  auto operator<=>(const Partition&) const = default;
  std::string Url() const { return Formatted("kafka://{}/{}", topic, number); }
};

using PartitionOffsets = std::map<Partition, int64_t>;

/// The offsets from `first` up to, and without, `end`. Not every one of them has a message.
struct Span {
  int64_t first = 0;
  int64_t end = 0;

  bool Empty() const { return first >= end; }
};

using Spans = std::map<Partition, Span>;

/// Tells a topic from an earlier one of its name. Zero from a broker that has no such ids.
using TopicId = std::pair<int64_t, int64_t>;

/// What a cluster holds of some topics, at one moment.
struct ClusterView {
  std::string cluster;
  /// Only those that exist.
  std::map<std::string, TopicId> topics;
  /// Each ends before the first transaction that is still open.
  Spans held;
};

}  // namespace moulin::kafka
