#pragma once

#include <duckdb.hpp>
#include <optional>
#include <string>
#include <vector>

#include "server/postgres/copy/copy_format.h"
#include "sql/postgres/types.h"

namespace moulin::server::postgres {

/// A column as a client is sent it.
struct SentColumn {
  std::string name;
  sql::PostgresType type;
  WireFormat format = WireFormat::kText;
};

/// Writes a result's messages: rows, or with `copy` what COPY TO makes of them.
class ResultWriter {
 public:
  ResultWriter(std::vector<SentColumn> columns, std::optional<CopyFormat> copy);

  /// RowDescription, or NoData if there is no column. For a COPY, its start.
  void Begin(std::string& out) const;
  void Rows(std::string& out, duckdb::ClientContext& context, duckdb::DataChunk& batch);
  void End(std::string& out);

 private:
  /// Each cell after its length.
  void PutSized(std::string& out, std::vector<duckdb::Vector>& cells, size_t count) const;
  void PutCell(std::string& out, std::string_view text, bool forces_quote) const;

  std::vector<SentColumn> columns_;
  std::optional<CopyFormat> copy_;
  std::vector<bool> quoted_;
  /// The start of a binary COPY, until it is sent. Drivers take each message for a row, so it goes with the first.
  std::string signature_;
  /// Whether a byte has to be quoted or escaped.
  std::array<bool, 256> is_special_{};
};

}  // namespace moulin::server::postgres
