#include "table/lake/reporter.h"

#include <chrono>

#include "common/error.h"

namespace moulin::table {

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
  if (!thread_.joinable()) thread_ = std::jthread([this](const std::stop_token& stop) { Run(stop); });
  wake_.notify_one();
}

void Reporter::Run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (wake_.wait(lock, stop, [&] { return !waiting_.empty(); })) {
    wake_.wait_for(lock, stop, std::chrono::seconds(1), [] { return false; });
    const auto reports = std::exchange(waiting_, {});
    lock.unlock();
    try {
      catalog_.Commit([&](catalog::Writer& writer) {
        for (const auto& [key, report] : reports) Record(writer, get<0>(key), get<1>(key), clock_.Now(), report);
      });
    } catch (const Error&) {
      // The catalog may be away, or this user may only read it.
    }
    lock.lock();
  }
}

}  // namespace moulin::table
