#include "pipe/format/piece_rows.h"

#include <duckdb.hpp>

#include "columnar/vectors.h"
#include "common/error.h"
#include "common/text.h"
#include "pipe/format/characters.h"
#include "pipe/format/in_order.h"
#include "pipe/format/limits.h"
#include "pipe/format/vector_cast.h"
#include "table/change_columns.h"
#include "table/merge_hint.h"

namespace moulin::pipe::formats {
namespace {

using duckdb::string_t;
using table::Action;

std::optional<Action> ReadAction(std::string_view text) {
  using enum Action;
  static constexpr auto kSpellings = std::to_array<std::pair<std::string_view, Action>>({
      {"I", kInsert},
      {"U", kUpdateAfter},
      {"D", kDelete},
      {"c", kInsert},
      {"r", kInsert},
      {"+I", kInsert},
      {"-U", kUpdateBefore},
      {"+U", kUpdateAfter},
      {"-D", kDelete},
      {NameOf(kInsert), kInsert},
      {NameOf(kUpdateBefore), kUpdateBefore},
      {NameOf(kUpdateAfter), kUpdateAfter},
      {NameOf(kDelete), kDelete},
      {"UPDATE", kUpdateAfter},
  });
  for (const auto& [spelling, action] : kSpellings) {
    if (EqualsIgnoreCase(text, spelling)) return action;
  }
  return std::nullopt;
}

/// The names are constants, so a vector can point at them.
string_t StoredName(Action action) { return {NameOf(action).data(), static_cast<uint32_t>(NameOf(action).size())}; }

columnar::Fields ColumnsOfRows(const LoadTarget& target) {
  columnar::Fields columns = table::WithStagingColumns(target.columns);
  if (!target.for_table) columns.pop_back();
  return columns;
}

bool HasRoom(const FileRows& rows, size_t bytes) {
  return rows.bad_rows.size() < kMaxBadRows && bytes < kMaxBadRowsBytes;
}

void Keep(BadRow bad, FileRows& rows, size_t& bytes) {
  bytes += bad.column.size() + bad.error.size() + bad.raw.size();
  rows.bad_rows.push_back(std::move(bad));
}

}  // namespace

PieceRows::PieceRows(const Input& input, const ColumnMap& columns, std::string_view unit)
    : input_(input),
      columns_(columns),
      unit_(unit),
      fields_(ColumnsOfRows(columns.Target())),
      writer_(input.engine, fields_) {}

PieceRows::~PieceRows() = default;

void PieceRows::Begin(size_t count) {
  batch_ = columnar::NewBatch(fields_, count);
  batch_->SetCardinality(count);
  std::fill_n(columnar::FlatData<string_t>(Actions()), count, StoredName(Action::kInsert));
  if (columns_.Target().for_table) duckdb::FlatVector::Validity(batch_->data.back()).SetAllInvalid(count);
  filled_.assign(columns_.Target().columns.size(), false);
  bad_.clear();
  pairs_.clear();
  unchanged_.clear();
}

duckdb::Vector& PieceRows::Actions() { return batch_->data[columns_.Target().columns.size()]; }

void PieceRows::LeaveUnchanged(size_t row, const Slot& slot) {
  if (slot.target) unchanged_[row].insert(fields_[*slot.target].id);
}

void PieceRows::Reject(size_t row, std::string_view column, std::string error) {
  bad_.try_emplace(row, BadRow{.column = Printable(column, 1000), .error = std::move(error)});
}

void PieceRows::RejectAll(const Slot& slot, Faults faults) {
  for (Fault& fault : faults) Reject(fault.row, slot.name + fault.path, std::move(fault.error));
}

void PieceRows::FillWith(const Slot& slot, const Cast& cast) {
  if (slot.declared != nullptr && (!slot.target || *slot.declared != fields_[*slot.target].type)) {
    duckdb::Vector unused(columnar::ToDuckDb(*slot.declared), batch_->size());
    RejectAll(slot, cast(*slot.declared, unused));
  }
  if (!slot.target) return;
  filled_[*slot.target] = true;
  if (!columns_.HoldsJson(slot)) RejectAll(slot, cast(fields_[*slot.target].type, batch_->data[*slot.target]));
}

void PieceRows::Fill(const Slot& slot, std::span<const Cell> cells) {
  FillWith(slot, [&](const iceberg::Type& type, duckdb::Vector& out) {
    return CastCells(cells, type, input_.settings.values, out);
  });
  if (columns_.HoldsJson(slot)) RejectAll(slot, CastCellsToJson(cells, batch_->data[*slot.target]));
  if (slot.is_action) FillActions(slot, cells);
}

void PieceRows::Fill(const Slot& slot, duckdb::Vector& values) {
  const size_t count = batch_->size();
  if (slot.is_action || columns_.HoldsJson(slot)) {
    Arena arena;
    return Fill(slot, CellsOf(input_.engine, values, count, columns_.HoldsJson(slot), arena));
  }
  FillWith(slot, [&](const iceberg::Type& type, duckdb::Vector& out) {
    return CastVector(input_.engine, values, count, type, input_.settings.values, slot.name, out);
  });
}

void PieceRows::FillActions(const Slot& slot, std::span<const Cell> cells) {
  auto* names = columnar::FlatData<string_t>(Actions());
  const bool only_inserts = columns_.Target().for_table && columns_.Target().key.empty();
  for (size_t row = 0; row < cells.size(); ++row) {
    if (const std::optional<Action> action = ReadAction(Strip(cells[row].Text()))) {
      if (!only_inserts) {
        names[row] = StoredName(*action);
      } else if (*action != Action::kInsert && !slot.target) {
        Reject(row, "",
               Formatted("the change {} a row, but the table has no primary key to find it by; use a table with one, "
                         "or keep each change as a row by giving the table a column for the action and naming it in "
                         "the option 'action_column'",
                         *action == Action::kDelete ? "deletes" : "updates"));
      }
      continue;
    }
    Reject(row, slot.name,
           Formatted("{} is not an action; write I, U or D; c, u, d or r; +I, -U, +U or -D; or INSERT, UPDATE_BEFORE, "
                     "UPDATE_AFTER or DELETE",
                     cells[row].IsNull() ? "NULL" : Shown(cells[row].Text())));
  }
}

void PieceRows::CheckRequired(size_t column) {
  const iceberg::Field& field = fields_[column];
  const bool is_key = columns_.Target().key.contains(field.id);
  const auto& validity = duckdb::FlatVector::Validity(batch_->data[column]);
  if ((!is_key && !field.required) || validity.AllValid()) return;
  if (!filled_[column] && columns_.Target().defaulted.contains(field.id)) return;
  const auto* actions = columnar::FlatData<string_t>(Actions());
  for (size_t row = 0; row < batch_->size(); ++row) {
    if (validity.RowIsValid(row) || (!is_key && Removes(table::ActionNamed(columnar::View(actions[row]))))) continue;
    if (const auto left = unchanged_.find(row); !is_key && left != unchanged_.end() && left->second.contains(field.id))
      continue;
    Reject(row, field.name, is_key ? "a key cannot be NULL" : "the value is NULL, but the column is NOT NULL");
  }
}

std::vector<uint32_t> PieceRows::GoodRows() {
  std::vector<bool> lost(batch_->size());
  for (const auto& [row, bad] : bad_) lost[row] = true;
  for (const size_t first : pairs_) {
    if (lost[first + 1]) bad_.erase(first);
    if (lost[first] || lost[first + 1]) lost[first] = lost[first + 1] = true;
  }
  std::vector<uint32_t> good;
  for (uint32_t row = 0; row < lost.size(); ++row) {
    if (!lost[row]) good.push_back(row);
  }
  return good;
}

void PieceRows::SetAsideBadRows(const Locate& locate) {
  done_.rejected += std::ssize(bad_);
  for (auto& [row, bad] : bad_) {
    if (!HasRoom(done_, bad_row_bytes_)) return;
    locate(row, bad);
    if (!input_.options.skip_bad_rows) {
      throw InputError("{} {}{}: {}", unit_, bad.line, bad.column.empty() ? "" : ", column " + Shown(bad.column),
                       bad.error);
    }
    Keep(std::move(bad), done_, bad_row_bytes_);
  }
}

void PieceRows::End(const Locate& locate) {
  const size_t count = batch_->size();
  for (size_t column = 0; column < filled_.size(); ++column) {
    if (!filled_[column]) CastCells(std::vector<Cell>(count), fields_[column].type, {}, batch_->data[column]);
    CheckRequired(column);
  }
  for (const auto& [row, columns] : unchanged_) {
    batch_->data.back().SetValue(row, duckdb::Value(table::UnchangedHint(columns)));
  }
  if (bad_.empty()) return writer_.Adopt(std::move(batch_));
  std::vector<uint32_t> good = GoodRows();
  SetAsideBadRows(locate);
  writer_.Append(*batch_, good);
  writer_.Flush();
}

void PieceRows::MoveTo(FileRows& file, size_t& bad_row_bytes) {
  file.rows.Add(writer_.Finish());
  file.rejected += done_.rejected;
  for (BadRow& bad : done_.bad_rows) {
    if (HasRoom(file, bad_row_bytes)) Keep(std::move(bad), file, bad_row_bytes);
  }
}

FileRows ReadPieces(const Input& input, const ColumnMap& columns, std::string_view unit,
                    const std::function<Piece()>& next) {
  FileRows file{.rows = columnar::RowBuffer(ColumnsOfRows(columns.Target()))};
  size_t bad_row_bytes = 0;
  RunInOrder(input, [&]() -> Task {
    Piece piece = next();
    if (!piece) return nullptr;
    return [&, piece = std::move(piece)]() -> Merge {
      const auto rows = std::make_shared<PieceRows>(input, columns, unit);
      piece(*rows);
      return [&, rows] { rows->MoveTo(file, bad_row_bytes); };
    };
  });
  return file;
}

}  // namespace moulin::pipe::formats
