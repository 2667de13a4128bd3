#include "stream/problems.h"

#include "catalog/sql_name.h"
#include "common/error.h"
#include "common/text/text.h"
#include "stream/lag.h"

namespace moulin::stream {
namespace {

using table::Problem;
using table::ProblemKind;

bool IsNear(int64_t used, int64_t limit) { return static_cast<double>(used) > 0.75 * static_cast<double>(limit); }

int64_t UnreadBytes(const table::Lake& lake, const table::Table& table, TxnId read) {
  const auto current = table.Metadata(table::Store::kBinlog)->CurrentSnapshot();
  int64_t bytes = 0;
  for (const table::FilePtr& file : LiveFiles(lake, table::ManifestListOf(current))) {
    if (table::TransactionsIn(*file).last > read) bytes += file->size;
  }
  return bytes;
}

std::optional<Problem> NearlyStale(table::Transaction& transaction, const Stream& stream,
                                   const table::TablePtr& table) {
  const Lag lag = LagOf(transaction, stream, table);
  if (!lag.stale_after) return std::nullopt;
  const auto problem = [&](const std::string& used, const char* setting, int64_t enough) {
    const table::Fix raise{"Keep changes longer", Formatted("ALTER TABLE {} SET TBLPROPERTIES ('{}' = '{}')",
                                                            AsSql(table->record.name), setting, 2 * enough)};
    return Problem{ProblemKind::kStreamNearlyStale,
                   stream.record.name,
                   *lag.since,
                   Formatted("it will soon be stale: its unread changes have used over three quarters of the {} that "
                             "the binlog of {} keeps",
                             used, table->Name()),
                   Formatted("consume the stream, raise the table's {}, or drop the stream", setting),
                   {raise}};
  };
  const table::Lake& lake = transaction.GetLake();
  const table::Settings& settings = table->settings;
  const Millis kept_for = StaleTime(*table, 0);
  if (const Millis age = lake.Now() - (*lag.stale_after - kept_for); IsNear(age, kept_for)) {
    return problem(Counted(kept_for / kSecond, "second"), "binlog.max_extension_seconds",
                   std::max(age, kept_for) / kSecond);
  }
  if (IsNear(lag.transactions, settings.binlog_max_transactions)) {
    return problem(Counted(settings.binlog_max_transactions, "transaction"), "binlog.max_history_nums",
                   std::max(lag.transactions, settings.binlog_max_transactions));
  }
  if (settings.binlog_max_bytes == INT64_MAX) return std::nullopt;
  const int64_t unread = UnreadBytes(lake, *table, stream.state.offsets.ReadThrough().value());
  if (IsNear(unread, settings.binlog_max_bytes)) {
    return problem(Counted(settings.binlog_max_bytes, "byte"), "binlog.max_bytes",
                   std::max(unread, settings.binlog_max_bytes));
  }
  return std::nullopt;
}

std::optional<Problem> ProblemOf(table::Transaction& transaction, const Stream& stream, const StaleAdvice& advice) {
  // Nothing records when a stream went stale, but its consumer has had nothing since it last moved.
  const Millis since = stream.record.modified_at;
  // One table that is damaged or out of reach must not hide the other problems, nor pass for having none.
  const auto unreadable = [&](const Error& error, const char* remedy) {
    return Problem{ProblemKind::kOutage, stream.record.name, since,
                   Formatted("the stream's table cannot be read: {}", error.what()), remedy};
  };
  try {
    const table::TablePtr table = transaction.FindTable(stream.state.table);
    const std::string reason = StaleReason(stream, table.get());
    if (reason.empty()) return NearlyStale(transaction, stream, table);
    return Problem{
        ProblemKind::kStreamStale,        stream.record.name, since, reason, advice.remedy(transaction, stream),
        advice.fixes(transaction, stream)};
  } catch (const CorruptError& error) {
    return unreadable(error, "run moulin check, and restore the files that it names");
  } catch (const UnavailableError& error) {
    return unreadable(error, "bring the warehouse back within reach");
  }
}

}  // namespace

std::vector<Problem> ProblemsOfStreams(table::Transaction& transaction, const StaleAdvice& advice) {
  std::vector<Problem> problems;
  for (catalog::ObjectRecord& record : transaction.GetObjects().List(catalog::ObjectKind::kStream)) {
    auto problem = ProblemOf(transaction, Stream::From(std::move(record)), advice);
    if (problem) problems.push_back(std::move(*problem));
  }
  return problems;
}

}  // namespace moulin::stream
