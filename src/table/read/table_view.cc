#include "table/read/table_view.h"

#include <ranges>

#include "common/error.h"
#include "common/text/text.h"
#include "table/lake/snapshot_archive.h"

namespace moulin::table {
namespace {

/// Other engines' snapshots, which a plain table may have, belong to no transaction of ours.
bool IsOurs(const iceberg::SnapshotPtr& snapshot) { return snapshot->summary.contains(kWatermarkSummary); }

TableView ViewOfSnapshot(TablePtr table, const iceberg::SnapshotPtr& snapshot) {
  const iceberg::TableMetadata& base = table->Base();
  return {.table = std::move(table),
          .columns = base.SchemaById(snapshot->schema_id.value_or(base.current_schema_id)).fields,
          .base = snapshot,
          .watermark = WatermarkOf(snapshot),
          .through = WatermarkOf(snapshot)};
}

std::string RetainedVersions(const Table& table) {
  if (table.record.last_txn == TxnId()) return "it has no transactions yet";
  return Formatted("it has versions {} to {}, which {}$transactions lists",
                   std::max<int64_t>(table.record.oldest_txn.value, 1), table.record.last_txn.value,
                   table.record.name.name);
}

}  // namespace

TxnId WatermarkOf(const iceberg::SnapshotPtr& snapshot) { return TxnId(SummaryNumber(snapshot, kWatermarkSummary)); }

TableView CurrentView(TablePtr table) {
  const Table& of = *table;
  return {std::move(table),    of.definition.columns, of.rules, of.Base().CurrentSnapshot(),
          of.record.watermark, of.record.last_txn};
}

TableView BaseView(TablePtr table) {
  TableView view = CurrentView(std::move(table));
  view.through = view.watermark;
  return view;
}

std::optional<iceberg::SnapshotPtr> BaseSnapshotFor(const Table& table, const catalog::TransactionRecord& transaction) {
  const iceberg::TableMetadata& base = table.Base();
  const bool made_on_is_kept = !transaction.base_snapshot || base.SnapshotById(*transaction.base_snapshot);
  const auto changes_follow = [&](TxnId watermark) {
    return watermark == transaction.id ||
           (table.definition.HasKey() && watermark >= table.TrimmedThrough(Store::kChange));
  };
  // A snapshot from after a change of schema may lack a column that the transaction had, so it is the last resort.
  std::optional<iceberg::SnapshotPtr> folded;
  for (const iceberg::SnapshotPtr& snapshot : base.snapshots | std::views::reverse) {
    if (!IsOurs(snapshot) || WatermarkOf(snapshot) > transaction.id) continue;
    // One that only a tag has kept may be from before an overwrite.
    if (folded && !made_on_is_kept && WatermarkOf(snapshot) < transaction.id) return folded;
    if (snapshot->schema_id == transaction.schema_id || snapshot->id == transaction.base_snapshot) {
      return changes_follow(WatermarkOf(snapshot)) ? snapshot : folded;
    }
    if (WatermarkOf(snapshot) == transaction.id) folded = snapshot;
  }
  return !transaction.base_snapshot && changes_follow(TxnId()) ? std::optional(iceberg::SnapshotPtr()) : folded;
}

TableView ViewAtTransaction(const Lake& lake, TablePtr table, catalog::Reader& snapshot, TxnId txn) {
  table = std::make_shared<Table>(WithArchivedSnapshots(lake, *table));
  const catalog::TableRecord& record = table->record;
  if (txn > record.last_txn || txn < TxnId()) {
    throw InputError("table {} has no version {}; {}", table->Name(), txn.value, RetainedVersions(*table));
  }
  if (txn < record.oldest_txn) {
    for (const auto& [name, ref] : table->Base().refs) {
      const iceberg::SnapshotPtr tagged = table->Base().SnapshotById(ref.snapshot_id);
      if (ref.is_tag && IsOurs(tagged) && WatermarkOf(tagged) == txn) return ViewOfSnapshot(std::move(table), tagged);
    }
    throw InputError(
        "version {} of table {} has expired; {}. Raise snapshot.keep.duration, or tag a version, to keep "
        "it longer",
        txn.value, table->Name(), RetainedVersions(*table));
  }
  if (txn == TxnId()) return {.table = table, .columns = table->Base().schemas.front().fields};
  const catalog::TransactionRecord transaction = snapshot.Transactions(record.id, TxnId(txn.value - 1), txn).at(0);
  const auto found = BaseSnapshotFor(*table, transaction);
  if (!found) {
    throw InputError(
        "version {} of table {} has expired, as another engine removed its snapshot; {}$snapshots lists those left",
        txn.value, table->Name(), record.name.name);
  }
  const iceberg::SnapshotPtr& base = *found;
  if (base && base->schema_id != transaction.schema_id && base->id != transaction.base_snapshot) {
    return ViewOfSnapshot(std::move(table), base);
  }
  return {table,
          table->Base().SchemaById(transaction.schema_id).fields,
          MergeRules::Decode(transaction.merge_rules),
          base,
          WatermarkOf(base),
          txn};
}

TableView ViewAtTime(const Lake& lake, TablePtr table, catalog::Reader& snapshot, Millis time) {
  const catalog::TableRecord& record = table->record;
  const Millis now = lake.Now();
  const auto transaction = snapshot.TransactionAt(record.id, time);
  const TxnId txn = transaction ? transaction->id : TxnId();
  const auto next = snapshot.Transactions(record.id, txn, txn.Next());
  // Whatever its date, what has been committed is no later than now.
  if (time >= now) return ViewAtTransaction(lake, table, snapshot, record.last_txn);
  if (time >= record.created_at && !next.empty() && next.front().committed_at > now + catalog::kClockSlack) {
    throw InputError(
        "version {} of table {} is dated in the future, so it may or may not be from before that time; ask for a "
        "version with AT (VERSION => n), as {}$transactions lists them",
        next.front().id.value, table->Name(), record.name.name);
  }
  if (time < record.created_at || txn < record.oldest_txn) {
    throw InputError("table {} has no version from that time, which is before {}; {}", table->Name(),
                     time < record.created_at ? "it was created" : "its oldest unexpired one",
                     RetainedVersions(*table));
  }
  return ViewAtTransaction(lake, std::move(table), snapshot, txn);
}

TableView ViewAtTag(TablePtr table, const std::string& tag) {
  const auto& refs = table->Base().refs;
  if (tag == iceberg::kMainBranch) return CurrentView(std::move(table));
  if (const auto found = refs.find(tag); found != refs.end()) {
    return ViewOfSnapshot(table, table->Base().SnapshotById(found->second.snapshot_id));
  }
  std::vector<std::string> names;
  names.reserve(refs.size());
  for (const auto& [name, ref] : refs) names.push_back(name);
  throw InputError("table {} has no tag '{}'; {}$refs lists those that it has{}", table->Name(), tag,
                   table->record.name.name, DidYouMean(tag, names));
}

bool PredatesKey(const TableView& view) {
  return view.base && !view.base->summary.contains(kChangeSequenceSummary) && view.watermark == view.through &&
         view.staged.Empty();
}

}  // namespace moulin::table
