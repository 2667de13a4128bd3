#include "table/compaction/bucket_growth.h"

#include "common/format.h"
#include "table/commit/pending_commit.h"

namespace moulin::table {
namespace {

std::string MaxBucketSize(const Table& table) {
  return PropertyOr(table.definition.properties, kMaxBucketSizeProperty, "2GB");
}

/// The count at which the buckets of the largest partition are within the limit on average. One large bucket proves
/// nothing, as it may hold one value of the bucket key.
int BucketsNeeded(const Lake& lake, const Table& table) {
  int buckets = table.settings.base_buckets;
  if (!table.definition.bucket_key || table.definition.properties.contains(kBaseBucketsProperty)) return buckets;
  const int64_t limit = ParseSize(kMaxBucketSizeProperty, MaxBucketSize(table));
  const iceberg::SnapshotPtr base = table.Base().CurrentSnapshot();
  if (SummaryNumber(base, "total-files-size") / buckets <= limit) return buckets;
  std::map<int, std::map<iceberg::PartitionValues, int64_t, iceberg::PartitionLess>> bytes;
  for (const FilePtr& file : LiveFiles(lake, ManifestListOf(base))) {
    const int64_t size = bytes[file->spec_id][{file->partition.begin(), file->partition.end() - 1}] += file->size;
    while (size / buckets > limit && buckets < kMostBuckets) buckets *= 2;
  }
  return buckets;
}

}  // namespace

std::string MoreBucketsDue(const Lake& lake, const Table& table) {
  if (BucketsNeeded(lake, table) == table.settings.base_buckets) return "";
  return Formatted("its {} buckets have passed {} each", table.settings.base_buckets, MaxBucketSize(table));
}

void GrowBuckets(const Lake& lake, ObjectId table) {
  NewFiles files(lake);
  ChangeTable(lake, files, table, [&](PendingCommit& commit, catalog::Reader& /*now*/) {
    const int buckets = BucketsNeeded(lake, commit.Current());
    if (buckets == commit.Current().settings.base_buckets) return;
    commit.Edit(Store::kBase).properties[std::string(kGrownBucketsProperty)] = std::to_string(buckets);
    commit.Redefine(Definition(commit.Current().definition));
  });
}

}  // namespace moulin::table
