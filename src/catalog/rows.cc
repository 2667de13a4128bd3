#include "catalog/rows.h"

#include <algorithm>
#include <array>
#include <bit>

#include "catalog/schema.h"
#include "common/compression.h"
#include "common/format.h"
#include "common/text/text.h"
#include "common/threads/cancellation.h"

namespace moulin::catalog {
namespace {

constexpr int64_t kRowSumMask = 0xFFFF'FFFF;
constexpr size_t kTableVersion = 3;
constexpr size_t kBaseMetadata = 7;

std::string InsertInto(const std::string& table, std::vector<std::string> columns) {
  columns.emplace_back("checksum");
  return Formatted("INSERT INTO {} ({}) VALUES ({})", table, Join(columns, ", "),
                   Join(std::vector<std::string>(columns.size(), "?"), ", "));
}

/// The database gives events and garbage their ids, and other engines' commits move two columns of a table.
bool IsSummed(const RowLayout& layout, size_t column) {
  if (&layout == &kTableRows) return column != kTableVersion && column != kBaseMetadata;
  return column != 0 || (&layout != &kEventRows && &layout != &kGarbageRows);
}

void AppendCell(std::string& bytes, const SqlValue& cell) {
  static_assert(std::endian::native == std::endian::little);
  const auto* text = std::get_if<std::string>(&cell);
  const auto* integer = std::get_if<int64_t>(&cell);
  const int64_t number = text != nullptr ? std::ssize(*text) : integer != nullptr ? *integer : 0;
  bytes += text != nullptr ? 'T' : integer != nullptr ? 'I' : 'N';
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
  if (text != nullptr) bytes += *text;
}

int64_t ChecksumOf(const RowLayout& layout, const RowValues& cells) {
  std::string bytes;
  for (size_t i = 0; i < layout.columns.size(); ++i) {
    if (IsSummed(layout, i)) AppendCell(bytes, cells.at(i));
  }
  const int64_t sum = Crc32(bytes);
  if (&layout != &kTableRows) return sum;
  // The pointer has the upper half to itself, which the trigger that follows another engine's commit clears.
  bytes.clear();
  AppendCell(bytes, cells.at(kBaseMetadata));
  return sum | (static_cast<int64_t>(Crc32(bytes) >> 1) << 32);
}

std::span<char> BytesOf(SqlValue& cell) {
  if (auto* text = std::get_if<std::string>(&cell)) return *text;
  auto* integer = std::get_if<int64_t>(&cell);
  return {reinterpret_cast<char*>(integer), integer != nullptr ? sizeof *integer : 0};
}

}  // namespace

RowLayout::RowLayout(std::string table_name, const std::string& column_names, std::string_view row_noun,
                     const std::string& key)
    : table(std::move(table_name)), columns(Split(column_names, ' ')), noun(row_noun) {
  select = "SELECT " + Join(columns, ", ") + ", checksum FROM " + table + " ";
  insert = InsertInto(table, columns);
  append = InsertInto(table, {columns.begin() + 1, columns.end()});
  if (key.empty()) return;
  insert += " ON CONFLICT (" + key + ") DO UPDATE SET checksum = excluded.checksum";
  for (size_t i = Split(key, ',').size(); i < columns.size(); ++i)
    insert += ", " + columns[i] + " = excluded." + columns[i];
}

size_t RowLayout::Place(std::string_view column) const { return std::ranges::find(columns, column) - columns.begin(); }

const RowLayout kSettingRows("moulin_settings", "name value", "a setting", "name");
const RowLayout kObjectRows("moulin_objects", "id kind db name version definition created_at modified_at role_id",
                            "the record", "id");
const RowLayout kTableRows("moulin_tables",
                           "id db name version last_txn watermark oldest_txn base_metadata change_metadata "
                           "binlog_metadata created_at dropped_at inlined role_id",
                           "the record", "id");
const RowLayout kTransactionRows("moulin_transactions",
                                 "table_id txn committed_at operation row_count direct schema_id base_snapshot_id "
                                 "merge_rules",
                                 "a transaction");
const RowLayout kLoadRows("moulin_loads",
                          "table_id url size version loaded_version status error rows_loaded rows_rejected txn "
                          "loaded_at",
                          "an entry in the load history");
const RowLayout kLoadErrorRows("moulin_load_errors", "table_id url line column_name error raw loaded_at",
                               "a rejected row");
const RowLayout kCheckpointRows("moulin_checkpoints", "owner_id name body", "a checkpoint", "owner_id, name");
const RowLayout kJobRows("moulin_jobs",
                         "id type status statement started_at ended_at input_bytes row_count error cluster tag role_id",
                         "an entry in the job history");
const RowLayout kQueryRows("moulin_queries", "role_id bytes_through made_at body", "a part of the query history");
const RowLayout kEventRows("moulin_events", "id table_id kind made_at body", "an event");
const RowLayout kStateRows("moulin_states", "kind name made_at body", "a state", "kind, name");
const RowLayout kGarbageRows("moulin_garbage", "id url not_before", "an entry in the list of garbage");

std::span<const RowLayout* const> AllRowLayouts() {
  static constexpr std::array kAll = {&kSettingRows, &kObjectRows,    &kTableRows,      &kTransactionRows,
                                      &kLoadRows,    &kLoadErrorRows, &kCheckpointRows, &kJobRows,
                                      &kQueryRows,   &kEventRows,     &kStateRows,      &kGarbageRows};
  return kAll;
}

RowValues WithChecksum(const RowLayout& layout, RowValues cells) {
  cells.emplace_back(ChecksumOf(layout, cells));
  return cells;
}

bool IsSound(const RowLayout& layout, const RowValues& row) {
  if (const auto* name = std::get_if<std::string>(row.data()); &layout == &kSettingRows && name != nullptr) {
    if (!HasChecksum(*name)) return true;
  }
  const auto* stored = std::get_if<int64_t>(&row.back());
  const int64_t sum = ChecksumOf(layout, row);
  return stored != nullptr && (*stored == sum || *stored == (sum & kRowSumMask));
}

bool MendOneBit(const RowLayout& layout, RowValues& row) {
  // Each try sums the whole row.
  constexpr size_t kLongest = 64 << 10;
  for (SqlValue& cell : row) {
    if (BytesOf(cell).size() > kLongest) continue;
    for (char& byte : BytesOf(cell)) {
      CheckCancelled();
      const char stored = byte;
      for (int bit = 0; bit < 8; ++bit) {
        byte = static_cast<char>(stored ^ (1 << bit));
        if (IsSound(layout, row)) return true;
      }
      byte = stored;
    }
  }
  return false;
}

bool HasChecksum(std::string_view setting) {
  constexpr std::array<std::string_view, 6> kWithout = {"format_version", "lake_id", kMovedTo,
                                                        kArrivingFrom,    kMover,    kMovedCopy};
  return std::ranges::find(kWithout, setting) == kWithout.end();
}

}  // namespace moulin::catalog
