#include "server/rest/new_table.h"

#include "common/error.h"
#include "iceberg/json/metadata_json.h"
#include "iceberg/json/schema_json.h"
#include "storage/url.h"

namespace moulin::server::rest {
namespace {

/// A struct's own fields come before those inside them, as in Java.
void Renumber(std::vector<iceberg::Field>& fields, std::map<FieldId, FieldId>& new_ids) {
  for (iceberg::Field& field : fields) {
    field.id = new_ids.emplace(field.id, static_cast<int32_t>(new_ids.size()) + 1).first->second;
  }
  for (iceberg::Field& field : fields) Renumber(field.type.fields, new_ids);
}

}  // namespace

iceberg::TableMetadata RequestedTable(const iceberg::JsonValue& request, const std::string& database_folder) {
  if (const auto wish = request.FindString("location"); wish && !storage::IsInFolder(*wish, database_folder + "/")) {
    throw InputError("Moulin chooses where a table is kept; leave out the location");
  }
  iceberg::TableMetadata table{.specs = {{}}, .properties = ReadProperties(request.Find("properties"))};
  iceberg::Schema schema = ReadSchema(request.Get("schema"));
  std::map<FieldId, FieldId> new_ids;
  Renumber(schema.fields, new_ids);
  const auto follow = [&](FieldId& id) {
    if (!new_ids.contains(id)) throw InputError("the schema has no field {}", id.value);
    id = new_ids.at(id);
  };
  for (FieldId& id : schema.identifier_field_ids) follow(id);
  table.SetCurrentSchema(std::move(schema));

  if (const auto spec = request.Find("partition-spec"))
    table.specs[0].fields = ReadPartitionFields(spec->Get("fields"));
  for (iceberg::PartitionField& field : table.specs[0].fields) follow(field.source_id);
  if (const auto given = request.Find("write-order")) {
    iceberg::SortOrder order = ReadSortOrder(*given);
    for (iceberg::SortField& field : order.fields) follow(field.source_id);
    table.default_sort_order_id = order.id = order.fields.empty() ? 0 : 1;
    table.sort_orders = {order};
  }
  return table;
}

}  // namespace moulin::server::rest
