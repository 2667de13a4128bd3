#pragma once

#include <functional>
#include <string>

#include "sql/context/context.h"

namespace moulin::sql {

/// Stands between one statement and its client's sink. It holds back the rows of a statement that has an effect, as
/// that may fail yet or run again, and puts the statement in the history of queries.
class Outlet final : public ResultSink {
 public:
  Outlet(Context& context, std::string statement, ResultSink& sink)
      : context_(context), statement_(std::move(statement)), sink_(sink) {}

  /// Runs the statement's `work`, and records how it went.
  void Record(const std::function<void()>& work);
  /// For work on a statement that has not run: records it only if that fails.
  static void RecordFailure(Context& context, const std::string& statement, const std::function<void()>& work);
  /// Call it once the statement has succeeded. It passes on the rows that were held, and holds no more.
  ResultSink& Released();

  void Expect(duckdb::ClientContext& context, const std::vector<duckdb::LogicalType>& types, bool only_reads) override;
  void Begin(const std::vector<std::string>& names) override;
  void Rows(duckdb::ClientContext& context, duckdb::DataChunk& batch) override;
  void End() override;
  void Note(const std::string& text) override { sink_.Note(text); }
  void Affected(int64_t rows) override { sink_.Affected(rows); }
  void Wrote(int64_t rows) override;
  bool Abandoned() const override { return sink_.Abandoned(); }

 private:
  Context& context_;
  std::string statement_;
  ResultSink& sink_;
  bool is_released_ = false;
  std::optional<GivenRows> held_;
  int64_t rows_ = 0;
  bool only_reads_ = false;
};

}  // namespace moulin::sql
