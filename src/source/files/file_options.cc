#include "source/files/file_options.h"

#include "common/error.h"

namespace moulin::source {
namespace {

constexpr const char* kChangedFile = "ON_CHANGED_FILE";
constexpr const char* kMnsQueue = "ALICLOUD_MNS_QUEUE";
constexpr const char* kMode = "INGEST_MODE";
constexpr const char* kSqsQueue = "AWS_SQS_QUEUE";
constexpr const char* kByEvents = "EVENT_NOTIFICATION";

}  // namespace

FileOptions FileOptions::Of(const connector::Pipe& pipe) {
  const Properties& given = pipe.state.options;
  return {.load_changed_files = PropertyOr(given, kChangedFile) == "LOAD",
          .by_events = PropertyOr(given, kMode) == kByEvents || given.contains(kSqsQueue) || given.contains(kMnsQueue),
          .sqs_queue = PropertyOr(given, kSqsQueue),
          .mns_queue = PropertyOr(given, kMnsQueue)};
}

std::vector<connector::SourceOption> FileOptionList() {
  using Text = const std::string&;
  return {
      {kChangedFile, [](Text name, Text value) { return ParseChoice(name, value, {"SKIP", "LOAD"}); }},
      {connector::kOrderOption, [](Text name, Text value) { return ParseChoice(name, value, {"name", "modified"}); }},
      {.name = kMode,
       .parse = [](Text name, Text value) { return ParseChoice(name, value, {"LIST", "LIST_PURGE", kByEvents}); },
       .can_be_altered = false},
      {.name = kSqsQueue, .local_only = "naming a queue"},
      {.name = kMnsQueue, .local_only = "naming a queue"}};
}

void CheckFileOptions(table::Transaction& transaction, const connector::Pipe& pipe, const connector::Pipe* before) {
  const FileOptions options = FileOptions::Of(pipe);
  if (before != nullptr && FileOptions::Of(*before).by_events != options.by_events) {
    throw InputError("a pipe cannot gain or lose its queue; drop it and create it again, which loads nothing twice");
  }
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

}  // namespace moulin::source
