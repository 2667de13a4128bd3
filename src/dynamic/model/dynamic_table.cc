#include "dynamic/model/dynamic_table.h"

#include "catalog/json_encoding.h"
#include "common/text/text.h"

namespace moulin::table {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RowsVersion, txn, snapshot)
}

namespace moulin::dynamic {

using catalog::ObjectKind;

NLOHMANN_JSON_SERIALIZE_ENUM(RefreshMode, {{RefreshMode::kAuto, "AUTO"},
                                           {RefreshMode::kIncremental, "INCREMENTAL"},
                                           {RefreshMode::kFull, "FULL"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Schedule, {{Schedule::kOnChange, "on-change"},
                                        {Schedule::kTargetLag, "target-lag"},
                                        {Schedule::kInterval, "interval"},
                                        {Schedule::kDownstream, "downstream"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Declaration, query, columns, mode, schedule, period, cluster,
                                                is_suspended, creator, search_path, time_zone, settings, confined,
                                                roots)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(SourceMark, id, name, schema_id, version, columns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ViewMark, id, version)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RefreshProgress, table, sources, views, free_names, data_time, duration,
                                                fingerprint, hidden_tables, whole_reason, is_unstable, is_erased,
                                                lacks_rows, former_sources, former_txn, error, failing_since)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(DynamicTable, declared, progress)

std::string NameOf(RefreshMode mode) { return nlohmann::json(mode).get<std::string>(); }

DynamicTable DynamicTable::From(catalog::ObjectRecord record) {
  auto table = catalog::FromJson<DynamicTable>(record.definition, "dynamic table " + record.name.ToString());
  table.declared.role = record.role;
  table.record = std::move(record);
  return table;
}

catalog::ObjectRecord DynamicTable::Encoded() const {
  catalog::ObjectRecord encoded = record;
  encoded.definition = catalog::ToJson(*this);
  return encoded;
}

std::string DynamicTable::ScheduleClause() const {
  switch (declared.schedule) {
    case Schedule::kTargetLag:
      return "TARGET_LAG = " + QuoteString(PeriodText(declared.period));
    case Schedule::kInterval:
      return "REFRESH INTERVAL " + Upper(PeriodText(declared.period));
    case Schedule::kDownstream:
      return "TARGET_LAG = DOWNSTREAM";
    default:
      return "";
  }
}

DynamicTable GetDynamicTable(table::Transaction& transaction, const catalog::Name& name) {
  const table::Objects& objects = transaction.GetObjects();
  if (!objects.Find(ObjectKind::kDynamicTable, name) && transaction.FindTable(name)) {
    throw InputError("{} is a table, not a dynamic table", name.ToString());
  }
  return DynamicTable::From(objects.Get(ObjectKind::kDynamicTable, name));
}

std::vector<DynamicTable> AllDynamicTables(catalog::Reader& snapshot) {
  std::vector<DynamicTable> tables;
  std::ranges::transform(snapshot.Objects(ObjectKind::kDynamicTable), std::back_inserter(tables), DynamicTable::From);
  return tables;
}

std::optional<DynamicTable> DynamicTableOf(catalog::Reader& snapshot, const table::Table& table) {
  const ObjectId owner = table.definition.owner;
  const auto record = owner == ObjectId() ? std::nullopt : snapshot.FindObject(owner);
  if (!record || record->kind != ObjectKind::kDynamicTable) return std::nullopt;
  return DynamicTable::From(*record);
}

std::string PeriodText(Millis period) {
  for (const auto& [unit, name] :
       {std::pair(kDay, "day"), std::pair(kHour, "hour"), std::pair(kMinute, "minute"), std::pair(kSecond, "second")}) {
    if (period % unit == 0) return Counted(period / unit, name);
  }
  return Formatted("{} ms", period);
}

}  // namespace moulin::dynamic
