#include "iceberg/puffin/statistics.h"

#include <algorithm>

#include "common/error.h"
#include "common/text/text.h"
#include "iceberg/json/json_reader.h"
#include "iceberg/limits.h"

namespace moulin::iceberg {
namespace {

constexpr const char* kSnapshot = "snapshot-id";
constexpr const char* kPath = "statistics-path";
constexpr const char* kSize = "file-size-in-bytes";
constexpr const char* kBlobs = "blob-metadata";

std::string KeyOf(StatisticsKind kind) {
  return kind == StatisticsKind::kTable ? "statistics" : "partition-statistics";
}

}  // namespace

StatisticsFile StatisticsFile::OfTable(SnapshotId snapshot, std::string path, const std::vector<Blob>& blobs,
                                       const EncodedPuffin& file) {
  JsonWriter out;
  out.BeginArray();
  for (const Blob& blob : blobs) {
    WriteBlobMetadata(blob.metadata, out.BeginObject());
    out.EndObject();
  }
  return {snapshot,
          std::move(path),
          {{kSize, std::to_string(file.bytes.size())},
           {"file-footer-size-in-bytes", std::to_string(file.footer_size)},
           {kBlobs, out.EndArray().Finish()}}};
}

StatisticsFile StatisticsFile::OfPartitions(SnapshotId snapshot, std::string path, int64_t size) {
  return {snapshot, std::move(path), {{kSize, std::to_string(size)}}};
}

int64_t StatisticsFile::Size() const {
  const auto size = other_keys.find(kSize);
  return size == other_keys.end() ? 0 : std::clamp<int64_t>(ParseInteger(size->second).value_or(0), 0, kMaxInFile);
}

std::map<FieldId, int64_t> StatisticsFile::DistinctCounts() const {
  std::map<FieldId, int64_t> counts;
  const auto blobs = other_keys.find(kBlobs);
  if (blobs == other_keys.end()) return counts;
  try {
    for (const JsonValue& blob : JsonValue::Parse(blobs->second).Items()) {
      const std::vector<JsonValue> fields = blob.FindItems("fields");
      const auto properties = blob.Find("properties");
      if (blob.FindString("type") != kThetaBlob || fields.size() != 1 || !properties) continue;
      const int64_t count = ParseInteger(properties->FindString("ndv").value_or("")).value_or(-1);
      if (count >= 0) counts[FieldId(fields[0].Int())] = count;
    }
  } catch (const CorruptError&) {
    // Statistics are only advice, and a table is read without them.
  }
  return counts;
}

std::vector<StatisticsFile> StatisticsOf(const TableMetadata& table, StatisticsKind kind) {
  std::vector<StatisticsFile> files;
  const auto listed = table.other_keys.find(KeyOf(kind));
  if (listed == table.other_keys.end() || listed->second == "null") return files;
  for (const JsonValue& entry : JsonValue::Parse(listed->second).Items()) {
    StatisticsFile& file = files.emplace_back(SnapshotId(entry.Get(kSnapshot).Long()), entry.Get(kPath).String());
    for (const JsonValue& member : entry.Members()) {
      if (member.Key() != kSnapshot && member.Key() != kPath) file.other_keys.emplace(member.Key(), member.Text());
    }
  }
  return files;
}

void SetStatistics(TableMetadata& table, StatisticsKind kind, const std::vector<StatisticsFile>& files) {
  JsonWriter out;
  out.BeginArray();
  for (const StatisticsFile& file : files) {
    out.BeginObject().Key(kSnapshot).Number(file.snapshot_id.value).Key(kPath).String(file.path);
    for (const auto& [key, json] : file.other_keys) out.Key(key).Raw(json);
    out.EndObject();
  }
  table.other_keys[KeyOf(kind)] = out.EndArray().Finish();
}

std::vector<std::string> StatisticsPaths(const TableMetadata& table) {
  std::vector<std::string> paths;
  for (const StatisticsKind kind : {StatisticsKind::kTable, StatisticsKind::kPartition}) {
    for (StatisticsFile& file : StatisticsOf(table, kind)) paths.push_back(std::move(file.path));
  }
  return paths;
}

}  // namespace moulin::iceberg
