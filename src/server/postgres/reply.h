#pragma once

#include <optional>
#include <string>

#include "server/postgres/prepared.h"

namespace moulin::server::postgres {

/// Sends what one statement gives, as it comes.
class Reply final : public sql::ResultSink {
 public:
  struct Wishes {
    WireFormats formats;
    /// Whether the client is to be told the columns now.
    bool describes = false;
    /// Whether it is of a simple query, which is not told that there are none.
    bool is_simple = false;
    /// What it was told before. May be null.
    const ToldColumns* told = nullptr;
    /// The rest of the rows are dropped.
    int64_t most_rows = INT64_MAX;
    std::optional<CopyFormat> copy;
  };

  Reply(Socket& socket, Wishes wishes) : socket_(socket), wishes_(std::move(wishes)) {}

  void Expect(duckdb::ClientContext& context, const std::vector<duckdb::LogicalType>& types, bool only_reads) override;
  void Begin(const std::vector<std::string>& names) override;
  void Rows(duckdb::ClientContext& context, duckdb::DataChunk& batch) override;
  void End() override {}
  void Note(const std::string& text) override;
  void Affected(int64_t /*rows*/) override {}
  void Wrote(int64_t rows) override { written_ = rows; }
  bool Abandoned() const override { return has_more_ && only_reads_; }

  /// Ends it as a statement that has this tag, or as one with more rows than were asked for.
  void Complete(const std::string& tag, bool has_more = false);
  /// Says that there are no columns, if that is still to be said.
  void DescribeNothing();
  /// In text format.
  const std::vector<SentColumn>& Columns() const { return columns_; }

 private:
  Socket& socket_;
  Wishes wishes_;
  sql::Heading heading_;
  std::vector<SentColumn> columns_;
  std::optional<ResultWriter> writer_;
  bool only_reads_ = false;
  bool has_more_ = false;
  int64_t sent_ = 0;
  std::optional<int64_t> written_;
};

/// RowDescription, or NoData.
void RespondWithColumns(std::string& out, std::vector<SentColumn> columns, const WireFormats& formats);

}  // namespace moulin::server::postgres
