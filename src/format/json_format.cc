#include "format/json_format.h"

#include <algorithm>

#include "format/cdc/debezium_format.h"
#include "format/rows/spelling.h"

namespace moulin::format {
namespace {

class PlainRows : public JsonRows {
 public:
  PlainRows(const Input& input, const ColumnMap* columns, const Here& here)
      : input_(input),
        columns_(columns),
        here_(here),
        takes_changes_(columns != nullptr && columns->Target().for_table) {
    if (takes_changes_ && !columns->Target().defaulted.empty()) row_.lacking = JsonRow::Lacking::kPlainDefault;
    // A table with a column for these keeps what they say.
    for (const char* name : {"__op", "__deleted"}) {
      takes_changes_ = takes_changes_ && !columns->Slots()[*columns->Find(name)].target;
    }
    takes_changes_ = takes_changes_ && !input.settings.strings_are_text && input.declared.empty() &&
                     (!columns->NeedsAction() || columns->Slots()[*columns->Find("__op")].is_action);
  }

  std::span<const JsonRow> Of(JsonRecord& record, Arena& arena) override {
    row_.bad = Malformed(record);
    if (takes_changes_ && !row_.bad && IsFlattened(record.members)) {
      if (!flattened_) flattened_ = NewDebeziumRows(input_, columns_, here_);
      return flattened_->Of(record, arena);
    }
    row_.members.swap(record.members);
    for (size_t i = 0; input_.settings.strings_are_text && i < row_.members.size(); ++i) {
      Member& member = row_.members[i];
      if (member.value.kind == CellKind::kString) member = {member.key, {member.value.Text(), CellKind::kText}};
    }
    return {&row_, 1};
  }

  FeedSummary TakeSummary() override { return flattened_ ? flattened_->TakeSummary() : FeedSummary(); }

 private:
  const Input& input_;
  const ColumnMap* columns_;
  const Here& here_;
  bool takes_changes_;
  std::unique_ptr<JsonRows> flattened_;
  JsonRow row_;
};

FileRows ReadPlain(const Input& input, const LoadTarget& target) { return ReadJson(input, target, NewPlainRows); }

}  // namespace

std::unique_ptr<JsonRows> NewPlainRows(const Input& input, const ColumnMap* columns, const Here& here) {
  return std::make_unique<PlainRows>(input, columns, here);
}

Format JsonFormat() {
  // Spark's scripts say multiLine for what is detected here.
  return {
      .name = "JSON",
      .options = {"encoding", "multiLine"},
      .read = [](const Input& input, const LoadTarget& target) { return ReadByItsSpelling(input, target, ReadPlain); },
      .describe = [](const Input& input) { return DescribeJson(input, NewPlainRows); }};
}

}  // namespace moulin::format
