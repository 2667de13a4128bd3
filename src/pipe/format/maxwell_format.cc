
#include "common/format.h"
#include "pipe/format/change_rows.h"
#include "pipe/format/characters.h"
#include "pipe/format/connect_schema.h"
#include "pipe/format/mysql_type.h"

namespace moulin::pipe::formats {
namespace {

bool IsAboutNoRow(std::string_view type) {
  return type == "bootstrap-start" || type == "bootstrap-complete" || type == "heartbeat" ||
         type.starts_with("table-") || type.starts_with("database-");
}

class MaxwellRows : public ChangeRows {
 public:
  using ChangeRows::ChangeRows;

 private:
  Rows OfMessage(std::vector<Member>& message, Arena& arena) override {
    const std::string_view type = ValueOf(message, "type").Text();
    if (type.empty()) {
      return Refuse(
          {.error = "the message has no 'type', so it is not a Maxwell change; load plain rows with USING JSON"});
    }
    if (!IsWanted(ValueOf(message, "database"), ValueOf(message, "table"))) return {};
    const Image data{"data", ValueOf(message, "data")};
    if (type == "insert" || type == "bootstrap-insert") return Inserted(data, arena);
    if (type == "update") return UpdatedFrom({"old", ValueOf(message, "old")}, data, arena);
    if (type == "delete") return Deleted(data, kNeedsWholeRows, arena);
    if (const std::string_view sql = ValueOf(message, "sql").Text(); type.ends_with("truncate") || RemovesRows(sql)) {
      return Truncated(Shown(sql.empty() ? type : sql), "load the rest with ON_ERROR = CONTINUE");
    }
    if (IsAboutNoRow(type)) return {};
    return Refuse(
        {.error = Formatted("the type {} is not one of insert, update, delete and bootstrap-insert", Shown(type))});
  }

  void Decode(table::Action /*action*/, JsonRow& row, Arena& /*arena*/) override { ClearZeroDates(row); }
};

std::unique_ptr<JsonRows> NewRows(const Input& input, const ColumnMap* columns) {
  return std::make_unique<MaxwellRows>(input, columns);
}

FileRows Read(const Input& input, const LoadTarget& target) {
  Input with_base64 = input;
  with_base64.settings.values.base64 = true;
  return ReadJson(with_base64, target, NewRows);
}

}  // namespace

Format MaxwellFormat() {
  return {.name = "MAXWELL_JSON",
          .options = ChangeOptions(),
          .read = Read,
          .describe = [](const Input& input) { return DescribeJson(input, NewRows); },
          .check = CheckChangeOptions};
}

}  // namespace moulin::pipe::formats
