#include "stream/retention.h"

#include <algorithm>
#include <ranges>

#include "stream/changes.h"
#include "table/cleanup/retention.h"
#include "table/commit/fold.h"

namespace moulin::stream {
namespace {

using table::Store;

RetentionFacts FactsOf(const table::Lake& lake, catalog::Reader& snapshot, const table::Table& table) {
  const table::Settings& settings = table.settings;
  const auto older_than = [&](Millis age) {
    const auto transaction = snapshot.TransactionAt(table.record.id, lake.Ago(age));
    return transaction ? transaction->id : TxnId();
  };
  RetentionFacts facts{
      .past_ttl = older_than(settings.binlog_ttl),
      .past_extension = older_than(settings.binlog_ttl + settings.binlog_extension),
      .over_count = TxnId(std::max<int64_t>(table.record.last_txn.value - settings.binlog_max_transactions, 0))};
  const auto current = table.Metadata(Store::kBinlog)->CurrentSnapshot();
  if (table::SummaryNumber(current, "total-files-size") > settings.binlog_max_bytes) {
    int64_t kept = 0;
    const table::Files files = LiveFiles(lake, table::ManifestListOf(current));
    for (const table::FilePtr& file : files | std::views::reverse) {
      kept += file->size;
      if (kept > settings.binlog_max_bytes)
        facts.over_bytes = std::max(facts.over_bytes, table::TransactionsIn(*file).last);
    }
  }
  for (const Stream& stream : StreamsOn(snapshot, table.record.id)) {
    const auto read = stream.state.offsets.ReadThrough();
    if (read && StaleReason(stream, &table).empty()) facts.read_through.push_back(*read);
  }
  // A damaged stream may be on this table, and may have read nothing.
  if (snapshot.AnyDamaged(catalog::ObjectKind::kStream)) facts.read_through.emplace_back();
  return facts;
}

/// The trim that is due, cut back to the last transaction that has rows, since passing an empty one loses nothing.
std::optional<Trim> DueTrim(const table::Lake& lake, catalog::Reader& snapshot, const table::Table& table) {
  if (!table.HasBinlog()) return std::nullopt;
  Trim trim = PlanTrim(FactsOf(lake, snapshot, table));
  const auto shared = std::make_shared<const table::Table>(table);
  std::optional<TxnId> last;
  ForEachUnread(lake, {shared, shared, Offsets::At(table.TrimmedThrough(Store::kBinlog)), trim.through},
                ConsumeType::kDefault, [&](TxnId txn, std::string_view /*unit*/) {
                  last = txn;
                  return true;
                });
  if (!last) return std::nullopt;
  trim.through = *last;
  return trim;
}

}  // namespace

Trim PlanTrim(const RetentionFacts& facts) {
  const std::array<Trim, 3> forced = {{{facts.past_extension, "binlog.ttl_seconds and binlog.max_extension_seconds"},
                                       {facts.over_bytes, "binlog.max_bytes"},
                                       {facts.over_count, "binlog.max_history_nums"}}};
  const Trim& furthest = *std::ranges::max_element(forced, {}, &Trim::through);
  Trim trim{facts.past_ttl};
  for (const TxnId read : facts.read_through) {
    trim.through = std::min(trim.through, read);
    if (read < furthest.through) trim.forced_by = furthest.forced_by;
  }
  trim.through = std::max(trim.through, furthest.through);
  return trim;
}

void TrimBinlog(const table::Lake& lake, ObjectId table) {
  {
    const auto snapshot = lake.Catalog().Snapshot();
    const table::TablePtr now = lake.Load(*snapshot, table);
    if (!now->HasBinlog()) return;
    // Pending changes count against the limits too, and have no entries until then.
    const bool sized = now->settings.binlog_max_bytes != INT64_MAX && now->HasPendingChanges();
    if (sized || PlanTrim(FactsOf(lake, *snapshot, *now)).through > now->LoggedThrough())
      table::LogChanges(lake, table);
  }
  table::NewFiles files(lake);
  ChangeTable(lake, files, table, [&](table::PendingCommit& commit, catalog::Reader& snapshot) {
    const auto trim = DueTrim(lake, snapshot, commit.Current());
    if (!trim) return;
    TrimLog(commit, Store::kBinlog, trim->through);
    if (!trim->forced_by.empty())
      commit.Edit(Store::kBinlog).properties[std::string(kForcedByProperty)] = trim->forced_by;
  });
}

}  // namespace moulin::stream
