#include "source/kafka/first_table.h"

#include "kafka/cluster.h"
#include "kafka/registry_client.h"
#include "kafka/window.h"
#include "load/stage/new_table.h"
#include "source/kafka/batch.h"
#include "source/kafka/subscription.h"

namespace moulin::kafka {
namespace {

load::MessageKeys KeysOf(Client& client, const Topics& topics, const format::FileFormat& format,
                         std::span<const Record> records) {
  using enum load::MessageKeys;
  const auto has_key = [](const Record& record) { return record.message.key.has_value(); };
  const auto is_tombstone = [&](const Record& record) { return has_key(record) && !record.message.value; };
  // Debezium gives no key to the rows of a table that has none. The other tools' keys are of their own making.
  if (format::IsChangeFormat(format))
    return format.name.starts_with("DEBEZIUM") && std::ranges::all_of(records, has_key) ? kUnique : kShared;
  if (std::ranges::all_of(topics.names, [&](const std::string& name) { return IsCompacted(client, name); }))
    return kUnique;
  return std::ranges::any_of(records, is_tombstone) ? kInDoubt : kShared;
}

}  // namespace

bool CreateTableFromTopics(table::Transaction& transaction, const load::Copy& copy, const connector::Pipe* pipe,
                           const load::LoadHooks& hooks) {
  constexpr int64_t kSampleBytes = 4 << 20;
  CheckCopy(transaction, copy);
  const Topics topics = Topics::From(copy.source.address);
  const Properties settings = topics.Settings(transaction);
  const format::FileFormat format = WithRegistry(copy.source.format, settings);
  Client client(settings, ClientRole::kConsumer);
  const ClusterView view = ViewOf(client, topics.names);
  if (const std::string missing = MissingTopic(view, topics.names); !missing.empty()) {
    if (pipe != nullptr) throw UnavailableError("{}", missing);
    throw InputError("{}", missing);
  }
  Spans wanted = WindowOf(client, topics, view);
  if (pipe != nullptr) {
    Start start = StartOfPipe(*pipe, settings);
    start.latest_at = pipe->record.created_at;
    for (const auto& [partition, offset] : Started(client, view, start, {}).Next()) {
      wanted[partition].first = std::max(offset, wanted[partition].first);
    }
  }
  std::exception_ptr failure;
  while (AnyLeft(wanted)) {
    const Fetched fetched = Fetch(client, wanted, {.bytes = kSampleBytes});
    std::vector<Record> records;
    Partition first;
    for (const auto& [partition, own] : fetched.records) {
      wanted[partition].first = fetched.next.at(partition);
      if (records.empty()) first = partition;
      records.insert(records.end(), own.begin(), own.end());
    }
    const auto keys = [&] { return KeysOf(client, topics, format, records); };
    const MessageRange run{first, records};
    try {
      if (load::CreateTableFrom(transaction, copy, UnitOf(transaction.GetLake().Engine(), run, format), keys, hooks))
        return true;
    } catch (const format::InputFault& fault) {
      if (failure) continue;
      failure = std::make_exception_ptr(InputError("table {} is not created until a message can be read: {}",
                                                   copy.table.ToString(),
                                                   fault.cause.At(MessageRange{first, run.records.first(1)}.Name())));
    }
  }
  if (failure) std::rethrow_exception(failure);
  return false;
}

}  // namespace moulin::kafka
