#include "kafka/window.h"

#include <nlohmann/json.hpp>

#include "common/text/text.h"
#include "kafka/cluster.h"

namespace moulin::kafka {
namespace {

// As Spark's Kafka source spells them in JSON.
constexpr int64_t kLatest = -1;
constexpr int64_t kEarliest = -2;

[[noreturn]] void RefuseOffsets(const std::string& text) {
  throw InputError(R"(read_kafka's offsets cannot be {}; give 'earliest', 'latest', a number, or JSON such as )"
                   R"('{{"topic": {{"0": 23, "1": 5}}}}')",
                   QuoteString(ValidUtf8(text)));
}

/// Absent unless the text gives the same for every partition.
std::optional<int64_t> CommonOffset(const std::string& text) {
  if (EqualsIgnoreCase(text, "earliest")) return kEarliest;
  if (EqualsIgnoreCase(text, "latest")) return kLatest;
  const std::optional<int64_t> number = ParseInteger(text);
  return number >= kEarliest ? number : std::nullopt;
}

PartitionOffsets ListedOffsets(const std::string& text) {
  const auto json = nlohmann::json::parse(text, nullptr, false);
  if (!json.is_object()) RefuseOffsets(text);
  PartitionOffsets offsets;
  for (const auto& [topic, partitions] : json.items()) {
    if (!partitions.is_object()) RefuseOffsets(text);
    for (const auto& [name, offset] : partitions.items()) {
      const int64_t number = ParseInteger(name).value_or(-1);
      const bool fits = number >= 0 && number <= INT32_MAX && offset.is_number_integer();
      if (!fits || offset.get<int64_t>() < kEarliest) RefuseOffsets(text);
      offsets[{topic, static_cast<int32_t>(number)}] = offset.get<int64_t>();
    }
  }
  return offsets;
}

PartitionOffsets Resolve(Client& client, const Bound& bound, int64_t fallback, const Spans& held) {
  if (bound.time >= 0) return OffsetsAtTime(client, held, bound.time);
  const std::optional<int64_t> common = bound.offsets.empty() ? fallback : CommonOffset(bound.offsets);
  PartitionOffsets offsets = common ? PartitionOffsets() : ListedOffsets(bound.offsets);
  for (const auto& [partition, offset] : offsets) {
    if (!held.contains(partition))
      throw InputError("read_kafka's offsets name {}, which it does not read", partition.Url());
  }
  for (const auto& [partition, span] : held) {
    if (!common && !offsets.contains(partition)) {
      throw InputError("read_kafka's offsets leave out {}; give it one, or -2 for its earliest or -1 for its latest",
                       partition.Url());
    }
    int64_t& offset = offsets.emplace(partition, common.value_or(0)).first->second;
    if (offset < 0) offset = offset == kEarliest ? span.first : span.end;
  }
  return offsets;
}

}  // namespace

void CheckBound(const Bound& bound) {
  if (bound.offsets.empty()) return;
  const std::optional<int64_t> common = CommonOffset(bound.offsets);
  if (!common) ListedOffsets(bound.offsets);
  // Scripts often leave 'earliest' and 'latest' in place beside a time, which then counts.
  if (bound.time >= 0 && common.value_or(0) >= 0) {
    throw InputError("read_kafka is given both offsets and a time for one end of what it reads; leave one empty");
  }
}

Spans WindowOf(Client& client, const Topics& topics, const ClusterView& view) {
  const PartitionOffsets starts = Resolve(client, topics.start, kEarliest, view.held);
  const PartitionOffsets ends = Resolve(client, topics.end, kLatest, view.held);
  Spans window;
  for (const auto& [partition, held] : view.held) {
    const Span& span = window[partition] = {starts.at(partition), std::min(ends.at(partition), held.end)};
    if (span.first >= held.first || span.Empty()) continue;
    throw InputError("{} no longer has offset {}; its earliest is {}", partition.Url(), span.first, held.first);
  }
  return window;
}

}  // namespace moulin::kafka
