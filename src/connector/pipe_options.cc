#include "connector/pipe_options.h"

#include <nlohmann/json.hpp>

#include "common/text/text.h"
#include "compute/cluster.h"

namespace moulin::connector {
namespace {

constexpr const char* kChangedFile = "ON_CHANGED_FILE";
constexpr const char* kCluster = "VIRTUAL_CLUSTER";
constexpr const char* kComment = "COMMENT";
constexpr const char* kDelay = "INITIAL_DELAY_IN_SECONDS";
constexpr const char* kHints = "COPY_JOB_HINT";
constexpr const char* kInterval = "BATCH_INTERVAL_IN_SECONDS";
constexpr const char* kMessages = "BATCH_SIZE_PER_KAFKA_PARTITION";
constexpr const char* kMnsQueue = "ALICLOUD_MNS_QUEUE";
constexpr const char* kMode = "INGEST_MODE";
constexpr const char* kMostFailures = kMostFailuresOption;
constexpr const char* kOrder = "ORDER";
constexpr const char* kPaused = "PIPE_EXECUTION_PAUSED";
constexpr const char* kReset = "RESET_KAFKA_GROUP_OFFSETS";
constexpr const char* kSqsQueue = "AWS_SQS_QUEUE";

constexpr const char* kByEvents = "EVENT_NOTIFICATION";

Properties ParseHints(const std::string& text) {
  Properties hints;
  if (Trim(text).empty()) return hints;
  const auto object = nlohmann::json::parse(text, nullptr, false);
  if (!object.is_object() || std::ranges::any_of(object, [](const auto& value) { return value.is_structured(); })) {
    throw InputError(R"({} takes a JSON object of plain values, such as '{{"name": "value"}}')", kHints);
  }
  for (const auto& [name, value] : object.items()) {
    hints[name] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return hints;
}

std::string ParseReset(const std::string& value) {
  const auto time = ParseInteger(value);
  if (time && *time >= 0) return value;
  const std::string word = Lower(value);
  if (word == "none" || word == "valid" || word == "earliest" || word == "latest") return word;
  throw InputError("{} takes none, valid, earliest, latest or milliseconds since 1970, not '{}'", kReset, value);
}

std::string UsualValue(table::Transaction& transaction, const std::string& name, const std::string& value) {
  if (name == kMode) return ParseChoice(name, value, {"LIST", "LIST_PURGE", kByEvents});
  if (name == kChangedFile) return ParseChoice(name, value, {"SKIP", "LOAD"});
  if (name == kOrder) return ParseChoice(name, value, {"name", "modified"});
  if (name == kCluster) return compute::GetCluster(transaction, value).name;
  if (name == kReset) return ParseReset(value);
  return value;
}

void CheckApplies(const std::string& name, PipeKind kind) {
  const bool for_files =
      name == kMode || name == kChangedFile || name == kOrder || name == kSqsQueue || name == kMnsQueue;
  if (for_files && kind != PipeKind::kFilesToTable) {
    throw InputError("{} is for pipes that load files; leave it out", name);
  }
  if ((name == kMessages || name == kReset) && kind != PipeKind::kKafkaToTable) {
    throw InputError("{} is for pipes that load a Kafka topic; leave it out", name);
  }
}

void CheckMode(table::Transaction& transaction, const Pipe& pipe) {
  const PipeOptions options = pipe.Options();
  const std::string mode = PropertyOr(pipe.state.options, kMode, options.by_events ? kByEvents : "LIST");
  if (mode == "LIST_PURGE" && !pipe.state.purge) {
    throw InputError("INGEST_MODE = 'LIST_PURGE' deletes files once they are loaded, so its COPY needs PURGE = true");
  }
  if (mode == "LIST" && pipe.state.purge) {
    throw InputError("a pipe in LIST mode keeps its files; for PURGE = true, set INGEST_MODE = 'LIST_PURGE'");
  }
  if (!options.by_events) return;
  if (mode != kByEvents) throw InputError("a queue is for INGEST_MODE = '{}', not '{}'", kByEvents, mode);
  const int queues = (options.sqs_queue.empty() ? 0 : 1) + (options.mns_queue.empty() ? 0 : 1);
  if (queues > 1) throw InputError("a pipe has one queue; give {} or {}", kSqsQueue, kMnsQueue);
  const bool local =
      volume::Volume::From(transaction.GetObjects().Get(catalog::ObjectKind::kVolume, pipe.state.input)).IsLocal();
  if (local && queues > 0) throw InputError("a local folder is watched directly; leave the queue out");
  if (!local && queues == 0) {
    throw InputError("a bucket announces its files through a queue; name it with {} or {}", kSqsQueue, kMnsQueue);
  }
}

}  // namespace

PipeOptions Pipe::Options() const {
  PipeOptions options;
  for (const auto& [name, value] : state.options) {
    constexpr Millis kShortestInterval = 50;
    if (name == kInterval) options.interval = std::max(ParseDuration(name, value, kSecond), kShortestInterval);
    if (name == kDelay) options.initial_delay = ParseDuration(name, value, kSecond);
    if (name == kChangedFile) options.load_changed_files = value == "LOAD";
    if (name == kMostFailures) options.most_failures = ParseNumber(name, value, 0);
    if (name == kOrder) options.order = value;
    if (name == kCluster) options.cluster = value;
    if (name == kMessages) options.messages_per_partition = ParseNumber(name, value, 1);
    if (name == kReset) options.reset_offsets = value;
    if (name == kHints) options.hints = ParseHints(value);
    if (name == kSqsQueue) options.sqs_queue = value;
    if (name == kMnsQueue) options.mns_queue = value;
  }
  options.interval_given = state.options.contains(kInterval);
  options.by_events =
      PropertyOr(state.options, kMode) == kByEvents || !options.sqs_queue.empty() || !options.mns_queue.empty();
  return options;
}

void SetOptions(table::Transaction& transaction, Pipe& pipe, const Properties& options, bool altering) {
  PipeState& state = pipe.state;
  const bool was_by_events = pipe.Options().by_events;
  for (const auto& [given, text] : options) {
    const std::string name = KnownName("pipe option", given,
                                       {kChangedFile, kCluster, kComment, kDelay, kHints, kInterval, kMessages,
                                        kMnsQueue, kMode, kMostFailures, kOrder, kPaused, kReset, kSqsQueue});
    CheckApplies(name, state.kind);
    if (name == kComment) {
      state.comment = text;
    } else if (name == kPaused) {
      state.paused = ParseBool(name, text);
      if (state.paused) continue;
      state.invalid_reason.clear();
      state.failures_in_a_row = 0;
    } else if (altering && (name == kMode || name == kReset)) {
      throw InputError("{} cannot be altered; drop the pipe and create it again, which loads nothing twice by itself",
                       name);
    } else if (text.empty()) {
      state.options.erase(name);
    } else {
      state.options[name] = UsualValue(transaction, name, text);
    }
  }
  if (pipe.Options().by_events != was_by_events && altering) {
    throw InputError("a pipe cannot gain or lose its queue; drop it and create it again, which loads nothing twice");
  }
  if (state.kind == PipeKind::kFilesToTable) CheckMode(transaction, pipe);
}

}  // namespace moulin::connector
