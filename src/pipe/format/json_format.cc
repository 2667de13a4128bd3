#include "pipe/format/json_format.h"

#include <algorithm>
#include <mutex>

#include "common/error.h"
#include "pipe/format/characters.h"
#include "pipe/format/in_order.h"
#include "pipe/format/limits.h"
#include "pipe/format/piece_rows.h"
#include "pipe/format/spelling.h"
#include "table/change_columns.h"

namespace moulin::pipe::formats {
namespace {

/// Each record is a row as it stands.
class PlainRows : public JsonRows {
 public:
  std::span<const JsonRow> Of(JsonRecord& record, Arena& /*arena*/) override {
    row_.bad = Malformed(record);
    row_.members.swap(record.members);
    return {&row_, 1};
  }

 private:
  JsonRow row_;
};

std::unique_ptr<JsonRows> NewPlainRows(const Input& /*input*/, const ColumnMap* /*columns*/) {
  return std::make_unique<PlainRows>();
}

FileRows ReadPlain(const Input& input, const LoadTarget& target) { return ReadJson(input, target, NewPlainRows); }

/// False at the end of the block.
bool NextRows(JsonRecords& records, JsonRows& rows, Arena& arena, JsonRecord& record, std::span<const JsonRow>& found) {
  found = rows.More(arena);
  while (found.empty()) {
    if (!records.Next(arena, record)) return false;
    found = rows.Of(record, arena);
  }
  return true;
}

std::string_view UnitOf(const Input& input) { return input.messages ? "message" : "line"; }

/// Which slots the objects of a file have keys for, and which some batch had no key for at all.
struct Presence {
  std::mutex mutex;
  std::set<size_t> given;
  std::set<size_t> lacking;
};

/// Turns one block into rows.
class BlockReader {
 public:
  BlockReader(const JsonBlock& block, const ColumnMap& columns, JsonRows& rows)
      : block_(block),
        columns_(columns),
        records_(block, rows.IsJson()),
        rows_(rows),
        grid_(*block.text, "", columns.Slots().size()) {}

  void Read(PieceRows& rows, Presence& presence) {
    const std::vector<Slot>& slots = columns_.Slots();
    for (; ReadBatch(); grid_.Clear()) {
      rows.Begin(grid_.Rows());
      for (const size_t row : pairs_) rows.Pair(row);
      for (const auto& [row, slot] : unchanged_) rows.LeaveUnchanged(row, slots[slot]);
      for (auto& [row, bad] : malformed_) rows.Reject(row, bad.column, std::move(bad.error));
      for (size_t slot = 0; slot < slots.size(); ++slot) {
        const bool is_given = last_row_[slot] != kNever;
        if (is_given || (slots[slot].is_action && columns_.NeedsAction())) rows.Fill(slots[slot], grid_.Column(slot));
        const std::scoped_lock lock(presence.mutex);
        (is_given ? presence.given : presence.lacking).insert(slot);
      }
      rows.End([&](size_t row, BadRow& bad) { Locate(row, bad); });
    }
  }

 private:
  static constexpr size_t kNever = SIZE_MAX;

  void Locate(size_t row, BadRow& bad) {
    if (block_.messages.empty()) return grid_.Locate(row, bad);
    const auto [start, size] = (*block_.elements)[message_of_row_[row]];
    bad.line = block_.text->first_line + static_cast<int64_t>(message_of_row_[row]);
    bad.raw = Printable(block_.text->Text().substr(start, size), kMaxRawBytes);
  }

  bool ReadBatch() {
    const std::vector<Slot>& slots = columns_.Slots();
    const size_t action = std::ranges::find_if(slots, &Slot::is_action) - slots.begin();
    const bool inserts_by_default = !columns_.NeedsAction() && !slots[action].target;
    malformed_.clear();
    pairs_.clear();
    unchanged_.clear();
    message_of_row_.clear();
    last_row_.assign(slots.size(), kNever);
    std::span<const JsonRow> found;
    while (!grid_.Full(rows_.MostRows()) && NextRows(records_, rows_, grid_.arena, record_, found)) {
      if (found.size() == 2) pairs_.push_back(grid_.Rows());
      for (const JsonRow& object : found) {
        const size_t row = grid_.AddRow(record_.raw);
        if (!block_.messages.empty()) message_of_row_.push_back(records_.MessagePlace());
        if (inserts_by_default) grid_.At(row, action) = {NameOf(table::Action::kInsert), CellKind::kString};
        if (std::optional<BadRow> bad = Place(object, row)) malformed_.emplace_back(row, std::move(*bad));
      }
    }
    return grid_.Rows() > 0;
  }

  std::optional<BadRow> Place(const JsonRow& object, size_t row) {
    if (object.bad) return object.bad;
    for (size_t i = 0; i < object.members.size(); ++i) {
      const auto& [key, value, escaped] = object.members[i];
      const auto slot = keys_.Get(i, key, [&](std::string_view name) { return columns_.Find(name); });
      if (!slot) return BadRow{.column = std::string(key), .error = UnknownKey(key)};
      if (last_row_[*slot] == row) return BadRow{.column = std::string(key), .error = "the object has this key twice"};
      last_row_[*slot] = row;
      const bool keeps_escapes = !escaped.empty() && columns_.HoldsJson(columns_.Slots()[*slot]);
      grid_.At(row, *slot) = keeps_escapes ? Cell(escaped, CellKind::kText) : value;
    }
    for (const size_t i : object.unchanged) unchanged_.emplace_back(row, *columns_.Find(object.members[i].key));
    return std::nullopt;
  }

  /// Looking for the nearest name is slow, and every row may have the same stranger.
  const std::string& UnknownKey(std::string_view key) {
    if (unknown_error_.empty() || key != unknown_key_) {
      unknown_key_ = key;
      unknown_error_ = columns_.Unknown(key);
    }
    return unknown_error_;
  }

  const JsonBlock& block_;
  const ColumnMap& columns_;
  JsonRecords records_;
  JsonRows& rows_;
  JsonRecord record_;
  CellGrid grid_;
  KeyCache keys_;
  /// For each slot, the last row of the batch that had its key.
  std::vector<size_t> last_row_;
  std::vector<std::pair<size_t, BadRow>> malformed_;
  std::vector<size_t> pairs_;
  /// Rows and slots.
  std::vector<std::pair<size_t, size_t>> unchanged_;
  std::vector<size_t> message_of_row_;
  std::string unknown_key_;
  std::string unknown_error_;
};

/// The keys of a file, or of a block, in the order in which they first appear.
struct KeyGuesses {
  size_t Place(std::string_view key) {
    if (const auto known = names.Find(key)) return *known;
    if (guesses.size() == kMaxColumns)
      throw InputError("the file has more than the limit of {} different keys", kMaxColumns);
    guesses.emplace_back();
    return names.Add(key);
  }

  NameIndex names;
  std::vector<TypeGuess> guesses;
  std::optional<BadRow> first_malformed;
};

int64_t LineOf(const JsonBlock& block, const JsonRecords& records, const JsonRecord& record) {
  if (!block.messages.empty()) return block.text->first_line + static_cast<int64_t>(records.MessagePlace());
  return block.text->first_line + CountLines({block.text->Text().data(), record.raw.data()});
}

KeyGuesses GuessBlock(const JsonBlock& block, const ValueRules& rules, JsonRows& rows) {
  KeyGuesses found;
  JsonRecords records(block, rows.IsJson());
  KeyCache keys;
  Arena arena;
  std::vector<size_t> schema_numbers;
  JsonRecord record;
  for (std::span<const JsonRow> next; NextRows(records, rows, arena, record, next);) {
    for (const JsonRow& row : next) {
      if (row.bad) {
        if (!found.first_malformed)
          found.first_malformed = {.line = LineOf(block, records, record), .error = row.bad->error};
        continue;
      }
      for (size_t i = 0; i < row.members.size(); ++i) {
        const Member& member = row.members[i];
        const size_t place = *keys.Get(i, member.key, [&](std::string_view key) { return found.Place(key); });
        found.guesses[place].Add(member.value, rules);
        if (place == schema_numbers.size()) schema_numbers.push_back(0);
        if (schema_numbers[place] == rows.SchemaNumber()) continue;
        schema_numbers[place] = rows.SchemaNumber();
        if (const std::optional<StatedType> stated = rows.TypeOf(member.key)) found.guesses[place].State(*stated);
      }
    }
  }
  return found;
}

void NumberParts(iceberg::Type& type, FieldId& last) {
  for (iceberg::Field& part : type.fields) {
    part.id = last = last.Next();
    NumberParts(part.type, last);
  }
}

}  // namespace

std::optional<BadRow> Malformed(const JsonRecord& record) {
  if (record.problem.empty()) return std::nullopt;
  return BadRow{.error = Formatted("{} cannot be read: {}", Shown(record.raw), record.problem)};
}

FileRows ReadJson(const Input& input, const LoadTarget& target, NewJsonRows new_rows) {
  const ColumnMap columns(input, target);
  JsonBlocks blocks(input);
  Presence presence;
  FileRows file = ReadPieces(input, columns, UnitOf(input), [&]() -> Piece {
    std::optional<JsonBlock> block = blocks.Next();
    if (!block) return nullptr;
    return [&, block = std::move(*block)](PieceRows& rows) {
      BlockReader(block, columns, *new_rows(input, &columns)).Read(rows, presence);
    };
  });
  file.absent = columns.Absent(std::vector(presence.given.begin(), presence.given.end()));

  // A batch with no key for a required column passed in the hope of its default, which only a file without it gets.
  LoadTarget stricter = target;
  for (const size_t slot : presence.lacking) {
    const std::optional<size_t> column = columns.Slots()[slot].target;
    if (!column || !presence.given.contains(slot)) continue;
    const iceberg::Field& field = target.columns[*column];
    if (field.required || target.key.contains(field.id)) stricter.defaulted.erase(field.id);
  }
  if (stricter.defaulted == target.defaulted) return file;
  file = {};
  Input again = input;
  again.settings.reports_progress = false;
  return ReadJson(again, stricter, new_rows);
}

LoadTarget DescribeJson(const Input& input, NewJsonRows new_rows) {
  JsonBlocks blocks(input);
  KeyGuesses all;
  RunInOrder(input, [&]() -> Task {
    std::optional<JsonBlock> block = blocks.Next();
    if (!block) return nullptr;
    return [&, block = std::move(*block)]() -> Merge {
      return [&all, own = GuessBlock(block, input.settings.values, *new_rows(input, nullptr))] {
        if (!all.first_malformed) all.first_malformed = own.first_malformed;
        for (size_t i = 0; i < own.guesses.size(); ++i) {
          const size_t place = all.Place(own.names.Names()[i]);
          all.guesses[place].Add(own.guesses[i]);
        }
      };
    };
  });
  if (all.guesses.empty() && all.first_malformed) {
    throw InputError("{} {}: {}", UnitOf(input), all.first_malformed->line, all.first_malformed->error);
  }
  LoadTarget target;
  for (size_t i = 0; i < all.guesses.size(); ++i) all.guesses[i].AddColumn(all.names.Names()[i], target);
  FieldId last(static_cast<int32_t>(target.columns.size()));
  for (iceberg::Field& column : target.columns) NumberParts(column.type, last);
  return target;
}

Format JsonFormat() {
  // Spark's scripts say multiLine for what is detected here.
  return {
      .name = "JSON",
      .options = {"encoding", "multiLine"},
      .read = [](const Input& input, const LoadTarget& target) { return ReadByItsSpelling(input, target, ReadPlain); },
      .describe = [](const Input& input) { return DescribeJson(input, NewPlainRows); }};
}

}  // namespace moulin::pipe::formats
