#include "server/flight/modules/metadata.h"

#include <arrow/array/util.h>
#include <arrow/builder.h>
#include <arrow/flight/sql/column_metadata.h>
#include <arrow/ipc/writer.h>
#include <arrow/scalar.h>
#include <arrow/table_builder.h>

#include <algorithm>

#include "common/text/text.h"
#include "common/text/utf8.h"
#include "server/flight/modules/gate.h"

namespace moulin::server::flight {
namespace {

using fs::SqlSchema;
using Info = MetadataServer::Info;
using Stream = MetadataServer::Stream;

/// One value of a result.
struct Cell {
  Cell(std::nullptr_t /*null*/) {}
  Cell(bool flag) : value(arrow::MakeScalar(flag)) {}
  Cell(int32_t number) : value(arrow::MakeScalar(number)) {}
  Cell(const std::string& text) : value(arrow::MakeScalar(text)) {}
  Cell(const char* text) : value(text != nullptr ? arrow::MakeScalar(std::string(text)) : nullptr) {}
  Cell(std::shared_ptr<arrow::Scalar> scalar) : value(std::move(scalar)) {}

  std::shared_ptr<arrow::Scalar> value;
};
using Row = std::vector<Cell>;

/// A row that is short ends in NULLs.
Stream Listed(const std::shared_ptr<arrow::Schema>& schema, const std::vector<Row>& rows) {
  constexpr size_t kRowsInBatch = 256;
  ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::RecordBatchBuilder::Make(schema, arrow::default_memory_pool()));
  arrow::RecordBatchVector batches;
  for (size_t done = 0; const Row& row : rows) {
    for (int i = 0; i < schema->num_fields(); ++i) {
      arrow::ArrayBuilder& column = *builder->GetField(i);
      ARROW_RETURN_NOT_OK(i < std::ssize(row) && row[i].value ? column.AppendScalar(*row[i].value)
                                                              : column.AppendNull());
    }
    ++done;
    if (done % kRowsInBatch != 0 && done < rows.size()) continue;
    ARROW_ASSIGN_OR_RAISE(batches.emplace_back(), builder->Flush());
  }
  ARROW_ASSIGN_OR_RAISE(const auto reader, arrow::RecordBatchReader::Make(std::move(batches), schema));
  return std::make_unique<af::RecordBatchStream>(reader);
}

/// SQL's LIKE, with a backslash to escape. It ignores case, as names do.
bool Matches(const std::optional<std::string>& given, const std::string& name) {
  if (!given) return true;
  const std::string pattern = Lower(*given);
  const std::string text = Lower(name);
  // Whether the pattern so far matches each start of the text.
  std::vector<bool> reached(text.size() + 1);
  reached[0] = true;
  for (size_t at = 0; at < pattern.size() && std::ranges::count(reached, true) > 0; ++at) {
    const bool escaped = pattern[at] == '\\' && at + 1 < pattern.size();
    const char c = pattern[escaped ? ++at : at];
    std::vector<bool> next(reached.size());
    for (size_t i = 0; i < reached.size(); ++i) {
      if (c == '%' && !escaped) {
        next[i] = reached[i] || (i > 0 && next[i - 1]);
      } else if (reached[i] && i < text.size() && (c == text[i] || (c == '_' && !escaped))) {
        size_t end = i + 1;
        while (c != text[i] && end < text.size() && IsContinuationByte(text[end])) ++end;
        next[end] = true;
      }
    }
    reached = std::move(next);
  }
  return reached.back();
}

bool IsOurs(const std::optional<std::string>& catalog) {
  return !catalog || EqualsIgnoreCase(*catalog, FlightService::kCatalog);
}

const char* TypeOf(const TableInfo& table) { return table.is_view ? "VIEW" : "TABLE"; }

const std::shared_ptr<arrow::Schema>& TablesSchema(const fs::GetTables& command) {
  return command.include_schema ? SqlSchema::GetTablesSchemaWithIncludedSchema() : SqlSchema::GetTablesSchema();
}

arrow::Result<Cell> SerializedColumns(const TableInfo& table) {
  ARROW_ASSIGN_OR_RAISE(const auto schema, SchemaOf(table.columns));
  arrow::FieldVector fields = schema->fields();
  for (size_t i = 0; i < fields.size(); ++i) {
    auto metadata = fs::ColumnMetadata::Builder();
    metadata.CatalogName(FlightService::kCatalog).SchemaName(table.database).TableName(table.name);
    metadata.TypeName(table.type_names[i]);
    fields[i] = fields[i]->WithNullable(!table.required[i])->WithMergedMetadata(metadata.Build().metadata_map());
  }
  ARROW_ASSIGN_OR_RAISE(auto bytes, arrow::ipc::SerializeSchema(arrow::Schema(std::move(fields))));
  return Cell(std::make_shared<arrow::BinaryScalar>(std::move(bytes)));
}

struct XdbcType {
  const char* name;
  /// ODBC's and JDBC's number for it.
  int32_t code;
  int32_t size;
  /// What starts a literal that ends with a quote.
  const char* prefix;
};

// In the order of their codes.
constexpr auto kTypes = std::to_array<XdbcType>({{"BOOLEAN", -7, 1},
                                                 {"BIGINT", -5, 19},
                                                 {"BLOB", -3, INT32_MAX, "BLOB '"},
                                                 {"DECIMAL", 3, 38},
                                                 {"INTEGER", 4, 10},
                                                 {"FLOAT", 7, 7},
                                                 {"DOUBLE", 8, 15},
                                                 {"VARCHAR", 12, INT32_MAX, "'"},
                                                 {"JSON", 12, INT32_MAX, "JSON '"},
                                                 {"UUID", 12, 36, "UUID '"},
                                                 {"DATE", 91, 10, "DATE '"},
                                                 {"TIME", 92, 15, "TIME '"},
                                                 {"TIMESTAMP", 93, 26, "TIMESTAMP '"},
                                                 {"TIMESTAMPTZ", 93, 32, "TIMESTAMPTZ '"}});

arrow::Result<Row> RowOf(const XdbcType& type) {
  constexpr int32_t kNullable = 1;
  constexpr int32_t kSearchable = 3;
  constexpr int32_t kDatetime = 9;
  constexpr int32_t kBeforeDate = 90;
  const std::string_view name = type.name;
  const bool decimal = name == "DECIMAL";
  const bool number = type.prefix == nullptr && name != "BOOLEAN";
  const bool datetime = type.code > kBeforeDate;
  const auto only_if = [](bool applies, const Cell& cell) { return applies ? cell : Cell(nullptr); };
  arrow::StringBuilder words;
  ARROW_RETURN_NOT_OK(words.AppendValues({"precision", "scale"}));
  ARROW_ASSIGN_OR_RAISE(auto list, words.Finish());
  const Cell parameters(std::make_shared<arrow::ListScalar>(
      std::move(list), SqlSchema::GetXdbcTypeInfoSchema()->GetFieldByName("create_params")->type()));
  return Row{type.name,
             type.code,
             type.size,
             type.prefix,
             only_if(type.prefix != nullptr, "'"),
             only_if(decimal, parameters),
             kNullable,
             /* case_sensitive */ name == "VARCHAR" || name == "JSON",
             kSearchable,
             /* unsigned */ only_if(number, false),
             /* fixed_prec_scale */ false,
             /* auto_increment */ only_if(number, false),
             /* local name */ type.name,
             /* least scale */ only_if(decimal, 0),
             /* most */ only_if(decimal, type.size),
             datetime ? kDatetime : type.code,
             only_if(datetime, type.code - kBeforeDate),
             /* radix */ only_if(number, 10)};
}

}  // namespace

MetadataServer::MetadataServer(FlightService& service, const Limits& limits)
    : service_(service), sql_info_(SqlInfo(limits)) {
  for (const auto& [id, value] : sql_info_) {
    RegisterSqlInfo(id, value);
    read_only_.RegisterSqlInfo(id, value);
  }
  read_only_.RegisterSqlInfo(fs::SqlInfoOptions::FLIGHT_SQL_SERVER_READ_ONLY, true);
}

Info MetadataServer::InfoOf(const arrow::Schema& schema, const Descriptor& descriptor, std::string ticket,
                            int64_t records) {
  const af::FlightEndpoint endpoint(af::Ticket(std::move(ticket)), {}, std::nullopt, "");
  ARROW_ASSIGN_OR_RAISE(auto info, af::FlightInfo::Make(schema, descriptor, {endpoint}, records, -1, true));
  return std::make_unique<af::FlightInfo>(std::move(info));
}

Info MetadataServer::InfoOf(const std::shared_ptr<arrow::Schema>& schema, const Descriptor& descriptor) {
  return InfoOf(*schema, descriptor, descriptor.cmd, -1);
}

Info MetadataServer::GetFlightInfoSqlInfo(const Context&, const fs::GetSqlInfo&, const Descriptor& descriptor) {
  return InfoOf(SqlSchema::GetSqlInfoSchema(), descriptor);
}

Stream MetadataServer::DoGetSqlInfo(const Context& context, const fs::GetSqlInfo& command) {
  fs::GetSqlInfo known = command;
  std::erase_if(known.info, [&](int32_t id) { return !sql_info_.contains(id); });
  return service_.IsReadOnly(CallOf(context)) ? read_only_.DoGetSqlInfo(context, known)
                                              : FlightSqlServerBase::DoGetSqlInfo(context, known);
}

Info MetadataServer::GetFlightInfoXdbcTypeInfo(const Context&, const fs::GetXdbcTypeInfo&,
                                               const Descriptor& descriptor) {
  return InfoOf(SqlSchema::GetXdbcTypeInfoSchema(), descriptor);
}

Stream MetadataServer::DoGetXdbcTypeInfo(const Context&, const fs::GetXdbcTypeInfo& command) {
  std::vector<Row> rows;
  for (const XdbcType& type : kTypes) {
    if (command.data_type.value_or(type.code) != type.code) continue;
    ARROW_ASSIGN_OR_RAISE(rows.emplace_back(), RowOf(type));
  }
  return Listed(SqlSchema::GetXdbcTypeInfoSchema(), rows);
}

Info MetadataServer::GetFlightInfoCatalogs(const Context&, const Descriptor& descriptor) {
  return InfoOf(SqlSchema::GetCatalogsSchema(), descriptor);
}

Stream MetadataServer::DoGetCatalogs(const Context&) {
  return Listed(SqlSchema::GetCatalogsSchema(), {Row{FlightService::kCatalog}});
}

Info MetadataServer::GetFlightInfoSchemas(const Context&, const fs::GetDbSchemas&, const Descriptor& descriptor) {
  return InfoOf(SqlSchema::GetDbSchemasSchema(), descriptor);
}

Stream MetadataServer::DoGetDbSchemas(const Context& context, const fs::GetDbSchemas& command) {
  return Caught([&] {
    std::vector<std::string> names = service_.Databases(CallOf(context));
    std::ranges::sort(names);
    std::vector<Row> rows;
    for (const std::string& name : names) {
      if (IsOurs(command.catalog) && Matches(command.db_schema_filter_pattern, name))
        rows.push_back({FlightService::kCatalog, name});
    }
    return Listed(SqlSchema::GetDbSchemasSchema(), rows);
  });
}

Info MetadataServer::GetFlightInfoTables(const Context&, const fs::GetTables& command, const Descriptor& descriptor) {
  return InfoOf(TablesSchema(command), descriptor);
}

Stream MetadataServer::DoGetTables(const Context& context, const fs::GetTables& command) {
  const auto wanted = [&](const std::string& database, const std::string& name) {
    return IsOurs(command.catalog) && Matches(command.db_schema_filter_pattern, database) &&
           Matches(command.table_name_filter_pattern, name);
  };
  return Caught([&]() -> Stream {
    std::vector<TableInfo> tables = service_.Tables(CallOf(context), wanted, command.include_schema);
    std::ranges::sort(tables, {}, [](const TableInfo& table) { return std::tie(table.database, table.name); });
    std::vector<Row> rows;
    for (const TableInfo& table : tables) {
      const auto is_its_type = [&](const std::string& type) { return EqualsIgnoreCase(type, TypeOf(table)); };
      if (!command.table_types.empty() && std::ranges::none_of(command.table_types, is_its_type)) continue;
      rows.push_back({FlightService::kCatalog, table.database, table.name, TypeOf(table)});
      if (!command.include_schema) continue;
      ARROW_ASSIGN_OR_RAISE(rows.back().emplace_back(nullptr), SerializedColumns(table));
    }
    return Listed(TablesSchema(command), rows);
  });
}

Info MetadataServer::GetFlightInfoTableTypes(const Context&, const Descriptor& descriptor) {
  return InfoOf(SqlSchema::GetTableTypesSchema(), descriptor);
}

Stream MetadataServer::DoGetTableTypes(const Context&) {
  return Listed(SqlSchema::GetTableTypesSchema(), {Row{"TABLE"}, Row{"VIEW"}});
}

Info MetadataServer::GetFlightInfoPrimaryKeys(const Context&, const fs::GetPrimaryKeys&, const Descriptor& descriptor) {
  return InfoOf(SqlSchema::GetPrimaryKeysSchema(), descriptor);
}

Stream MetadataServer::DoGetPrimaryKeys(const Context& context, const fs::GetPrimaryKeys& command) {
  const fs::TableRef& named = command.table_ref;
  const auto wanted = [&](const std::string& database, const std::string& name) {
    return IsOurs(named.catalog) && EqualsIgnoreCase(named.db_schema.value_or(database), database) &&
           EqualsIgnoreCase(named.table, name);
  };
  return Caught([&] {
    std::vector<Row> rows;
    for (const TableInfo& table : service_.Tables(CallOf(context), wanted, false)) {
      for (int32_t place = 0; const std::string& column : table.key)
        rows.push_back({FlightService::kCatalog, table.database, table.name, column, ++place, table.name + "_pkey"});
    }
    return Listed(SqlSchema::GetPrimaryKeysSchema(), rows);
  });
}

// There are no foreign keys.

Info MetadataServer::GetFlightInfoExportedKeys(const Context&, const fs::GetExportedKeys&,
                                               const Descriptor& descriptor) {
  return InfoOf(SqlSchema::GetExportedKeysSchema(), descriptor);
}

Stream MetadataServer::DoGetExportedKeys(const Context&, const fs::GetExportedKeys&) {
  return Listed(SqlSchema::GetExportedKeysSchema(), {});
}

Info MetadataServer::GetFlightInfoImportedKeys(const Context&, const fs::GetImportedKeys&,
                                               const Descriptor& descriptor) {
  return InfoOf(SqlSchema::GetImportedKeysSchema(), descriptor);
}

Stream MetadataServer::DoGetImportedKeys(const Context&, const fs::GetImportedKeys&) {
  return Listed(SqlSchema::GetImportedKeysSchema(), {});
}

Info MetadataServer::GetFlightInfoCrossReference(const Context&, const fs::GetCrossReference&,
                                                 const Descriptor& descriptor) {
  return InfoOf(SqlSchema::GetCrossReferenceSchema(), descriptor);
}

Stream MetadataServer::DoGetCrossReference(const Context&, const fs::GetCrossReference&) {
  return Listed(SqlSchema::GetCrossReferenceSchema(), {});
}

}  // namespace moulin::server::flight
