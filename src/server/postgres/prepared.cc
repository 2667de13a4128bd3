#include "server/postgres/prepared.h"

#include "columnar/vectors.h"
#include "common/text/text.h"
#include "common/text/utf8.h"
#include "server/postgres/values/cells.h"
#include "sql/postgres/dialect.h"

namespace moulin::server::postgres {
namespace {

std::string QueryOf(const ClientCommand& command) {
  if (const auto* plain = std::get_if<SqlCommand>(&command)) return plain->sql;
  if (const auto* declare = std::get_if<DeclareCommand>(&command)) return declare->query;
  const auto* copy = std::get_if<CopyOutCommand>(&command);
  return copy != nullptr ? copy->query : "";
}

/// The type of a `::name` or `::name[]` at the front. Zero if there is none so simple.
uint32_t CastAhead(std::span<const sql::Token> tokens) {
  const auto text = [&](size_t at) { return at < tokens.size() ? Lower(tokens[at].text) : ""; };
  constexpr std::array kGoesOn = {"(", ".", "with", "without", "precision", "varying"};
  if (text(0) != ":" || text(1) != ":" || std::ranges::count(kGoesOn, text(3)) > 0) return 0;
  const sql::PostgresType* type = sql::FindPostgresType(text(2) + (text(3) == "[" ? "[]" : ""));
  return type != nullptr && sql::DuckDbTypeOf(type->oid) ? type->oid : 0;
}

/// One for a parameter of this type, as far as it bears on a query's columns. Empty for text, which suits any.
std::string StandInType(uint32_t oid) {
  const sql::PostgresType* type = sql::FindPostgresType(oid);
  if (type == nullptr || type->category == 'S') return "";
  if (oid == sql::pg_oid::kNumeric || type->element == sql::pg_oid::kNumeric)
    return type->element == 0 ? "DECIMAL(28, 9)" : "DECIMAL(28, 9)[]";
  const std::optional<duckdb::LogicalType> held = sql::DuckDbTypeOf(oid);
  return held ? held->ToString() : "";
}

}  // namespace

std::vector<SentColumn> ColumnsOf(const sql::Heading& heading) {
  constexpr size_t kMostColumns = INT16_MAX;
  if (heading.names.size() > kMostColumns)
    throw InputError(sql_state::kTooLarge, "a result has at most {} columns", kMostColumns);
  std::vector<SentColumn> columns;
  columns.reserve(heading.names.size());
  for (size_t i = 0; i < heading.names.size(); ++i)
    columns.push_back({heading.names[i], sql::PostgresTypeOf(heading.types[i])});
  return columns;
}

Prepared::Prepared(const sql::Statement& statement, std::vector<uint32_t> types)
    : sql_(statement), types_(std::move(types)) {
  if (!IsUtf8(statement.text))
    throw InputError(sql_state::kBadEncoding, "the statement is not valid UTF-8; save it as that");
  command_ = ParseCommand(statement);
  const std::string query = QueryOf(command_);
  sql_.as_sent = std::exchange(sql_.text, query.empty() ? "" : sql::FromPostgres(query));
  commits_itself_ = !query.empty() && sql::Session::CommitsItself(sql_);
  std::ranges::replace(types_, sql::pg_oid::kUnknown, 0U);
  if (sql_.text.find('$') != std::string::npos) {
    FindUses();
    FindCasts(query);
  }
}

void Prepared::FindUses() {
  const std::vector<sql::Token> tokens = sql::Lex(sql_.text);
  // Those of DuckDB's own PREPARE are given by its EXECUTE.
  if (EqualsIgnoreCase(tokens.front().text, "PREPARE")) return;
  for (size_t i = 0; i + 2 < tokens.size(); ++i) {
    if (tokens[i].kind != sql::TokenKind::kSymbol || tokens[i].text != "$" ||
        tokens[i + 1].kind != sql::TokenKind::kNumber)
      continue;
    const size_t index = ParseNumber("a parameter's number", tokens[i + 1].text, 1, UINT16_MAX) - 1;
    const bool is_list = i >= 2 && tokens[i - 1].text == "(" && tokens[i + 2].text == ")" &&
                         (EqualsIgnoreCase(tokens[i - 2].text, "ANY") || EqualsIgnoreCase(tokens[i - 2].text, "ALL"));
    uses_.push_back({tokens[is_list ? i - 2 : i].begin, tokens[is_list ? i + 2 : i + 1].end, index, is_list});
    types_.resize(std::max(types_.size(), index + 1));
  }
}

void Prepared::FindCasts(const std::string& query) {
  const std::vector<sql::Token> tokens = sql::Lex(query);
  for (size_t i = 0; i + 2 < tokens.size() && !uses_.empty(); ++i) {
    const bool is_parameter = tokens[i].kind == sql::TokenKind::kSymbol && tokens[i].text == "$";
    const int64_t number = is_parameter ? ParseInteger(tokens[i + 1].text).value_or(0) : 0;
    if (number > 0 && number <= std::ssize(types_) && types_[number - 1] == 0)
      types_[number - 1] = CastAhead(std::span(tokens).subspan(i + 2));
  }
}

sql::Statement Prepared::Sql(PostgresClient& client) const {
  const auto* show = std::get_if<ShowCommand>(&command_);
  if (show == nullptr) return sql_;
  sql::Statement statement = sql_;
  statement.text = show->sql;
  if (show->name == "all")
    statement.text =
        sql::FromPostgres("SELECT name, setting, short_desc AS description FROM pg_catalog.pg_settings ORDER BY name");
  if (const auto value = client.Settings().Get(show->name)) {
    std::string name = show->name;
    for (const sql::PostgresSetting& setting : client.Settings().All()) {
      if (EqualsIgnoreCase(setting.name, name)) name = setting.name;
    }
    statement.text = Formatted("SELECT {} AS {}", QuoteString(*value), QuoteName(name));
  }
  return statement;
}

sql::Description Prepared::Describe(PostgresClient& client, const std::set<size_t>& as_constant) {
  sql::Statement statement = Sql(client);
  if (statement.text.empty()) return {};
  const std::string text = std::exchange(statement.text, {});
  size_t copied = 0;
  for (const Use& use : uses_) {
    const std::string type = StandInType(types_[use.index]);
    const std::string parameter = as_constant.contains(use.index) ? "'0'" : Formatted("${}", use.index + 1);
    statement.text += text.substr(copied, use.begin - copied);
    copied = use.end;
    if (type.empty()) {
      // A comparison with one element tells the type of all.
      statement.text += use.is_list ? "(" + parameter + ")" : parameter;
    } else {
      statement.text += Formatted("{}(CAST({} AS {}))", use.is_list ? text.substr(use.begin, 3) : "",
                                  as_constant.contains(use.index) ? "NULL" : parameter, type);
    }
  }
  statement.text += text.substr(copied);
  sql::Description description = client.Session().Describe(statement);
  has_implied_ = true;
  for (const Use& use : uses_) {
    const std::vector<std::string>& names = description.parameters.names;
    const auto found = std::ranges::find(names, std::to_string(use.index + 1));
    const bool is_known = found != names.end() && !description.open_parameters.contains(*found);
    if (!is_known && !use.is_list) continue;
    const duckdb::LogicalType type =
        is_known ? description.parameters.types[found - names.begin()] : duckdb::LogicalType::VARCHAR;
    implied_[use.index] = sql::PostgresTypeOf(use.is_list ? duckdb::LogicalType::LIST(type) : type).oid;
  }
  return description;
}

ToldColumns Prepared::Columns(PostgresClient& client) {
  // A parameter that DuckDB finds no type for may keep it from finding those of the rest.
  constexpr size_t kMostSingly = 16;
  std::set<size_t> as_constant;
  sql::Description description = Describe(client, as_constant);
  while (description.is_guess) {
    const size_t before = as_constant.size();
    for (const Use& use : uses_) {
      const bool is_open =
          description.open_parameters.contains(std::to_string(use.index + 1)) && StandInType(types_[use.index]).empty();
      if (is_open && (as_constant.size() == before || before >= kMostSingly)) as_constant.insert(use.index);
    }
    // Some functions, as range() and json_object(), wait for the value even of one that has a type.
    if (as_constant.size() == before) {
      for (const Use& use : uses_) {
        if (types_[use.index] != 0) as_constant.insert(use.index);
      }
    }
    if (as_constant.size() == before) break;
    description = Describe(client, as_constant);
  }
  if (std::holds_alternative<DeclareCommand>(command_) || std::holds_alternative<CopyOutCommand>(command_)) return {};
  const bool has_numerics = std::ranges::count(types_, sql::pg_oid::kNumeric) > 0;
  return {ColumnsOf(description.columns), as_constant.empty() && !description.is_guess && !has_numerics};
}

std::vector<uint32_t> Prepared::ParameterTypes(PostgresClient& client) {
  if (!HasFixedTypes() && !has_implied_) Describe(client, {});
  std::vector<uint32_t> types = types_;
  for (size_t i = 0; i < types.size(); ++i) {
    if (types[i] == 0) types[i] = implied_.contains(i) ? implied_.at(i) : sql::pg_oid::kText;
  }
  return types;
}

std::optional<sql::GivenRows> Prepared::Bind(PostgresClient& client, const BindRequest& request) {
  if (request.values.size() != types_.size()) {
    throw InputError(sql_state::kProtocolViolation, "the statement has {}, but was given {}",
                     Counted(std::ssize(types_), "parameter"), Counted(std::ssize(request.values), "value"));
  }
  if (uses_.empty()) return std::nullopt;
  const std::vector<uint32_t> types = ParameterTypes(client);
  std::set<size_t> used;
  for (const Use& use : uses_) used.insert(use.index);
  sql::GivenRows rows;
  auto batch = std::make_unique<duckdb::DataChunk>();
  batch->data.reserve(used.size());
  for (const size_t i : used) {
    const sql::PostgresType* type = sql::FindPostgresType(types[i]);
    const WireFormat format = request.formats.At(i);
    if (type == nullptr && format == WireFormat::kBinary)
      throw InputError(sql_state::kNotSupported,
                       "parameter ${} has the type {}, which there is none of here; send it as text", i + 1, types[i]);
    duckdb::Vector cell(duckdb::LogicalType::BLOB, 1);
    if (request.values[i]) columnar::FlatData<duckdb::string_t>(cell)[0] = columnar::Unowned(*request.values[i]);
    duckdb::FlatVector::SetNull(cell, 0, !request.values[i]);
    try {
      batch->data.push_back(Decode(client.DuckDb(), cell, 1,
                                   *(type != nullptr ? type : sql::FindPostgresType(sql::pg_oid::kText)), format));
    } catch (const BadCellError& error) {
      throw InputError(error.State(), "parameter ${}: {}", i + 1, error.what());
    }
    rows.columns.names.push_back(std::to_string(i + 1));
    rows.columns.types.push_back(batch->data.back().GetType());
  }
  batch->SetCardinality(1);
  rows.batches.push_back(client.Engine().Spill().Keep(std::move(batch)));
  return rows;
}

}  // namespace moulin::server::postgres
