#include "sql/postgres/arrays.h"

#include <duckdb/function/cast/cast_function_set.hpp>

#include "common/error.h"
#include "common/text/text.h"

namespace moulin::sql {
namespace {

[[noreturn]] void RefuseArray(std::string_view text, std::string_view what) {
  constexpr size_t kMostShown = 60;
  throw InputError(sql_state::kBadText, "'{}' is no {}", OnOneLine(text.substr(0, kMostShown)), what);
}

/// Takes one element off the front of an array's inside.
std::optional<std::string> TakeElement(std::string_view& rest, std::string_view array) {
  rest = rest.substr(std::min(rest.find_first_not_of(" \t\n\r"), rest.size()));
  const bool is_quoted = rest.starts_with('"');
  std::string element;
  // Spaces at the end count only if they are quoted or escaped.
  size_t kept = 0;
  bool is_open = is_quoted;
  bool is_literal = is_quoted;
  size_t at = is_quoted ? 1 : 0;
  for (; at < rest.size() && (is_open || rest[at] != ','); ++at) {
    const bool is_escaped = rest[at] == '\\' && at + 1 < rest.size();
    const char c = rest[is_escaped ? ++at : at];
    const bool is_space = Trim(std::string_view(&c, 1)).empty();
    if (!is_escaped && c == '"' && is_open) {
      is_open = false;
    } else if (!is_open && ((is_quoted && !is_space) || (!is_escaped && (c == '"' || c == '{' || c == '}')))) {
      RefuseArray(array, "array of one dimension");
    } else {
      element += c;
      is_literal |= is_escaped;
      if (is_open || is_escaped || !is_space) kept = element.size();
    }
  }
  if (is_open || (kept == 0 && !is_quoted)) RefuseArray(array, "array");
  rest.remove_prefix(at);
  element.resize(kept);
  return !is_literal && EqualsIgnoreCase(element, "NULL") ? std::nullopt : std::optional(std::move(element));
}

/// As DuckDB spells a list. Text that is no array stays as it is, for DuckDB to refuse.
std::string AsListText(const std::string& text) {
  std::vector<std::string> items;
  try {
    for (const auto& element : ParseArray(text)) {
      std::string& item = items.emplace_back(element ? "\"" : "NULL");
      if (!element) continue;
      for (const char c : *element) item += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
      item += '"';
    }
  } catch (const InputError&) {
    return text;
  }
  return "[" + Join(items, ",") + "]";
}

struct ListCast final : duckdb::BoundCastData {
  explicit ListCast(duckdb::BoundCastInfo duckdbs) : usual(std::move(duckdbs)) {}
  duckdb::unique_ptr<BoundCastData> Copy() const override { return duckdb::make_uniq<ListCast>(usual.Copy()); }

  duckdb::BoundCastInfo usual;
};

bool CastToList(duckdb::Vector& source, duckdb::Vector& result, duckdb::idx_t count,
                duckdb::CastParameters& parameters) {
  const duckdb::BoundCastInfo& usual = parameters.cast_data->Cast<ListCast>().usual;
  duckdb::CastParameters inner = parameters;
  inner.cast_data = usual.cast_data.get();
  if (parameters.error_message != nullptr) return usual.function(source, result, count, inner);
  duckdb::Vector lists(duckdb::LogicalType::VARCHAR, count);
  duckdb::UnaryExecutor::Execute<duckdb::string_t, duckdb::string_t>(source, lists, count, [&](duckdb::string_t text) {
    if (text.Empty() || text.GetData()[0] != '{') return text;
    return duckdb::StringVector::AddString(lists, AsListText(text.GetString()));
  });
  return usual.function(lists, result, count, inner);
}

duckdb::unique_ptr<duckdb::FunctionLocalState> StartListCast(duckdb::CastLocalStateParameters& parameters) {
  const duckdb::BoundCastInfo& usual = parameters.cast_data->Cast<ListCast>().usual;
  duckdb::CastLocalStateParameters inner(parameters, usual.cast_data.get());
  return usual.init_local_state != nullptr ? usual.init_local_state(inner) : nullptr;
}

duckdb::BoundCastInfo BindListCast(duckdb::BindCastInput& input, const duckdb::LogicalType& source,
                                   const duckdb::LogicalType& target) {
  auto usual = duckdb::DefaultCasts::GetDefaultCastFunction(input, source, target);
  return {CastToList, duckdb::make_uniq<ListCast>(std::move(usual)), StartListCast};
}

}  // namespace

std::vector<std::optional<std::string>> ParseArray(std::string_view text) {
  std::string_view rest = Trim(text);
  if (!rest.starts_with('{') || !rest.ends_with('}')) RefuseArray(text, "array, which is like {1,2}");
  rest = rest.substr(1, rest.size() - 2);
  if (Trim(rest).empty()) return {};
  std::vector<std::optional<std::string>> elements = {TakeElement(rest, text)};
  while (!rest.empty()) {
    rest.remove_prefix(1);
    elements.push_back(TakeElement(rest, text));
  }
  return elements;
}

duckdb::Vector SplitVectors(const duckdb::Vector& texts, size_t count) {
  duckdb::Vector lists(duckdb::LogicalType::LIST(duckdb::LogicalType::VARCHAR), count);
  for (size_t row = 0; row < count; ++row) {
    const duckdb::Value text = texts.GetValue(row);
    const std::vector<std::string> numbers = Split(text.ToString(), ' ');
    lists.SetValue(row, text.IsNull()
                            ? duckdb::Value()
                            : duckdb::Value::LIST(duckdb::LogicalType::VARCHAR, {numbers.begin(), numbers.end()}));
  }
  return lists;
}

void RegisterArrayCast(duckdb::DatabaseInstance& database) {
  using duckdb::LogicalType;
  duckdb::DBConfig::GetConfig(database).GetCastFunctions().RegisterCastFunction(
      LogicalType::VARCHAR, LogicalType::LIST(LogicalType::ANY), BindListCast);
}

}  // namespace moulin::sql
