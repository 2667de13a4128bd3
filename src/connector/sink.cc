#include "connector/sink.h"

#include "table/model/change_columns.h"

namespace moulin::connector {
namespace {

std::map<std::string, SinkType>& RegisteredSinks() {
  static std::map<std::string, SinkType> types;
  return types;
}

}  // namespace

bool RegisterSink(const SinkType& type) {
  RegisteredSinks().emplace(type.name, type);
  return true;
}

const SinkType& SinkOf(const PipeState& state) {
  const auto found = RegisteredSinks().find(state.sink_type);
  if (found == RegisteredSinks().end())
    throw InputError("this Moulin has no sink of type '{}'; use a newer one", state.sink_type);
  return found->second;
}

columnar::Fields ExportedColumns(const table::Table& table) {
  columnar::Fields columns = table::WithChangeColumns(table.definition.columns);
  // An old row may be NULL in a column that has since become NOT NULL.
  for (iceberg::Field& column : columns) column.required = false;
  return columns;
}

}  // namespace moulin::connector
