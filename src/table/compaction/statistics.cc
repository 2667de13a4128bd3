#include "table/compaction/statistics.h"

#include <mutex>
#include <ranges>

#include "columnar/literals.h"
#include "common/format.h"
#include "common/text/text.h"
#include "iceberg/puffin/theta_sketch.h"
#include "storage/checksums.h"
#include "table/compaction/partition_statistics.h"
#include "table/resolve/scan_plan.h"

namespace moulin::table {
namespace {

using iceberg::StatisticsFile;
using iceberg::StatisticsKind;
using iceberg::TableMetadata;

/// Any plan is quick on fewer rows than this.
constexpr int64_t kRowsWorthAnalysis = 10'000;
/// Partition statistics are true of one snapshot only, and each file of them takes a commit.
constexpr Millis kPartitionsLag = 10 * kMinute;

std::optional<StatisticsFile> CurrentStatistics(const TableMetadata& base) {
  for (StatisticsFile& file : StatisticsOf(base, StatisticsKind::kTable)) {
    if (file.snapshot_id == base.current_snapshot_id) return std::move(file);
  }
  return std::nullopt;
}

columnar::Fields SketchedColumns(const Table& table) {
  columnar::Fields columns = table.definition.columns;
  std::erase_if(columns, [](const iceberg::Field& column) { return column.type.IsNested(); });
  return columns;
}

std::string SketchesDue(const Table& table) {
  const TableMetadata& base = table.Base();
  const int64_t rows = RowsIn(base);
  if (rows < kRowsWorthAnalysis) return "";
  const auto file = CurrentStatistics(base);
  if (!file) return "it has no current statistics";
  if (!IsOurs(base, *file)) return "";
  if (DriftOf(base) > rows / 5) return Counted(DriftOf(base), "row") + " changed since its statistics were made";
  const auto counts = file->DistinctCounts();
  for (const iceberg::Field& column : SketchedColumns(table)) {
    if (!counts.contains(column.id)) return Formatted("column {} has no statistics", column.name);
  }
  return "";
}

std::vector<iceberg::Blob> Sketch(const Lake& lake, const TablePtr& table) {
  const columnar::Fields columns = SketchedColumns(*table);
  std::vector<iceberg::ThetaSketch> sketches(columns.size());
  std::mutex mutex;
  const columnar::RowPieces pieces = columns.empty() ? columnar::RowPieces() : RowsOf(lake, BaseView(table), columns);
  ParallelFor(lake.Engine().Threads(), pieces.count, [&](size_t piece) {
    std::vector<iceberg::ThetaSketch> own(columns.size());
    pieces.read(piece, [&](duckdb::DataChunk& batch) {
      for (size_t i = 0; i < columns.size(); ++i) {
        const iceberg::Type& type = columns[i].type;
        columnar::ForEachLiteral(type, batch.data[i], batch.size(), [&](size_t /*row*/, const iceberg::Literal& value) {
          own[i].Add(ToBytes(type, value));
        });
      }
    });
    const std::scoped_lock lock(mutex);
    for (size_t i = 0; i < columns.size(); ++i) sketches[i].Merge(own[i]);
  });
  const iceberg::SnapshotPtr snapshot = table->Base().CurrentSnapshot();
  std::vector<iceberg::Blob> blobs;
  blobs.reserve(columns.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    const Properties properties = {{"ndv", std::to_string(sketches[i].Estimate())}};
    blobs.push_back({{iceberg::kThetaBlob, {columns[i].id}, snapshot->id, snapshot->sequence_number, properties},
                     sketches[i].Encode()});
  }
  return blobs;
}

/// Lists `file` in the place of our earlier one, and of any other for its snapshot.
void Put(PendingCommit& commit, StatisticsKind kind, const StatisticsFile& file) {
  std::vector<StatisticsFile> files = {file};
  for (StatisticsFile& other : StatisticsOf(commit.Current().Base(), kind)) {
    if (IsOurs(commit.Current().Base(), other)) {
      commit.Discard(other.path);
    } else if (other.snapshot_id != file.snapshot_id) {
      files.push_back(std::move(other));
    }
  }
  SetStatistics(commit.Edit(Store::kBase), kind, files);
}

}  // namespace

Analysis Analyze(const Lake& lake, ObjectId table, bool always) {
  const auto snapshot = lake.Catalog().Snapshot();
  const TablePtr read = lake.Load(*snapshot, table);
  const TableMetadata& base = read->Base();
  if (!base.current_snapshot_id) return {};
  NewFiles files(lake);
  Analysis analysis;
  std::map<StatisticsKind, StatisticsFile> made;
  if (always || !SketchesDue(*read).empty()) {
    const std::vector<iceberg::Blob> blobs = Sketch(lake, read);
    const iceberg::EncodedPuffin puffin = EncodePuffin(blobs);
    const std::string url = OwnStatisticsPrefix(base) + storage::ChecksumUuid(puffin.bytes) + ".stats";
    files.Write(url, puffin.bytes);
    made[StatisticsKind::kTable] = StatisticsFile::OfTable(*base.current_snapshot_id, url, blobs, puffin);
  }
  if (HasPartitions(*read)) {
    const std::string url = files.Add(OwnStatisticsPrefix(base) + storage::BlockChecksumsUuid() + ".parquet");
    made[StatisticsKind::kPartition] = WritePartitionStatistics(lake, *read, url);
  }
  for (const auto& [kind, file] : made) analysis = {analysis.files + 1, analysis.bytes + file.Size()};
  ChangeTable(lake, files, table, [&](PendingCommit& commit, catalog::Reader& /*newest*/) {
    for (const auto& [kind, file] : made) Put(commit, kind, file);
    if (made.contains(StatisticsKind::kTable)) commit.Edit(Store::kBase).properties.erase(std::string(kDriftProperty));
  });
  return analysis;
}

std::string AnalysisDue(const Table& table) {
  if (std::string reason = SketchesDue(table); !reason.empty()) return reason;
  const TableMetadata& base = table.Base();
  if (RowsIn(base) < kRowsWorthAnalysis || !HasPartitions(table)) return "";
  for (const StatisticsFile& file : StatisticsOf(base, StatisticsKind::kPartition)) {
    const iceberg::SnapshotPtr of = base.SnapshotById(file.snapshot_id);
    if (of && of->timestamp + kPartitionsLag >= base.CurrentSnapshot()->timestamp) return "";
  }
  return "it has no recent partition statistics";
}

std::map<FieldId, int64_t> DistinctCounts(const Table& table) {
  const auto file = CurrentStatistics(table.Base());
  return file ? file->DistinctCounts() : std::map<FieldId, int64_t>();
}

}  // namespace moulin::table
