#include "source/mirror/model/state.h"

#include "catalog/json_encoding.h"

namespace moulin::iceberg {

NLOHMANN_JSON_SERIALIZE_ENUM(TypeId, {{TypeId::kString, "string"},
                                      {TypeId::kBoolean, "boolean"},
                                      {TypeId::kInt, "int"},
                                      {TypeId::kLong, "long"},
                                      {TypeId::kFloat, "float"},
                                      {TypeId::kDouble, "double"},
                                      {TypeId::kDecimal, "decimal"},
                                      {TypeId::kDate, "date"},
                                      {TypeId::kTime, "time"},
                                      {TypeId::kTimestamp, "timestamp"},
                                      {TypeId::kTimestampTz, "timestamptz"},
                                      {TypeId::kUuid, "uuid"},
                                      {TypeId::kBinary, "binary"}})

}  // namespace moulin::iceberg

namespace moulin::mirror {

NLOHMANN_JSON_SERIALIZE_ENUM(TablePhase, {{TablePhase::kWaiting, "WAITING"},
                                          {TablePhase::kCopying, "COPYING"},
                                          {TablePhase::kCatchingUp, "CATCHING_UP"},
                                          {TablePhase::kStreaming, "STREAMING"},
                                          {TablePhase::kLeftOut, "LEFT_OUT"},
                                          {TablePhase::kDropped, "DROPPED"},
                                          {TablePhase::kExcluded, "EXCLUDED"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(LakeType, id, precision, scale, is_list, is_json)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ColumnShape, id, name, type, declared, stamp, keeps_text, is_excluded)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(TableShape, id, schema, name, columns, key, storage, parts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Obstacle, reason, remedy)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(TableCopy, shadow, cursor, from, until, rows)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(MirroredTable, shape, surveyed_at, phase, table, shown, copy, name,
                                                estimated_rows, obstacle, note, suspected_of, since, times_copied,
                                                failed_copies)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(MirrorProgress, position, as_of, version)

namespace {

connector::Checkpoint ProgressOf(ObjectId pipe) { return {pipe, "mirror/progress"}; }
connector::Checkpoint TablesOf(ObjectId pipe) { return {pipe, "mirror/tables"}; }

template <typename T>
T Decoded(const std::string& text) {
  return text.empty() ? T() : catalog::FromJson<T>(text, "a mirror");
}

}  // namespace

std::string NameOf(TablePhase phase) { return nlohmann::json(phase).get<std::string>(); }

void MirroredTable::Enter(TablePhase next, Obstacle why, Millis now) {
  if (phase == TablePhase::kStreaming) shown = shape;
  if (phase != next) since = now;
  phase = next;
  obstacle = std::move(why);
  copy = {};
}

MirrorProgress MirrorProgress::Read(catalog::Reader& reader, ObjectId pipe) {
  return Decoded<MirrorProgress>(ProgressOf(pipe).Read(reader));
}

MirrorState MirrorState::Read(catalog::Reader& reader, ObjectId pipe) {
  return {MirrorProgress::Read(reader, pipe), Decoded<std::vector<MirroredTable>>(TablesOf(pipe).Read(reader))};
}

std::vector<connector::CheckpointMove> MovesOf(catalog::Reader& snapshot, ObjectId pipe, const MirrorProgress& progress,
                                               const std::vector<MirroredTable>* tables) {
  const std::string stored = ProgressOf(pipe).Read(snapshot);
  std::vector<connector::CheckpointMove> moves = {{ProgressOf(pipe), stored, catalog::ToJson(progress)}};
  if (tables != nullptr) moves.push_back({TablesOf(pipe), TablesOf(pipe).Read(snapshot), catalog::ToJson(*tables)});
  return moves;
}

}  // namespace moulin::mirror
