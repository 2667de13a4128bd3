#include "source/kafka/latency.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "kafka/cluster.h"
#include "source/kafka/subscription.h"

namespace moulin::kafka {
namespace {

using Json = nlohmann::ordered_json;

/// DESC PIPE is what one runs when the brokers are down, so it waits little for them.
constexpr Millis kPatience = 4 * kSecond;
constexpr int64_t kUnknown = -1;

Json Figures(const Json& lags, Millis last, int64_t offset_lag, Millis time_lag) {
  return {{"lags", lags}, {"lastConsumeTimestamp", last}, {"offsetLag", offset_lag}, {"timeLag", time_lag}};
}

Json Measure(table::Transaction& transaction, const connector::Pipe& pipe) {
  const Subscription subscription(transaction, pipe);
  const std::vector<std::string>& topics = subscription.topics.names;
  Client client(subscription.settings, ClientRole::kConsumer, kPatience);
  const ClusterView view = ViewOf(client, topics);
  if (const std::string missing = MissingTopic(view, topics); !missing.empty()) throw InputError("{}", missing);
  TopicPositions positions = subscription.Resumed(client, view, subscription.Store(view).Read(transaction.Snapshot()));
  Reconcile(client, view, positions);

  Json lags = Json::object();
  int64_t total = 0;
  Millis last = kUnknown;
  Millis furthest_behind = INT64_MAX;
  for (const auto& [partition, unread] : positions.Unread(view)) {
    const int64_t lag = std::max<int64_t>(unread.end - unread.first, 0);
    lags[(topics.size() > 1 ? partition.topic + "-" : "") + std::to_string(partition.number)] = lag;
    total += lag;
    const Millis time = positions.partitions.at(partition).message_time;
    if (time > 0) last = std::max(last, time);
    if (time > 0 && lag > 0) furthest_behind = std::min(furthest_behind, time);
  }
  const Millis behind = std::max<Millis>(transaction.GetLake().Now() - std::min(furthest_behind, last), 0);
  const Millis time_lag = total > 0 ? behind : 0;
  return Figures(lags, last, total, last == kUnknown ? kUnknown : time_lag);
}

Json Unmeasured(const Error& error) {
  Json figures = Figures(Json::object(), kUnknown, kUnknown, kUnknown);
  figures["error"] = error.what();
  return figures;
}

}  // namespace

std::string KafkaLatency(table::Transaction& transaction, const connector::Pipe& pipe) {
  Json latency;
  try {
    latency["kafka"] = Measure(transaction, pipe);
  } catch (const UnavailableError& error) {
    latency["kafka"] = Unmeasured(error);
  } catch (const InputError& error) {
    latency["kafka"] = Unmeasured(error);
  }
  return latency.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace moulin::kafka
