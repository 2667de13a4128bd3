#include "table/lake/reporter.h"

#include <algorithm>
#include <chrono>

#include "catalog/json_encoding.h"
#include "common/error.h"
#include "common/threads/cancellation.h"

namespace moulin::table {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(QueryRecord, id, role, user, client, text, started_at, micros, rows,
                                                bytes_read, error)

namespace {

constexpr Millis kQueryAge = 7 * kDay;
/// Of each role's history, so that no user can push out another's.
constexpr int64_t kMostQueryBytes = 32 << 20;
/// While the catalog is away.
constexpr size_t kMostWaitingQueries = 50'000;

void RecordQueries(catalog::Writer& writer, const std::vector<QueryRecord>& queries, Millis now) {
  std::map<ObjectId, std::vector<QueryRecord>> by_role;
  for (const QueryRecord& query : queries) by_role[query.role].push_back(query);
  for (const auto& [role, own] : by_role) writer.AddQueryBatch(role, catalog::ToJson(own), now, kMostQueryBytes);
  if (!queries.empty()) writer.ForgetQueryBatches(now - kQueryAge);
}

}  // namespace

Reporter::~Reporter() = default;

void Reporter::Add(const std::string& kind, ObjectId table, const Report& report) {
  const std::scoped_lock lock(mutex_);
  Report& sum = waiting_[{kind, table, report.source}];
  sum.source = report.source;
  sum.files += report.files;
  sum.bytes += report.bytes;
  sum.rows += report.rows;
  sum.pending = report.pending;
  sum.merge_micros += report.merge_micros;
  sum.usage.Add(report.usage);
  Wake();
}

void Reporter::Add(QueryRecord query) {
  const std::scoped_lock lock(mutex_);
  if (queries_.size() < kMostWaitingQueries) queries_.push_back(std::move(query));
  if (queries_.size() == 1) Wake();
}

void Reporter::Flush() {
  std::unique_lock lock(mutex_);
  const size_t goal = wanted_ = recorded_ + queries_.size();
  wake_.notify_one();
  for (const Deadline end = std::chrono::steady_clock::now() + std::chrono::minutes(1); recorded_ < goal; lock.lock()) {
    lock.unlock();
    if (std::chrono::steady_clock::now() > end) throw UnavailableError("the catalog does not take the query history");
    Sleep(std::chrono::milliseconds(2));
  }
}

std::vector<QueryRecord> Reporter::Queries(std::optional<ObjectId> role) {
  std::vector<QueryRecord> queries;
  {
    const std::scoped_lock lock(mutex_);
    std::ranges::copy_if(queries_, std::back_inserter(queries),
                         [&](const QueryRecord& query) { return !role || query.role == *role; });
  }
  for (const std::string& body : catalog_.Snapshot()->QueryBatches(role, clock_.Now() - kQueryAge))
    std::ranges::move(catalog::FromJson<std::vector<QueryRecord>>(body, "the history of queries"),
                      std::back_inserter(queries));
  // Some may have been recorded meanwhile, or twice after a lost reply.
  std::ranges::sort(queries, std::greater(),
                    [](const QueryRecord& query) { return std::pair(query.started_at, query.id); });
  queries.erase(std::ranges::unique(queries, {}, &QueryRecord::id).begin(), queries.end());
  return queries;
}

void Reporter::Wake() {
  if (!thread_.joinable()) thread_ = std::jthread([this](const std::stop_token& stop) { Run(stop); });
  wake_.notify_one();
}

void Reporter::Run(const std::stop_token& stop) {
  // A process that is ending waits only so long for the catalog to take its last reports.
  std::stop_source give_up;
  std::jthread timer;
  const std::stop_callback at_end(stop, [&] {
    timer = std::jthread([&](const std::stop_token& done) {
      std::mutex unshared;
      std::unique_lock lock(unshared);
      std::condition_variable_any().wait_for(lock, done, std::chrono::seconds(10), [] { return false; });
      give_up.request_stop();
    });
  });
  const CancelScope scope(give_up.get_token());
  std::unique_lock lock(mutex_);
  while (wake_.wait(lock, stop, [&] { return !waiting_.empty() || !queries_.empty(); })) {
    wake_.wait_for(lock, stop, std::chrono::seconds(1), [&] { return std::exchange(wanted_, 0) > recorded_; });
    auto reports = std::exchange(waiting_, {});
    const std::vector<QueryRecord> queries = queries_;
    lock.unlock();
    bool is_settled = true;
    bool was_busy = false;
    try {
      // A command that has only read must not wait at its end. A server's history of queries is worth a little more.
      const catalog::Impatience impatience(queries.empty() ? catalog::Impatience::kMoment : 2 * kSecond);
      catalog_.Commit([&](catalog::Writer& writer) {
        for (const auto& [key, report] : reports) Record(writer, get<0>(key), get<1>(key), clock_.Now(), report);
        RecordQueries(writer, queries, clock_.Now());
      });
    } catch (const catalog::BusyError&) {
      is_settled = stop.stop_requested();
      was_busy = true;
    } catch (const Error&) {
      // The catalog may be away, or this user may only read it.
      is_settled = stop.stop_requested();
    }
    lock.lock();
    if (was_busy && !is_settled) waiting_.merge(reports);
    if (!is_settled) continue;
    queries_.erase(queries_.begin(), queries_.begin() + std::ssize(queries));
    recorded_ += queries.size();
  }
}

}  // namespace moulin::table
