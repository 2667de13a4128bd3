#include "compute/jobs.h"

#include "common/error.h"
#include "common/text/text.h"

namespace moulin::compute {
namespace {

void Add(catalog::Writer& writer, catalog::JobRecord job, const table::Lake& lake) {
  const Millis now = lake.Now();
  job.role = lake.Role();
  job.id = NewUuid();
  job.status = job.error.empty() ? "SUCCEED" : "FAILED";
  job.error = ValidUtf8(job.error);
  job.ended_at = std::max(now, job.started_at);
  writer.AddJob(job);
  writer.ForgetJobs(now - kHistoryAge);
  // A mirror has millions of batches in a week. Counting them takes too long to do at each.
  constexpr int64_t kMostOfAPipe = 100'000;
  constexpr int64_t kCountEvery = 4096;
  if (!job.tag.empty() && NewRandomId() % kCountEvery == 0) writer.KeepLastJobs(job.tag, kMostOfAPipe);
}

}  // namespace

void RecordJob(table::Transaction& transaction, catalog::JobRecord job) {
  transaction.OnCommit([&lake = transaction.GetLake(), job = std::move(job)](
                           catalog::Writer& writer, table::CommitInfo& /*info*/) { Add(writer, job, lake); });
}

void RecordFailedJob(const table::Lake& lake, catalog::JobRecord job, const std::string& error) {
  job.error = error;
  job.rows = 0;
  try {
    lake.Catalog().Commit([&](catalog::Writer& writer) { Add(writer, job, lake); });
  } catch (const Error&) {
    return;
  }
}

}  // namespace moulin::compute
