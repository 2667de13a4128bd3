// What the Reader and the Writer do about rows that fail their checksums.

#include <algorithm>
#include <array>

#include "catalog/writer.h"
#include "common/error.h"
#include "common/text/text.h"

namespace moulin::catalog {
namespace {

std::string TextIn(const SqlValue& cell) {
  const auto* text = std::get_if<std::string>(&cell);
  return text != nullptr ? ValidUtf8(*text) : "";
}

/// The id of the table or the object that a row is about. NULL if there is none.
SqlValue OwnerOf(const RowLayout& layout, const RowValues& row) {
  for (const std::string_view column : {"table_id", "owner_id"}) {
    if (layout.Place(column) < layout.columns.size()) return row[layout.Place(column)];
  }
  const std::string kind = &layout == &kStateRows ? TextIn(row[0]) : "";
  if (kind.find('/') == std::string::npos) return {};
  return static_cast<int64_t>(std::strtoull(kind.c_str(), nullptr, 16));
}

/// Whether nothing but a history is the poorer without it.
bool IsDispensable(const RowLayout& layout, const RowValues& row) {
  if (&layout == &kStateRows) return OwnerOf(layout, row) == SqlValue();
  return &layout == &kJobRows || &layout == &kQueryRows || &layout == &kEventRows || &layout == &kGarbageRows;
}

/// A table cannot do without these.
bool IsIndispensable(const RowLayout& layout) {
  return &layout == &kSettingRows || &layout == &kTableRows || &layout == &kTransactionRows;
}

}  // namespace

DamagedRow Reader::Describe(const RowLayout& layout, const RowValues& row) {
  DamagedRow damage;
  const auto take_name = [&](const RowLayout& of, const RowValues& named) {
    damage.kind = &of == &kTableRows ? "table" : TextIn(named[of.Place("kind")]);
    damage.object = {TextIn(named[of.Place("db")]), TextIn(named[of.Place("name")])};
  };
  const SqlValue owner = OwnerOf(layout, row);
  for (const RowLayout* named : {&kTableRows, &kObjectRows}) {
    if (named == &layout) take_name(layout, row);
    if (!std::holds_alternative<int64_t>(owner)) continue;
    for (const Row& found : Query(named->select + "WHERE id = ?", {owner})) take_name(*named, found.Cells());
  }
  std::string subject(layout.noun);
  if (&layout == &kSettingRows) subject = Formatted("the setting '{}'", TextIn(row[0]));
  if (!damage.kind.empty()) subject += Formatted(" of {} {}", damage.kind, damage.object.ToString());
  damage.message = subject + " fails its checksum in the catalog";
  // The lake does not open without its settings.
  damage.remedy = &layout == &kSettingRows && TextIn(row[0]).starts_with("warehouse")
                      ? "restore the lake from a backup"
                      : "run CALL repair_catalog(), or restore the lake from a backup";
  return damage;
}

std::vector<Row> Reader::Select(const RowLayout& layout, const std::string& clauses, const RowValues& parameters,
                                bool leaves_out_damage) {
  std::vector<Row> rows = Query(layout.select + clauses, parameters);
  std::erase_if(rows, [&](const Row& row) {
    if (IsSound(layout, row.Cells())) return false;
    DamagedRow damage = Describe(layout, row.Cells());
    if (!leaves_out_damage && !IsDispensable(layout, row.Cells())) throw CorruptError("{}", damage.ToString());
    const std::scoped_lock lock(mutex_);
    if (std::ranges::count(left_out_, damage) == 0) left_out_.push_back(std::move(damage));
    return true;
  });
  return rows;
}

std::vector<DamagedRow> Reader::TakeLeftOut() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(left_out_, {});
}

std::vector<DamagedRow> Reader::DamageIn(const RowLayout& layout, const std::string& clauses,
                                         const RowValues& parameters) {
  std::vector<DamagedRow> found;
  for (const Row& row : Query(layout.select + clauses, parameters)) {
    if (!IsSound(layout, row.Cells())) found.push_back(Describe(layout, row.Cells()));
  }
  return found;
}

bool Reader::AnyDamaged(ObjectKind kind) { return !DamageIn(kObjectRows, "WHERE kind = ?", {NameOf(kind)}).empty(); }

std::vector<DamagedRow> Reader::Damage(bool with_histories) {
  static constexpr std::array kShort = {&kSettingRows, &kObjectRows, &kTableRows, &kCheckpointRows};
  std::vector<DamagedRow> found;
  for (const RowLayout* layout : with_histories ? AllRowLayouts() : std::span<const RowLayout* const>(kShort))
    std::ranges::move(DamageIn(*layout), std::back_inserter(found));
  if (!with_histories) return found;
  // Other engines go by their own copy of each pointer, which has no checksum.
  for (const TableRecord& table : Tables()) {
    if (table.IsHidden() || !table.damage.empty()) continue;
    for (const auto& [suffix, location] : {std::pair(std::string_view(), table.base_metadata),
                                           {kChangeSuffix, table.change_metadata},
                                           {kBinlogSuffix, table.binlog_metadata}}) {
      std::vector<Row> theirs = Query(
          "SELECT metadata_location FROM iceberg_tables WHERE catalog_name = 'moulin' AND table_namespace = ? AND "
          "table_name = ?",
          {table.name.db, table.name.name + std::string(suffix)});
      if (location.empty() || (!theirs.empty() && theirs.front().Text() == location)) continue;
      found.push_back(
          {"table", table.name,
           Formatted("the record of table {} and iceberg_tables name different metadata files", table.name.ToString()),
           "restore the lake from a backup"});
    }
  }
  return found;
}

std::vector<RepairedRow> Writer::Repair(Dialect dialect, bool drops_lost) {
  using enum RepairedRow::Outcome;
  // SQLite refuses to delete a row that differs from its entry in an index.
  if (dialect == Dialect::kSqlite) Execute("REINDEX");
  std::vector<RepairedRow> repaired;
  for (const RowLayout* layout : AllRowLayouts()) {
    for (const Row& stored : Query(layout->select)) {
      RowValues row = stored.Cells();
      if (IsSound(*layout, row)) continue;
      const bool may_go = IsDispensable(*layout, row) || (drops_lost && !IsIndispensable(*layout));
      const RepairedRow::Outcome outcome = MendOneBit(*layout, row) ? kMended : may_go ? kDropped : kLost;
      repaired.push_back({Describe(*layout, row), outcome});
      if (outcome == kLost) continue;
      // By its checksum, as its key may be what has changed.
      const RowValues sum = {stored.Cells().back()};
      const std::vector<Row> alike = Query(layout->select + "WHERE checksum = ?", sum);
      Execute("DELETE FROM " + layout->table + " WHERE checksum = ?", sum);
      for (const Row& other : alike) {
        if (other.Cells() != stored.Cells()) Execute(layout->insert, other.Cells());
      }
      if (outcome == kMended) Execute(layout->insert, row);
      if (const auto* id = std::get_if<int64_t>(row.data()); outcome == kDropped && layout == &kObjectRows && id)
        ForgetLoading(ObjectId(*id));
    }
  }
  return repaired;
}

}  // namespace moulin::catalog
