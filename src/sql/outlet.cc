#include "sql/outlet.h"

#include <chrono>

#include "sql/parse/redaction.h"
#include "table/lake/reporter.h"

namespace moulin::sql {
namespace {

/// Times a statement from when it is made.
class HistoryEntry {
 public:
  explicit HistoryEntry(Context& context) : context_(context), started_at_(context.Lake().Now()) {
    *context.State().bytes_read = 0;
    context.State().has_read_table = false;
  }

  void Add(const std::string& statement, int64_t rows, std::string_view error) const {
    const SessionRights& rights = context_.Rights();
    if (rights.client.empty()) return;
    context_.Lake().Reports().Add({.id = NewRandomId(),
                                   .role = rights.role,
                                   .user = ValidUtf8(rights.user),
                                   .client = rights.client,
                                   .text = AbridgedStatement(statement),
                                   .started_at = started_at_,
                                   .micros = (std::chrono::steady_clock::now() - start_) / std::chrono::microseconds(1),
                                   .rows = rows,
                                   .bytes_read = *context_.State().bytes_read,
                                   .error = !error.empty() && HasErasure(statement) ? "it failed" : Abridged(error)});
  }

 private:
  Context& context_;
  Millis started_at_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace

void Outlet::Record(const std::function<void()>& work) {
  const HistoryEntry entry(context_);
  try {
    work();
  } catch (const std::exception& error) {
    entry.Add(statement_, rows_, Abandoned() ? "" : columnar::MessageOf(error));
    throw;
  }
  const bool only_watches = only_reads_ && !context_.State().has_read_table;
  if (!only_watches || !context_.Rights().polls) entry.Add(statement_, rows_, "");
}

void Outlet::RecordFailure(Context& context, const std::string& statement, const std::function<void()>& work) {
  const HistoryEntry entry(context);
  try {
    work();
  } catch (const std::exception& error) {
    entry.Add(statement, 0, columnar::MessageOf(error));
    throw;
  }
}

ResultSink& Outlet::Released() {
  is_released_ = true;
  if (const std::optional<GivenRows> held = std::exchange(held_, std::nullopt)) {
    Expect(context_.DuckDb(), held->columns.types, false);
    Begin(held->columns.names);
    for (const auto& batch : held->batches) Rows(context_.DuckDb(), *batch->Load());
    End();
  }
  return *this;
}

void Outlet::Expect(duckdb::ClientContext& context, const std::vector<duckdb::LogicalType>& types, bool only_reads) {
  only_reads_ = only_reads;
  if (only_reads || is_released_) return sink_.Expect(context, types, only_reads);
  held_.emplace().columns.types = types;
}

void Outlet::Begin(const std::vector<std::string>& names) {
  if (!held_) return sink_.Begin(names);
  held_->columns.names = names;
}

void Outlet::Rows(duckdb::ClientContext& context, duckdb::DataChunk& batch) {
  if (!held_) {
    rows_ += static_cast<int64_t>(batch.size());
    return sink_.Rows(context, batch);
  }
  auto copy = std::make_unique<duckdb::DataChunk>();
  copy->Initialize(duckdb::Allocator::DefaultAllocator(), batch.GetTypes(), batch.size());
  batch.Copy(*copy);
  held_->batches.push_back(context_.Lake().Engine().Spill().Keep(std::move(copy)));
}

void Outlet::End() {
  if (!held_) sink_.End();
}

void Outlet::Wrote(int64_t rows) {
  rows_ = rows;
  sink_.Wrote(rows);
}

}  // namespace moulin::sql
