#include "iceberg/metadata.h"
#include "iceberg/json/metadata_json.h"

#include "common/compression.h"
#include "common/format.h"
#include "examples.h"
#include "iceberg/bytes.h"
#include "iceberg/json/table_update.h"
#include "iceberg/puffin/statistics.h"
#include "support/shared_data.h"

namespace moulin::iceberg {
namespace {

constexpr Transform kBucket4{.kind = TransformKind::kBucket, .parameter = 4};
constexpr Transform kBucket8{.kind = TransformKind::kBucket, .parameter = 8};

/// Snapshot i has sequence number i and timestamp 1000 * i.
TableMetadata Table(int64_t snapshots = 0) {
  TableMetadata table{.uuid = "9c12d441-03fe-4693-9a96-a0705ddf69c1", .location = "/t"};
  table.SetCurrentSchema({.fields = {Column(1, "id", Of(TypeId::kLong)), Column(2, "ID_trunc", Of(TypeId::kString))}});
  table.SetDefaultSpec({{.source_id = FieldId(1), .name = "id_bucket", .transform = kBucket4}});
  for (int64_t i = 1; i <= snapshots; ++i) {
    table.AddSnapshot({.id = SnapshotId(i),
                       .parent_id = table.current_snapshot_id,
                       .sequence_number = i,
                       .timestamp = 1000 * i,
                       .manifest_list = Formatted("/t/{}.avro", i),
                       .summary = {{"operation", "append"}},
                       .schema_id = 0});
  }
  return table;
}

TableMetadata Decode(const std::string& json) { return DecodeMetadata("/t/v1.json", json); }

std::string Replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

TableMetadata SpecExample(const std::string& name) {
  return Decode(testing::ReadWholeFile(testing::SharedData("iceberg-spec/" + name + ".json")));
}

TEST(Metadata, EveryPartSurvivesJson) {
  TableMetadata table = Table(2);
  table.properties = {{"a\"b", "tab\t, \\ and 😀"}, {"empty", ""}};
  table.refs["v1"] = {.snapshot_id = SnapshotId(1), .is_tag = true, .max_ref_age = 5};
  table.refs["b"] = {.snapshot_id = SnapshotId(1), .min_snapshots_to_keep = 3, .max_snapshot_age = 4};
  table.sort_orders.push_back({.id = 1, .fields = {{FieldId(1), kBucket4, true, false}}});
  table.default_sort_order_id = 1;
  table.metadata_log = {{.timestamp = 5, .path = "/t/v0.json"}};
  table.other_keys = {{"statistics", R"([{"a":9223372036854775807}])"}};

  const TableMetadata read = Decode(EncodeMetadata(table));
  EXPECT_EQ(EncodeMetadata(read), EncodeMetadata(table));
  EXPECT_EQ(read.schemas, table.schemas);
  EXPECT_EQ(read.specs, table.specs);
  EXPECT_EQ(read.sort_orders, table.sort_orders);
  EXPECT_EQ(read.properties, table.properties);
  EXPECT_EQ(read.refs, table.refs);
  EXPECT_EQ(read.snapshot_log, table.snapshot_log);
  EXPECT_EQ(read.metadata_log, table.metadata_log);
  EXPECT_EQ(read.other_keys, table.other_keys);
  EXPECT_EQ(*read.CurrentSnapshot(), *table.CurrentSnapshot());
}

TEST(Metadata, TextFromAnotherVersionChangesNoByte) {
  TableMetadata table = Table(5);
  const EncodedSnapshots five = EncodeSnapshots(table, nullptr);
  table.RemoveSnapshots({SnapshotId(1), SnapshotId(3)});
  table.AddSnapshot({.id = SnapshotId(6), .parent_id = SnapshotId(5), .sequence_number = 6, .timestamp = 9000});
  const EncodedSnapshots four = EncodeSnapshots(table, &five);
  EXPECT_EQ(EncodeMetadata(table, four), EncodeMetadata(table));

  // A commit that failed leaves the text of a snapshot whose id another may then have.
  table.snapshots.back() = std::make_shared<const Snapshot>(Snapshot{.id = SnapshotId(6), .timestamp = 9001});
  EXPECT_EQ(EncodeMetadata(table, EncodeSnapshots(table, &four)), EncodeMetadata(table));
  EXPECT_EQ(EncodeMetadata(Table(), EncodeSnapshots(Table(), &four)), EncodeMetadata(Table()));
}

TEST(Metadata, ANewTableHasNoCurrentSnapshot) { EXPECT_EQ(Decode(EncodeMetadata(Table())).CurrentSnapshot(), nullptr); }

TEST(Metadata, TextThatIsNotUtf8IsRefusedBeforeItMakesTheTableUnreadable) {
  for (const char* text : {"\xFF", "a\xC3", "\xC0\x80", "\xED\xA0\x80"}) {
    TableMetadata table = Table();
    table.properties["comment"] = text;
    EXPECT_THROW(EncodeMetadata(table), InputError);
  }
}

TEST(Metadata, AGzippedFileIsRead) {
  const std::string json = EncodeMetadata(Table(1));
  const std::string header("\x1F\x8B\x08\0\0\0\0\0\0\xFF", 10);
  const std::string trailer = ToLittleEndian(Crc32(json)) + ToLittleEndian(static_cast<uint32_t>(json.size()));
  EXPECT_EQ(EncodeMetadata(Decode(header + Deflate(json) + trailer)), json);
}

TEST(Metadata, AFileCutAnywhereIsCorrupt) {
  const std::string json = EncodeMetadata(Table(1));
  for (size_t size = 0; size < json.size(); ++size)
    ASSERT_THAT([&] { Decode(json.substr(0, size)); }, IsCorrupt("/t/v1.json"));
}

TEST(Metadata, WrongTypesAndDanglingIdsAreCorrupt) {
  const std::string json = EncodeMetadata(Table(2));
  const std::vector<std::pair<std::string, std::string>> edits = {
      {R"("format-version":2)", R"("format-version":3)"},
      {R"("location":"/t")", R"("location":7)"},
      {R"("last-sequence-number":2,)", ""},
      {R"("last-column-id":2)", R"("last-column-id":4294967298)"},
      {R"("last-updated-ms":2000)", R"("last-updated-ms":1e999)"},
      {R"("current-schema-id":0)", R"("current-schema-id":5)"},
      {R"("default-spec-id":0)", R"("default-spec-id":5)"},
      {R"("default-sort-order-id":0)", R"("default-sort-order-id":5)"},
      {R"("source-id":1)", R"("source-id":9)"},
      {"bucket[4]", "hour"},
      {R"("current-snapshot-id":2)", R"("current-snapshot-id":1)"},
      {R"("sequence-number":2,"snapshot-id":2)", R"("sequence-number":2,"snapshot-id":3)"},
      {"{", R"({"deep":)" + std::string(100'000, '[') + std::string(100'000, ']') + ","}};
  for (const auto& edit : edits)
    EXPECT_THAT([&] { Decode(Replaced(json, edit.first, edit.second)); }, IsCorrupt("/t/v1.json")) << edit.first;
}

TEST(Metadata, LoopsRepeatedIdsAndNumbersThatWouldOverflowAreCorrupt) {
  TableMetadata table = Table(3);
  table.SetDefaultSpec({{.source_id = FieldId(1), .transform = kBucket8}});
  const std::string json = EncodeMetadata(table);
  const std::vector<std::array<std::string, 3>> edits = {
      {R"("parent-snapshot-id":1)", R"("parent-snapshot-id":3)", "its own ancestor"},
      {R"("sequence-number":1,"snapshot-id":1)", R"("sequence-number":1,"snapshot-id":3)", "listed twice"},
      {R"("spec-id":0)", R"("spec-id":1)", "used twice"},
      {R"("name":"ID_trunc")", R"("name":"id")", "the field 'id' twice"},
      {R"("type":"string")", R"x("type":"decimal(9, 258)")x", "not a type"},
      {R"("id":2)", R"("id":2147483646)", "must be from"},
      {R"("spec-id":0)", R"("spec-id":2147483647)", "must be from"},
      {R"("field-id":1000)", R"("field-id":2147483647)", "must be from"},
      {R"("last-column-id":2)", R"("last-column-id":2147483647)", "must be from"},
      {R"("last-sequence-number":3)", R"("last-sequence-number":9223372036854775807)", "must be from"},
      {R"("timestamp-ms":1000)", R"("timestamp-ms":-9223372036854775808)", "must be from"}};
  for (const auto& edit : edits) EXPECT_THAT([&] { Decode(Replaced(json, edit[0], edit[1])); }, IsCorrupt(edit[2]));
}

TEST(Metadata, CountersThatLagAreRaisedSoThatNoIdIsUsedAgain) {
  TableMetadata table = Table(2);
  table.last_column_id = FieldId(1);
  table.last_sequence_number = 1;
  EXPECT_EQ(EncodeMetadata(Decode(EncodeMetadata(table))), EncodeMetadata(Table(2)));
}

TEST(Metadata, AStatisticsFileWithoutASizeCountsAsEmpty) { EXPECT_EQ(StatisticsFile().Size(), 0); }

TEST(Metadata, ACommitCannotMakeMetadataThatWouldNotBeRead) {
  const auto commit = [](const char* update) { return Updated(Table(1), {JsonValue::Parse(update)}, 0); };
  EXPECT_THAT(
      [&] {
        commit(R"({"action":"add-snapshot","snapshot":{"snapshot-id":7,"parent-snapshot-id":7,"sequence-number":2,)"
               R"("timestamp-ms":1,"manifest-list":"/t/7.avro"}})");
      },
      IsCorrupt("its own ancestor"));
}

TEST(Metadata, AddingASnapshotMovesMainAndKeepsItsRetention) {
  TableMetadata table = Table(1);
  table.refs["main"].min_snapshots_to_keep = 5;
  table.AddSnapshot({.id = SnapshotId(9), .sequence_number = 2, .timestamp = 3000});
  EXPECT_EQ(table.current_snapshot_id, SnapshotId(9));
  EXPECT_EQ(table.refs["main"], (SnapshotRef{.snapshot_id = SnapshotId(9), .min_snapshots_to_keep = 5}));
  EXPECT_EQ(table.last_sequence_number, 2);
  EXPECT_EQ(table.snapshot_log.back(), (SnapshotLogEntry{3000, SnapshotId(9)}));
}

TEST(Metadata, TheSnapshotLogNeverRunsBackwards) {
  TableMetadata table = Table(2);
  table.AddSnapshot({.id = SnapshotId(9), .sequence_number = 3, .timestamp = 5});
  EXPECT_EQ(table.snapshot_log.back().timestamp, 2000);
  EXPECT_EQ(table.last_updated, 2000);
}

TEST(Metadata, RemovingSnapshotsSparesRefsAndLeavesNoGapInTheLog) {
  TableMetadata table = Table(4);
  table.refs["v1"] = {.snapshot_id = SnapshotId(1), .is_tag = true};
  table.RemoveSnapshots({SnapshotId(1), SnapshotId(2), SnapshotId(4)});
  EXPECT_EQ(table.snapshots.size(), 3);
  EXPECT_EQ(table.SnapshotById(SnapshotId(2)), nullptr);
  EXPECT_EQ(table.snapshot_log, (std::vector<SnapshotLogEntry>{{3000, SnapshotId(3)}, {4000, SnapshotId(4)}}));
}

TEST(Metadata, AnEqualSchemaKeepsItsIdAndColumnIdsNeverFall) {
  TableMetadata table = Table();
  const Schema first = table.CurrentSchema();
  table.SetCurrentSchema({.fields = {Column(3, "l", {.id = TypeId::kList, .fields = {Column(4, "element", {})}})}});
  EXPECT_EQ(table.current_schema_id, 1);
  EXPECT_EQ(table.SchemaForSpec(table.DefaultSpec()), first);
  table.SetCurrentSchema(first);
  EXPECT_EQ(table.current_schema_id, 0);
  EXPECT_EQ(table.schemas.size(), 2);
  EXPECT_EQ(table.last_column_id, FieldId(4));
}

TEST(Metadata, APartitionFieldThatReturnsTakesItsOldIdAndName) {
  TableMetadata table = Table();
  table.SetDefaultSpec({});
  EXPECT_EQ(table.default_spec_id, 1);
  table.SetDefaultSpec({{.source_id = FieldId(1), .field_id = FieldId(5), .name = "other", .transform = kBucket4}});
  EXPECT_EQ(table.default_spec_id, 0);
  EXPECT_EQ(table.last_partition_id, FieldId(1000));
}

TEST(Metadata, ANewPartitionFieldTakesANewIdAndAFreeName) {
  TableMetadata table = Table();
  const Transform truncate{.kind = TransformKind::kTruncate, .parameter = 2};
  table.SetDefaultSpec({{.source_id = FieldId(1), .name = "id"},
                        {.source_id = FieldId(1), .name = "id_trunc", .transform = truncate},
                        {.source_id = FieldId(1), .name = "id_bucket", .transform = kBucket8}});
  const std::vector<PartitionField> expected = {{FieldId(1), FieldId(1001), "id", {}},
                                                {FieldId(1), FieldId(1002), "id_trunc_2", truncate},
                                                {FieldId(1), FieldId(1003), "id_bucket_2", kBucket8}};
  EXPECT_EQ(table.DefaultSpec().fields, expected);
}

TEST(Metadata, APartitionFieldListedTwiceIsRefused) {
  const PartitionField field{.source_id = FieldId(1), .name = "id"};
  EXPECT_THROW(Table().SetDefaultSpec({field, field}), InputError);
}

TEST(SpecMetadata, V1GetsTheDefaultsOfV2) {
  SKIP_WITHOUT_SHARED_DATA();
  const TableMetadata table = SpecExample("TableMetadataV1Valid");
  EXPECT_EQ(table.format_version, 1);
  EXPECT_EQ(table.CurrentSchema().fields.at(1).doc, "comment");
  EXPECT_EQ(table.DefaultSpec().fields.at(0).name, "x");
  EXPECT_EQ(table.last_partition_id, FieldId(1000));
  EXPECT_FALSE(table.current_snapshot_id);
  EXPECT_EQ(Decode(EncodeMetadata(table)).format_version, 2);
}

TEST(SpecMetadata, V2WithoutRefsStillHasAMainBranch) {
  SKIP_WITHOUT_SHARED_DATA();
  const TableMetadata table = SpecExample("TableMetadataV2Valid");
  EXPECT_EQ(table.refs.at("main").snapshot_id, SnapshotId(3055729675574597004));
  EXPECT_EQ(table.CurrentSnapshot()->parent_id, SnapshotId(3051729675574597004));
  EXPECT_EQ(table.CurrentSchema().identifier_field_ids, (std::vector{FieldId(1), FieldId(2)}));
  EXPECT_EQ(table.sort_orders.at(0).fields.at(1), (SortField{FieldId(3), kBucket4, true, false}));
}

TEST(SpecMetadata, OptionalKeysMayBeAbsent) {
  SKIP_WITHOUT_SHARED_DATA();
  EXPECT_TRUE(SpecExample("TableMetadataV2ValidMinimal").snapshots.empty());
}

TEST(SpecMetadata, StatisticsAreWrittenBack) {
  SKIP_WITHOUT_SHARED_DATA();
  const TableMetadata table = Decode(EncodeMetadata(SpecExample("TableMetadataStatisticsFiles")));
  EXPECT_THAT(table.other_keys.at("statistics"), ::testing::HasSubstr("s3://a/b/stats.puffin"));
}

}  // namespace
}  // namespace moulin::iceberg
