#include <algorithm>

#include "common/format.h"
#include "common/text.h"
#include "pipe/format/change_rows.h"
#include "pipe/format/characters.h"
#include "pipe/format/connect_schema.h"
#include "pipe/format/implied_schema.h"
#include "pipe/format/mysql_type.h"

namespace moulin::pipe::formats {
namespace {

using table::Action;

constexpr std::string_view kUnavailable = "__debezium_unavailable_value";

/// Whether `value` stands for a large one that the database left out. The mark takes the type of its column.
bool IsUnavailable(const Cell& value) {
  constexpr std::string_view kAsBytes = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";
  constexpr std::string_view kAsUuid = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";
  constexpr size_t kLongestMark = 1000;
  static const std::string kAsMap = Formatted(R"({{"{0}":"{0}"}})", kUnavailable);
  static const std::vector<std::string> kNested = [&] {
    std::string numbers;
    for (const char c : kUnavailable) numbers += Formatted("{}{:d}", numbers.empty() ? '[' : ',', c);
    std::vector<std::string> marks = {kAsMap, numbers + ']'};
    for (const std::string_view text : {kUnavailable, kAsBytes, kAsUuid}) marks.push_back('[' + QuoteJson(text) + ']');
    return marks;
  }();
  const std::string_view text = value.Text();
  if (value.kind == CellKind::kString) return text == kUnavailable || text == kAsBytes || text == kAsMap;
  if (value.kind != CellKind::kJson || text.size() < kUnavailable.size() || text.size() > kLongestMark) return false;
  std::string compact(text);
  std::erase_if(compact, IsSpace);
  return std::ranges::count(kNested, compact) > 0;
}

bool Has(const std::vector<Member>& members, std::string_view key) {
  return std::ranges::find(members, key, &Member::key) != members.end();
}

/// Whether a message without an op is a heartbeat, a change of schema, or the start or end of a transaction.
bool IsAboutNoRow(const std::vector<Member>& message) {
  const std::string_view status = ValueOf(message, "status").Text();
  if (status == "BEGIN" || status == "END") return Has(message, "event_count") && Has(message, "data_collections");
  return (message.size() == 1 && Has(message, "ts_ms")) || (Has(message, "ddl") && Has(message, "source"));
}

std::string NotAChange(const Cell& op) {
  if (op.IsNull()) return "the message has no 'op', so it is not a Debezium change; load plain rows with USING JSON";
  if (op.Text() == "m") return "the op 'm' is a logical decoding message, not a row; keep its topic out of this load";
  return Formatted("the op {} is not one of c, r, u and d", Shown(op.Text()));
}

class DebeziumRows : public ChangeRows {
 public:
  DebeziumRows(const Input& input, const ColumnMap* columns)
      : ChangeRows(input, columns),
        implied_(input.given),
        schemas_(input.given, "schema.include"),
        filters_(
            std::ranges::any_of(input.given, [](const auto& option) { return option.first.ends_with(".include"); })) {}

  size_t SchemaNumber() const override { return schema_number_; }

  std::optional<StatedType> TypeOf(std::string_view column) const override {
    const ConnectSchema* image = schema_.Field("after");
    const ConnectSchema* schema = image == nullptr ? nullptr : image->Field(column);
    return schema == nullptr ? std::nullopt : schema->Stated();
  }

 private:
  Rows OfMessage(std::vector<Member>& message, Arena& arena) override {
    const bool is_wrapped = !Has(message, "op") && Has(message, "payload");
    UseSchema(is_wrapped ? ValueOf(message, "schema") : Cell(), arena);
    if (is_wrapped) {
      const Cell payload = ValueOf(message, "payload");
      if (payload.IsNull()) return {};
      if (!IsObject(payload)) return Refuse({.error = "the message's 'payload' is not an object"});
      Parser().Split(payload.Text(), arena, message);
    }
    const Cell op = ValueOf(message, "op");
    if (!IsFromWantedTable(ValueOf(message, "source"), arena)) return {};
    if (op.IsNull() && IsAboutNoRow(message)) {
      const std::string_view ddl = ValueOf(message, "ddl").Text();
      return RemovesRows(ddl) ? Truncated(Shown(ddl), "load the rest with ON_ERROR = CONTINUE") : Rows();
    }
    const Image before{"before", ValueOf(message, "before")};
    const Image after{"after", ValueOf(message, "after")};
    if (op.Text() == "c" || op.Text() == "r") return Inserted(after, arena);
    if (op.Text() == "u") return Updated(before, after, arena);
    if (op.Text() == "d") {
      return Deleted(before, "in PostgreSQL, give the source table this primary key or set REPLICA IDENTITY FULL on it",
                     arena);
    }
    if (op.Text() == "t") return Truncated("the op 't'", "add t to the connector's skipped.operations");
    return Refuse({.error = NotAChange(op)});
  }

  bool IsFromWantedTable(const Cell& source, Arena& arena) {
    if (!filters_ || !IsObject(source)) return true;
    Parser().Split(source.Text(), arena, source_);
    return IsWanted(ValueOf(source_, "db"), ValueOf(source_, "table")) && schemas_.Keeps(ValueOf(source_, "schema"));
  }

  /// Each message repeats its schema, which seldom changes.
  void UseSchema(const Cell& json, Arena& arena) {
    if (json.Text() == schema_text_) return;
    schema_text_ = json.Text();
    schema_ = ConnectReader(Parser(), arena).ReadSchema(json);
    ++schema_number_;
  }

  void Decode(Action action, JsonRow& row, Arena& arena) override {
    // Before any value is respelled, as the keys of an update are compared as they came.
    for (size_t i = 0; i < row.members.size() && !row.bad; ++i) {
      if (IsUnavailable(row.members[i].value)) ReplaceMark(action, row, i);
    }
    const ConnectSchema* image = schema_.Field(table::Removes(action) ? "before" : "after");
    ConnectReader reader(Parser(), arena);
    for (size_t i = 0; i < row.members.size() && !row.bad; ++i) {
      Member& member = row.members[i];
      const Cell given = member.value;
      Problem problem;
      if (image == nullptr) {
        const iceberg::Type* type = TypeAt(i, member.key);
        if (type != nullptr) problem = implied_.Decode(reader, member.key, *type, member.value);
      } else if (const ConnectSchema* schema = image->Field(member.key, i)) {
        problem = reader.Decode(*schema, member.value);
      }
      if (member.value.kind != given.kind) member.escaped = {};
      if (problem.empty()) continue;
      const std::string as = image == nullptr ? iceberg::TypeName(*TypeAt(i, member.key)) : "its schema says";
      row.bad = {.column = std::string(member.key), .error = Misfit(0, given, as, problem).error};
    }
  }

  /// Puts what can be known in the place of an unavailable value.
  void ReplaceMark(Action action, JsonRow& row, size_t place) {
    Member& member = row.members[place];
    member = {.key = member.key};
    if (table::Removes(action) || Columns() == nullptr) return;
    const LoadTarget& target = Columns()->Target();
    const bool finds_stored = target.for_table && !target.key.empty();
    if (finds_stored && action == Action::kUpdateAfter && !KeyChanges()) return row.unchanged.push_back(place);
    const auto old = std::ranges::find(Before().members, member.key, &Member::key);
    if (action == Action::kUpdateAfter && old != Before().members.end() && !old->value.IsNull() &&
        !IsUnavailable(old->value)) {
      member = *old;
      return;
    }
    row.bad = {
        .column = std::string(member.key),
        .error = Formatted("Debezium sent {} in place of a large value that did not change, {}; set REPLICA "
                           "IDENTITY FULL on the source table",
                           kUnavailable,
                           finds_stored ? "for a row with a new key"
                                        : "which can be kept only by a load without a SELECT into a table with a key")};
  }

  ImpliedSchema implied_;
  NameFilter schemas_;
  bool filters_;
  std::vector<Member> source_;
  std::string schema_text_;
  ConnectSchema schema_;
  size_t schema_number_ = 0;
};

std::unique_ptr<JsonRows> NewRows(const Input& input, const ColumnMap* columns) {
  return std::make_unique<DebeziumRows>(input, columns);
}

FileRows Read(const Input& input, const LoadTarget& target) {
  Input with_base64 = input;
  with_base64.settings.values.base64 = true;
  return ReadJson(with_base64, target, NewRows);
}

LoadTarget Describe(const Input& input) { return DescribeJson(input, NewRows); }

void Check(const Properties& options) {
  CheckChangeOptions(options);
  const ImpliedSchema implied(options);
}

}  // namespace

Format DebeziumFormat() {
  return {.name = "DEBEZIUM_JSON",
          .options = ChangeOptions({"schema.include", "timeUnit", "decimal.handling.mode"}),
          .read = Read,
          .describe = Describe,
          .check = Check};
}

}  // namespace moulin::pipe::formats
