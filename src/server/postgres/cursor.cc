#include "server/postgres/cursor.h"

namespace moulin::server::postgres {

Cursor::Cursor(PostgresClient& client, sql::Statement statement, std::optional<sql::GivenRows> parameters)
    : client_(client),
      statement_(std::move(statement)),
      roles_(client.RoleVersions()),
      run_(client.StartApart(
          [&session = client.Session(), statement = statement_, parameters = std::move(parameters)](StatementRun& run) {
            RunSink sink(run, true);
            session.Execute(statement, sink, parameters ? &*parameters : nullptr);
          })),
      start_(run_->AwaitStart(Cancelled)) {}

int64_t Cursor::Fetch(sql::ResultSink* sink, int64_t count) {
  if (catalog::Versions roles = client_.RoleVersions(); roles != roles_) {
    // This fails if a grant that it needs has been revoked.
    client_.Session().Describe(statement_);
    roles_ = std::move(roles);
  }
  if (sink != nullptr && !start_.columns.names.empty()) {
    sink->Expect(client_.DuckDb(), start_.columns.types, !start_.written);
    sink->Begin(start_.columns.names);
  }
  const int64_t first = position_;
  while (position_ - first < count) {
    if (!batch_ || taken_ == batch_->size()) {
      CheckCancelled();
      if (batches_.empty()) std::ranges::move(run_->Take(Cancelled), std::back_inserter(batches_));
      if (batches_.empty()) break;
      batch_ = batches_.front()->Load();
      batches_.pop_front();
      taken_ = 0;
    }
    const size_t size = std::min<size_t>(batch_->size() - taken_, count - (position_ - first));
    duckdb::DataChunk rows;
    rows.InitializeEmpty(batch_->GetTypes());
    rows.Reference(*batch_);
    if (size < batch_->size()) rows.Slice(taken_, size);
    taken_ += size;
    position_ += static_cast<int64_t>(size);
    if (sink != nullptr) sink->Rows(client_.DuckDb(), rows);
  }
  return position_ - first;
}

}  // namespace moulin::server::postgres
