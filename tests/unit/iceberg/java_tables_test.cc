#include <filesystem>

#include "common/format.h"
#include "examples.h"
#include "support/shared_data.h"

namespace moulin::iceberg {
namespace {

using ::testing::UnorderedElementsAre;

std::filesystem::path Locate(const std::string& path) { return testing::SharedData("iceberg-java-tables") / path; }
std::string Read(const std::string& path) { return testing::ReadWholeFile(Locate(path)); }

/// "content sequence-number partition" for each file of the current snapshot.
std::vector<std::string> CurrentFiles(const std::string& path) {
  const TableMetadata table = DecodeMetadata(path, Read("data/persistent/" + path));
  const std::string& list = table.CurrentSnapshot()->manifest_list;
  std::vector<std::string> files;
  for (const ManifestFile& manifest : DecodeManifestList(list, Read(list))) {
    for (const ManifestEntry& entry : DecodeManifest(manifest, Read(manifest.path))) {
      EXPECT_TRUE(std::filesystem::exists(Locate(entry.file.path))) << entry.file.path;
      const std::string partition =
          PartitionPath(table.SpecById(entry.file.spec_id), table.CurrentSchema(), entry.file.partition);
      EXPECT_THAT(entry.file.path, ::testing::HasSubstr(partition));
      files.push_back(Formatted("{} {} {}", entry.file.content == FileContent::kData ? "data" : "deletes",
                                entry.sequence_number, partition));
    }
  }
  return files;
}

void ExpectRewriteMatchesJava(const TableMetadata& table, const ManifestFile& manifest) {
  const std::vector<ManifestEntry> entries = DecodeManifest(manifest, Read(manifest.path));
  const PartitionSpec& spec = table.SpecById(manifest.spec_id);
  EncodedManifest ours =
      EncodeManifest(manifest.path, table.SchemaForSpec(spec), spec, manifest.content,
                     {.id = manifest.added_snapshot_id, .sequence_number = manifest.sequence_number}, entries);
  EXPECT_EQ(DecodeManifest(ours.description, ours.bytes), entries) << manifest.path;
  ours.description.length = manifest.length;
  EXPECT_EQ(ours.description, manifest) << manifest.path;
}

TEST(JavaTables, FilesKeepThePartitionsOfTheirOwnSpec) {
  SKIP_WITHOUT_SHARED_DATA();
  EXPECT_THAT(CurrentFiles("hive_partitioned_table/metadata/v4.metadata.json"),
              UnorderedElementsAre(
                  "data 1 event_date=2024-01-01", "data 1 event_date=2024-01-02",
                  "data 2 event_date=2024-01-03/event_type=view", "data 2 event_date=2024-01-03/event_type=click",
                  "data 2 event_date=2024-01-04/event_type=view", "data 2 event_date=2024-01-04/event_type=purchase"));
}

TEST(JavaTables, DataAndDeletesInheritTheirSequenceNumbers) {
  SKIP_WITHOUT_SHARED_DATA();
  EXPECT_THAT(
      CurrentFiles("equality_deletes/warehouse/mydb/mytable_partitioned/metadata/v6.metadata.json"),
      UnorderedElementsAre("data 1 name=a", "data 1 name=b", "data 1 name=c", "data 1 name=d", "deletes 2 name=b",
                           "deletes 3 name=c", "data 4 name=e", "data 4 name=f", "deletes 5 name=f"));
}

TEST(JavaTables, MetricsAndEqualityIdsAreRead) {
  SKIP_WITHOUT_SHARED_DATA();
  const std::string path =
      "data/persistent/equality_deletes/warehouse/mydb/mytable/metadata/c4028cec-4266-45e9-bf74-77cbf1b55328-m0.avro";
  const DataFile file = DecodeManifest({.content = ManifestContent::kDeletes}, Read(path)).at(0).file;
  EXPECT_EQ(file.equality_ids, (std::vector{FieldId(1), FieldId(2)}));
  EXPECT_EQ(file.metrics.at(FieldId(1)).lower_bound, ToBytes(Of(TypeId::kInt), Long(3)));
}

TEST(JavaTables, EveryManifestRewritesToTheSameEntriesCountsAndSummaries) {
  SKIP_WITHOUT_SHARED_DATA();
  int manifests = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(Locate("data"))) {
    if (!file.path().string().ends_with(".metadata.json")) continue;
    const TableMetadata table = DecodeMetadata(file.path(), Read(file.path()));
    EXPECT_EQ(EncodeMetadata(DecodeMetadata("ours", EncodeMetadata(table))), EncodeMetadata(table));
    for (const SnapshotPtr& snapshot : table.snapshots) {
      if (!std::filesystem::exists(Locate(snapshot->manifest_list))) continue;  // One is missing upstream.
      for (const ManifestFile& manifest : DecodeManifestList("list", Read(snapshot->manifest_list))) {
        ExpectRewriteMatchesJava(table, manifest);
        ++manifests;
      }
    }
  }
  EXPECT_GT(manifests, 50);
}

}  // namespace
}  // namespace moulin::iceberg
