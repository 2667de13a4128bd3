#include "sql/duckdb/functions.h"

#include <duckdb/catalog/default/default_functions.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/parser/expression/constant_expression.hpp>
#include <duckdb/parser/expression/function_expression.hpp>
#include <duckdb/parser/tableref/table_function_ref.hpp>

#include "common/text/text.h"
#include "format/file_reader.h"
#include "kafka/topics.h"
#include "load/origin.h"
#include "source/files/file_copy.h"
#include "source/kafka/preview.h"
#include "sql/access/confinement.h"
#include "sql/duckdb/lent_views.h"
#include "sql/duckdb/scan_function.h"
#include "sql/duckdb/source_rows.h"
#include "sql/duckdb/targets.h"
#include "sql/state/lookup_lock.h"
#include "sql/system_tables/system_tables.h"

namespace moulin::sql {
namespace {

using duckdb::ClientContext;
using duckdb::LogicalType;
using duckdb::TableFunctionBindInput;
using duckdb::Value;

constexpr const char* kSystemFunction = "lake_information_schema";

table::TablePtr TableNamed(ClientContext& context, const Value& name) {
  StatementState& state = StatementState::Of(context);
  table::TablePtr table = state.Transaction().GetTable(LakeName(context, name.ToString()));
  NeedToRead(state, table->record);
  return table;
}

stream::Stream StreamNamed(ClientContext& context, const Value& name) {
  StatementState& state = StatementState::Of(context);
  stream::Stream stream = stream::GetStream(state.Transaction(), LakeName(context, name.ToString()));
  NeedToRead(state, stream.record);
  return stream;
}

template <Listing (*Make)(table::Transaction&, const table::Table&)>
RelationPtr OfTable(ClientContext& context, TableFunctionBindInput& input) {
  StatementState& state = StatementState::Of(context);
  return RelationOf(state.Lake().Engine(), input.table_function.name,
                    Make(state.Transaction(), *TableNamed(context, input.inputs[0])));
}

RelationPtr Directory(ClientContext& context, TableFunctionBindInput& input) {
  StatementState& state = StatementState::Of(context);
  const catalog::Name name = LakeName(context, input.inputs[0].ToString());
  CheckVolume(state, Privilege::kSelect, name);
  return RelationOf(state.Lake().Engine(), input.table_function.name, VolumeDirectory(state.Transaction(), name));
}

RelationPtr SystemTable(ClientContext& context, TableFunctionBindInput& input) {
  StatementState& state = StatementState::Of(context);
  const std::string name = KnownName("system table", input.inputs[0].ToString(), SystemTableNames());
  return RelationOf(state.Lake().Engine(), name, SystemTableNamed(state, name));
}

RelationPtr Volume(ClientContext& context, TableFunctionBindInput& input) {
  StatementState& state = StatementState::Of(context);
  load::Origin source = load::DecodeOrigin(input.inputs[0].ToString());
  // Anyone can call this, with text of their own.
  source.format = format::CheckFormat(std::move(source.format));
  CheckVolume(state, Privilege::kSelect, source.volume, source.choice);
  const source::Preview preview = source::PreviewOf(state.Transaction(), source);
  return RelationOfRows(state.Lake().Engine(), source.volume.ToString(), preview.target, preview.read);
}

RelationPtr Topic(ClientContext& context, TableFunctionBindInput& input) {
  StatementState& state = StatementState::Of(context);
  const auto number = input.inputs[0].GetValue<uint64_t>();
  if (number >= state.topics.size()) throw InputError("{} is Moulin's own; use read_kafka", kTopicFunction);
  const load::Origin& source = state.topics[number];
  const kafka::TopicPreview preview = kafka::PreviewOfKafka(state.Transaction(), source);
  constexpr int64_t kGuessedRows = 100'000;
  const auto plan_of = [rows = preview.rows](const columnar::Projection& /*projection*/) {
    table::ScanPlan plan;
    plan.Add({rows}, 0);
    return plan;
  };
  return std::make_shared<Relation>(
      RelationOfSource(kafka::Topics::From(source.address).Name(), preview.target, plan_of, kGuessedRows));
}

RelationPtr SourceRows(ClientContext& context, TableFunctionBindInput& /*input*/) {
  if (RelationPtr rows = StatementState::Of(context).source_rows) return rows;
  throw InputError("{} is Moulin's own; name a volume", load::kSourceRows);
}

void NoPosition(duckdb::DataChunk& /*arguments*/, duckdb::ExpressionState& /*call*/, duckdb::Vector& result) {
  result.Reference(Value(LogicalType::BIGINT));
}

RelationPtr ReadStream(ClientContext& context, TableFunctionBindInput& input) {
  stream::ReadLimits limits;
  for (const auto& [name, value] : input.named_parameters) {
    if (value.IsNull()) continue;
    if (EqualsIgnoreCase(name, "max_transactions")) {
      limits.max_transactions = value.GetValue<int64_t>();
      continue;
    }
    limits.units.emplace();
    for (const Value& unit : duckdb::ListValue::GetChildren(value)) limits.units->push_back(unit.ToString());
  }
  return StreamRelation(StatementState::Of(context), StreamNamed(context, input.inputs[0]), limits);
}

RelationPtr TableChanges(ClientContext& context, TableFunctionBindInput& input) {
  StatementState& state = StatementState::Of(context);
  const auto& arguments = input.inputs;
  if (arguments[1].IsNull() || arguments[2].IsNull())
    throw InputError("table_changes takes two transaction ids, not NULL");
  const auto type = stream::ParseConsumeType(arguments.size() > 3 ? arguments[3].ToString() : "default");
  const table::TablePtr table = TableNamed(context, arguments[0]);
  const stream::ChangeRange range = stream::TableChanges(
      state.Transaction(), table, TxnId(arguments[1].GetValue<int64_t>()), TxnId(arguments[2].GetValue<int64_t>()));
  return ChangesRelation(state.Lake(), table->Name(), range, type);
}

template <RelationPtr (*Open)(ClientContext&, TableFunctionBindInput&)>
duckdb::TableFunction Function(const std::string& name, const duckdb::vector<LogicalType>& arguments) {
  duckdb::TableFunction function = ScanFunction(name, arguments);
  function.bind = [](ClientContext& context, TableFunctionBindInput& input, duckdb::vector<LogicalType>& types,
                     duckdb::vector<std::string>& names) {
    const auto lock = LockLookups(context);
    const RelationPtr relation = StatementState::Of(context).Guarded([&] { return Open(context, input); });
    for (const iceberg::Field& column :
         std::span(relation->columns).first(relation->columns.size() - relation->hidden)) {
      names.push_back(column.name);
      types.push_back(relation->TypeOf(column));
    }
    return BindScan(context, relation, nullptr);
  };
  return function;
}

RelationPtr NotCallable(ClientContext& /*context*/, TableFunctionBindInput& /*input*/) {
  throw InputError("lake_scan is how tables are read; name a table instead");
}

void StreamHasData(duckdb::DataChunk& arguments, duckdb::ExpressionState& call, duckdb::Vector& result) {
  ClientContext& context = call.GetContext();
  StatementState& state = StatementState::Of(context);
  duckdb::UnaryExecutor::Execute<duckdb::string_t, bool>(arguments.data[0], result, arguments.size(), [&](auto name) {
    const auto lock = LockLookups(context);
    return state.Guarded([&] {
      const stream::StreamRead read = OpenStream(state.Transaction(), StreamNamed(context, Value(name)));
      return HasRows(state.Lake(), read.range, read.type);
    });
  });
}

// An unqualified information_schema is always DuckDB's own, so our tables in it are found only once it has failed.
duckdb::unique_ptr<duckdb::TableRef> FindSystemTable(ClientContext& /*context*/, duckdb::ReplacementScanInput& input,
                                                     duckdb::optional_ptr<duckdb::ReplacementScanData> /*data*/) {
  if (!EqualsIgnoreCase(input.schema_name, "information_schema") ||
      std::ranges::count(SystemTableNames(), Lower(input.table_name)) == 0) {
    return nullptr;
  }
  duckdb::vector<duckdb::unique_ptr<duckdb::ParsedExpression>> arguments;
  arguments.push_back(duckdb::make_uniq<duckdb::ConstantExpression>(input.table_name));
  auto call = duckdb::make_uniq<duckdb::TableFunctionRef>();
  call->function = duckdb::make_uniq<duckdb::FunctionExpression>(kSystemFunction, std::move(arguments));
  call->alias = input.table_name;
  return call;
}

void RegisterMacros(duckdb::ExtensionLoader& loader) {
  const auto macros = std::to_array<std::pair<const char*, const char*>>({
      {"parse_json", "CAST(value AS JSON)"},
      {"timestamp_seconds", "make_timestamp(CAST(value AS BIGINT) * 1000000)"},
      {"timestamp_millis", "make_timestamp(CAST(value AS BIGINT) * 1000)"},
      {"timestamp_micros", "make_timestamp(CAST(value AS BIGINT))"},
      {kTextFunction,
       "CASE WHEN typeof(value) = 'JSON' THEN CAST(value AS VARCHAR) ->> '$' ELSE CAST(value AS VARCHAR) END"},
  });
  for (const auto& [name, body] : macros) {
    const duckdb::DefaultMacro macro = {DEFAULT_SCHEMA, name, {"value"}, {}, body};
    loader.RegisterFunction(*duckdb::DefaultFunctionGenerator::CreateInternalMacroInfo(macro));
  }
}

}  // namespace

void RegisterFunctions(duckdb::DatabaseInstance& database) {
  const LogicalType text = LogicalType::VARCHAR;
  const LogicalType number = LogicalType::BIGINT;
  duckdb::ExtensionLoader loader(database, kWorkspace);
  loader.RegisterFunction(Function<NotCallable>(ScanFunction().name, {}));
  loader.RegisterFunction(Function<OfTable<LoadHistory>>("load_history", {text}));
  loader.RegisterFunction(Function<OfTable<LoadErrors>>("load_errors", {text}));
  loader.RegisterFunction(Function<Directory>("directory", {text}));
  loader.RegisterFunction(Function<SystemTable>(kSystemFunction, {text}));
  loader.RegisterFunction(Function<Volume>(kVolumeFunction, {text}));
  loader.RegisterFunction(Function<Topic>(kTopicFunction, {number}));
  loader.RegisterFunction(Function<SourceRows>(load::kSourceRows, {}));
  loader.RegisterFunction(duckdb::ScalarFunction(kSourcePosition, {}, number, NoPosition));

  duckdb::TableFunction read_stream = Function<ReadStream>("read_stream", {text});
  read_stream.named_parameters = {{"units", LogicalType::LIST(text)}, {"max_transactions", number}};
  loader.RegisterFunction(read_stream);
  duckdb::TableFunctionSet changes("table_changes");
  changes.AddFunction(Function<TableChanges>(changes.name, {text, number, number}));
  changes.AddFunction(Function<TableChanges>(changes.name, {text, number, number, text}));
  loader.RegisterFunction(changes);

  duckdb::ScalarFunction has_data("stream_has_data", {text}, LogicalType::BOOLEAN, StreamHasData);
  has_data.stability = duckdb::FunctionStability::CONSISTENT_WITHIN_QUERY;
  has_data.errors = duckdb::FunctionErrors::CAN_THROW_RUNTIME_ERROR;
  loader.RegisterFunction(has_data);
  RegisterMacros(loader);
  RegisterLentViews(database);
  loader.RegisterType("TIMESTAMP_NTZ", LogicalType::TIMESTAMP);
  loader.RegisterType("TIMESTAMP_LTZ", LogicalType::TIMESTAMP_TZ);
  auto& scans = duckdb::DBConfig::GetConfig(database).replacement_scans;
  scans.emplace(scans.begin(), FindSystemTable);
}

}  // namespace moulin::sql
