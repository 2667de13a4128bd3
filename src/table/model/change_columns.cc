#include "table/model/change_columns.h"

#include <algorithm>

#include "common/text/text.h"

namespace moulin::table {
namespace {

const columnar::Fields& MetadataFields() {
  using iceberg::TypeId;
  static const columnar::Fields kFields = {
      {FieldId(kFirstMetadataId), "_change_action", {TypeId::kString}},
      {FieldId(kFirstMetadataId + 1), "_transaction_id", {TypeId::kLong}},
      {FieldId(kFirstMetadataId + 2), "_file_offset", {TypeId::kLong}},
      {FieldId(kFirstMetadataId + 3), "_merge_hint", {TypeId::kString}},
      {FieldId(kFirstMetadataId + 4), "_commit_time", {TypeId::kTimestampTz}},
      {FieldId(kFirstMetadataId + 5), "_partition_unit", {TypeId::kString}},
      {FieldId(kFirstMetadataId + 6), "_tombstone_expiry", {TypeId::kTimestampTz}},
  };
  return kFields;
}

}  // namespace

const iceberg::Field& ActionField() { return MetadataFields()[0]; }
const iceberg::Field& TransactionField() { return MetadataFields()[1]; }
const iceberg::Field& OffsetField() { return MetadataFields()[2]; }
const iceberg::Field& HintField() { return MetadataFields()[3]; }
const iceberg::Field& CommitTimeField() { return MetadataFields()[4]; }
const iceberg::Field& UnitField() { return MetadataFields()[5]; }
const iceberg::Field& ExpiryField() { return MetadataFields()[6]; }

bool IsReservedColumn(std::string_view name) {
  return std::ranges::any_of(MetadataFields(), [&](const auto& field) { return EqualsIgnoreCase(field.name, name); });
}

columnar::Fields WithChangeColumns(columnar::Fields columns) {
  columns.insert(columns.end(), {ActionField(), TransactionField(), OffsetField()});
  return columns;
}

columnar::Fields WithStagingColumns(columnar::Fields columns) {
  columns.insert(columns.end(), {ActionField(), HintField()});
  return columns;
}

}  // namespace moulin::table
