#include "pipe/format/change_rows.h"

#include <algorithm>

#include "common/error.h"
#include "pipe/format/characters.h"
#include "pipe/format/limits.h"

namespace moulin::pipe::formats {
namespace {

using table::Action;

/// Columns are looked up by name among an image's, so one of any width would take quadratic time.
void CheckWidth(std::vector<Member>& image, JsonRow& row) {
  if (image.size() <= kMaxColumns) return;
  image.resize(kMaxColumns);
  row.bad = {.error = Formatted("the row has more than the limit of {} keys", kMaxColumns)};
}

}  // namespace

NameFilter::NameFilter(const Properties& options, std::string_view option) {
  const auto given = options.find(option);
  if (given == options.end()) return;
  if (given->second.empty())
    throw InputError("{} must be a name or a regular expression; leave it out to keep all", option);
  pattern_ = CompileNamePattern(option, given->second);
}

bool NameFilter::Keeps(const Cell& name) {
  // No database allows names nearly so long.
  constexpr size_t kLongestName = 1000;
  if (!pattern_ || name.IsNull()) return true;
  if (last_name_ != name.Text()) {
    last_name_ = name.Text();
    kept_ = name.size <= kLongestName && pattern_(*last_name_);
  }
  return kept_;
}

std::vector<std::string> ChangeOptions(const std::vector<std::string>& more) {
  std::vector<std::string> options = JsonFormat().options;
  options.insert(options.end(), {"database.include", "table.include"});
  options.insert(options.end(), more.begin(), more.end());
  return options;
}

void CheckChangeOptions(const Properties& options) {
  for (const char* option : {"database.include", "schema.include", "table.include"}) {
    const NameFilter filter(options, option);
  }
}

bool IsObject(const Cell& value) { return value.kind == CellKind::kJson && value.Text().starts_with('{'); }

ChangeRows::ChangeRows(const Input& input, const ColumnMap* columns)
    : columns_(columns),
      action_name_(input.settings.action_column.empty() ? table::ActionField().name : input.settings.action_column),
      databases_(input.given, "database.include"),
      tables_(input.given, "table.include") {
  for (size_t i = 0; columns != nullptr && i < columns->Target().columns.size(); ++i) {
    if (columns->Target().key.contains(columns->Target().columns[i].id)) key_.push_back(i);
  }
}

std::span<const JsonRow> ChangeRows::Of(JsonRecord& record, Arena& arena) {
  if (record.is_tombstone || Strip(record.raw) == "null") return {};
  if (const std::optional<BadRow> bad = Malformed(record)) return Refuse(*bad);
  return OfMessage(record.members, arena);
}

ChangeRows::Rows ChangeRows::Refuse(BadRow bad) {
  rows_.back().bad = std::move(bad);
  return {&rows_.back(), 1};
}

ChangeRows::Rows ChangeRows::NoNewRow(const Image& image) {
  return Refuse(
      {.error = Formatted("the message inserts or updates a row, but its '{}' is not an object", image.name)});
}

ChangeRows::Rows ChangeRows::Truncated(std::string_view event, std::string_view advice) {
  return Refuse({.error = Formatted("{} truncates the source table, which a load cannot do; remove the same rows from "
                                    "this table yourself, and {}",
                                    event, advice)});
}

ChangeRows::Rows ChangeRows::Inserted(const Image& image, Arena& arena) {
  JsonRow& row = rows_.back();
  if (!Open(image.json, row, arena)) return NoNewRow(image);
  Close(Action::kInsert, row, arena);
  return {&row, 1};
}

ChangeRows::Rows ChangeRows::Updated(const Image& before, const Image& after, Arena& arena) {
  if (!before.json.IsNull() && !IsObject(before.json)) {
    return Refuse({.error = Formatted("the message's '{}' is not an object", before.name)});
  }
  if (!Open(after.json, rows_.back(), arena)) return NoNewRow(after);
  const bool is_pair = Open(before.json, rows_.front(), arena) && !MissingKey(rows_.front());
  Close(Action::kUpdateAfter, rows_.back(), arena);
  if (!is_pair) return {&rows_.back(), 1};
  Close(Action::kUpdateBefore, rows_.front(), arena);
  return rows_;
}

ChangeRows::Rows ChangeRows::UpdatedFrom(const Image& old, const Image& after, Arena& arena) {
  if (!IsObject(old.json)) return Updated(old, after, arena);
  if (!Open(after.json, rows_.back(), arena)) return NoNewRow(after);
  rows_.front() = rows_.back();
  std::vector<Member>& before = rows_.front().members;
  parser_.Split(old.json.Text(), arena, old_);
  CheckWidth(old_, rows_.front());
  // Most messages name the columns in the same order in both.
  auto next = before.begin();
  for (const Member& member : old_) {
    next = std::ranges::find(next, before.end(), member.key, &Member::key);
    if (next == before.end()) next = std::ranges::find(before, member.key, &Member::key);
    next = next == before.end() ? before.insert(next, member) : next;
    *next = member;
  }
  Close(Action::kUpdateAfter, rows_.back(), arena);
  Close(Action::kUpdateBefore, rows_.front(), arena);
  return rows_;
}

ChangeRows::Rows ChangeRows::Deleted(const Image& image, std::string_view advice, Arena& arena) {
  JsonRow& row = rows_.front();
  const bool has_image = Open(image.json, row, arena);
  if (const std::optional<std::string> key = MissingKey(row); key || !has_image) {
    return Refuse(
        {.column = key.value_or(""),
         .error = Formatted("the delete has no key in '{}', so its row cannot be found; {}", image.name, advice)});
  }
  Close(Action::kDelete, row, arena);
  return {&row, 1};
}

bool ChangeRows::Open(const Cell& image, JsonRow& row, Arena& arena) {
  row.bad.reset();
  row.members.clear();
  row.unchanged.clear();
  if (IsObject(image)) parser_.Split(image.Text(), arena, row.members);
  CheckWidth(row.members, row);
  return !row.members.empty();
}

void ChangeRows::Close(Action action, JsonRow& row, Arena& arena) {
  Decode(action, row, arena);
  row.members.push_back({.key = action_name_, .value = {NameOf(action), CellKind::kString}});
}

const Slot* ChangeRows::SlotAt(size_t place, std::string_view key) {
  if (columns_ == nullptr) return nullptr;
  const std::optional<size_t> slot =
      slots_.Get(place, key, [&](std::string_view name) { return columns_->Find(name); });
  return slot ? &columns_->Slots()[*slot] : nullptr;
}

const iceberg::Type* ChangeRows::TypeAt(size_t place, std::string_view key) {
  const Slot* slot = SlotAt(place, key);
  if (slot == nullptr) return nullptr;
  return slot->target && slot->declared == nullptr ? &columns_->Target().columns[*slot->target].type : slot->declared;
}

void ChangeRows::ClearZeroDates(JsonRow& row) {
  using enum iceberg::TypeId;
  for (size_t i = 0; i < row.members.size(); ++i) {
    Member& member = row.members[i];
    const std::string_view text = member.value.Text();
    if (!text.starts_with("0000-00-00") || text.find_first_not_of("0-:. ") != std::string_view::npos) continue;
    const iceberg::Type* type = TypeAt(i, member.key);
    if (type != nullptr && (type->id == kDate || type->id == kTimestamp || type->id == kTimestampTz)) member.value = {};
  }
}

Cell ChangeRows::KeyValue(const JsonRow& row, size_t column) {
  for (size_t i = 0; i < row.members.size(); ++i) {
    const Slot* slot = SlotAt(i, row.members[i].key);
    if (slot != nullptr && slot->target == column) return row.members[i].value;
  }
  return {};
}

std::optional<std::string> ChangeRows::MissingKey(const JsonRow& row) {
  const auto missing = std::ranges::find_if(key_, [&](size_t column) { return KeyValue(row, column).IsNull(); });
  return missing == key_.end() ? std::nullopt : std::optional(columns_->Target().columns[*missing].name);
}

bool ChangeRows::KeyChanges() {
  return !MissingKey(rows_.front()) && std::ranges::any_of(key_, [&](size_t column) {
    return KeyValue(rows_.front(), column).Text() != KeyValue(rows_.back(), column).Text();
  });
}

}  // namespace moulin::pipe::formats
