#include "iceberg/manifest.h"

#include <limits>

#include "common/format.h"
#include "examples.h"
#include "iceberg/avro/avro_file.h"
#include "iceberg/json/json_reader.h"

namespace moulin::iceberg {
namespace {

using ::testing::HasSubstr;

constexpr SnapshotStamp kStamp{.id = SnapshotId(77), .parent_id = SnapshotId(76), .sequence_number = 9};

/// A table that is partitioned by the identity of each of its columns.
struct Layout {
  Schema schema{.id = 2};
  PartitionSpec spec{.id = 3};

  Layout& Add(const std::string& name, const Type& type) {
    const auto id = static_cast<int32_t>(schema.fields.size()) + 1;
    schema.fields.push_back(Column(id, name, type));
    spec.fields.push_back({.source_id = FieldId(id), .field_id = FieldId(999 + id), .name = name});
    return *this;
  }

  EncodedManifest Encode(const std::vector<ManifestEntry>& entries,
                         ManifestContent content = ManifestContent::kData) const {
    return EncodeManifest("/t/m.avro", schema, spec, content, kStamp, entries);
  }
};

ManifestEntry Entry(PartitionValues partition, EntryStatus status = EntryStatus::kAdded, int64_t sequence_number = 9) {
  return {.status = status,
          .snapshot_id = kStamp.id,
          .sequence_number = sequence_number,
          .file_sequence_number = sequence_number,
          .file = {
              .path = "/t/a.parquet", .spec_id = 3, .partition = std::move(partition), .record_count = 10, .size = 99}};
}

std::vector<ManifestEntry> Decode(const EncodedManifest& manifest) {
  return DecodeManifest(manifest.description, manifest.bytes);
}

void ExpectIdsThroughout(const JsonValue& type) {
  if (type.IsString()) return;
  if (type.IsArray()) {
    for (const JsonValue& branch : type.Items()) ExpectIdsThroughout(branch);
    return;
  }
  for (const JsonValue& field : type.FindItems("fields")) {
    EXPECT_TRUE(field.FindInt("field-id")) << field.Text();
    ExpectIdsThroughout(field.Get("type"));
  }
  if (const std::optional<JsonValue> items = type.Find("items")) {
    EXPECT_TRUE(type.FindInt("element-id") || type.FindString("logicalType") == "map") << type.Text();
    ExpectIdsThroughout(*items);
  }
}

TEST(Manifest, EveryFieldOfAnEntrySurvives) {
  ManifestEntry entry = Entry({}, EntryStatus::kExisting, 4);
  entry.file_sequence_number = 5;
  entry.file.content = FileContent::kEqualityDeletes;
  entry.file.metrics[FieldId(1)] = {
      .size = 1, .value_count = 2, .null_count = 3, .nan_count = 4, .lower_bound = "", .upper_bound = "z"};
  entry.file.metrics[kDeleteFilePathId] = {.value_count = 10};
  entry.file.split_offsets = {4, int64_t{1} << 40};
  entry.file.equality_ids = {FieldId(1), FieldId(2)};
  entry.file.sort_order_id = 0;
  EXPECT_EQ(Decode(Layout().Encode({entry}, ManifestContent::kDeletes)), std::vector{entry});
}

TEST(Manifest, EveryPrimitiveTypeAndNullIsAPartitionValue) {
  Layout layout;
  PartitionValues values;
  for (const auto& [type, value] : EveryPrimitive()) {
    layout.Add(Formatted("c{}", values.size()), type);
    values.push_back(value);
  }
  const std::vector entries = {Entry(values), Entry(PartitionValues(values.size()))};
  EXPECT_EQ(Decode(layout.Encode(entries)), entries);
}

TEST(Manifest, AFixedPartitionValueIsDeclaredAsBytesWhichJavaCanRead) {
  const EncodedManifest manifest = Layout().Add("f", {.id = TypeId::kFixed, .length = 3}).Encode({});
  EXPECT_THAT(avro::ReadMetadata(manifest.bytes).at("avro.schema"), HasSubstr(R"("name":"f","type":["null","bytes"])"));
}

TEST(Manifest, APartitionValueTooLargeForItsTypeIsRefused) {
  EXPECT_THROW(Layout().Add("d", Decimal(2, 0)).Encode({Entry({Int128{-1000}})}), InputError);
}

TEST(Manifest, NoEntriesAndManyBlocksOfThemBothSurvive) {
  std::vector<ManifestEntry> entries;
  const Layout layout = Layout().Add("n", Of(TypeId::kLong));
  EXPECT_EQ(Decode(layout.Encode(entries)), entries);
  for (int64_t i = 0; i < 10'000; ++i) entries.push_back(Entry({Long(i)}));
  EXPECT_TRUE(Decode(layout.Encode(entries)) == entries);
}

TEST(Manifest, TheDescriptionCountsByStatusAndTakesTheLowestLiveSequenceNumber) {
  const EncodedManifest manifest = Layout().Encode(
      {Entry({}), Entry({}), Entry({}, EntryStatus::kExisting, 5), Entry({}, EntryStatus::kDeleted, 2)});
  const ManifestFile expected{.path = "/t/m.avro",
                              .length = std::ssize(manifest.bytes),
                              .spec_id = 3,
                              .sequence_number = 9,
                              .min_sequence_number = 5,
                              .added_snapshot_id = kStamp.id,
                              .added_files = 2,
                              .existing_files = 1,
                              .deleted_files = 1,
                              .added_rows = 20,
                              .existing_rows = 10,
                              .deleted_rows = 10};
  EXPECT_EQ(manifest.description, expected);
}

TEST(Manifest, ARewrittenFileKeepsItsOlderDataSequenceNumber) {
  ManifestEntry entry = Entry({});
  entry.sequence_number = 3;
  EncodedManifest manifest = Layout().Encode({entry});
  manifest.description.sequence_number = 12;
  EXPECT_EQ(Decode(manifest)[0].sequence_number, 3);
  EXPECT_EQ(Decode(manifest)[0].file_sequence_number, 12);
}

TEST(Manifest, SummariesKeepNullAndNanOutOfTheBounds) {
  const Type type = Of(TypeId::kDouble);
  const EncodedManifest manifest = Layout().Add("x", type).Encode(
      {Entry({0.0}), Entry({std::numeric_limits<double>::quiet_NaN()}), Entry({-0.0}), Entry({Literal()})});
  const FieldSummary expected{.contains_null = true,
                              .contains_nan = true,
                              .lower_bound = ToBytes(type, -0.0),
                              .upper_bound = ToBytes(type, 0.0)};
  EXPECT_EQ(manifest.description.partitions, std::vector{expected});
}

TEST(Manifest, PartitionNamesBecomeLegalAndDistinctAvroNames) {
  const Type type = Of(TypeId::kInt);
  const EncodedManifest manifest = Layout().Add("1 a.b", type).Add("_1_x20a_x2Eb", type).Add("é😀", type).Encode({});
  const std::string schema = avro::ReadMetadata(manifest.bytes).at("avro.schema");
  for (const std::string name : {"_1_x20a_x2Eb", "_1_x20a_x2Eb_", "_xE9_xD83D_xDE00"})
    EXPECT_THAT(schema, HasSubstr('"' + name + '"'));
}

TEST(Manifest, Case28TheListsBoundsEncloseALongStringPartitionValue) {
  const std::string value = "abcdefghijklmnopqrstuvwx";
  const EncodedManifest manifest = Layout().Add("s", Of(TypeId::kString)).Encode({Entry({value})});
  const FieldSummary summary =
      DecodeManifestList("list", EncodeManifestList(kStamp, {manifest.description})).at(0).partitions.at(0);
  EXPECT_EQ(summary.lower_bound, value);
  EXPECT_EQ(summary.upper_bound, value);
}

TEST(Manifest, Case29TheHeaderHasTheTablesSchemaFieldIdsAndRecordNames) {
  const Layout layout = Layout().Add("s", Of(TypeId::kString));
  const Properties header = avro::ReadMetadata(layout.Encode({}, ManifestContent::kDeletes).bytes);
  EXPECT_EQ(DecodeSchema(header.at("schema")), layout.schema);
  EXPECT_EQ(header.at("schema-id"), "2");
  EXPECT_EQ(header.at("partition-spec"), R"([{"name":"s","transform":"identity","source-id":1,"field-id":1000}])");
  EXPECT_EQ(header.at("partition-spec-id"), "3");
  EXPECT_EQ(header.at("format-version"), "2");
  EXPECT_EQ(header.at("content"), "deletes");

  const JsonValue entry = JsonValue::Parse(header.at("avro.schema"));
  EXPECT_EQ(entry.Get("name").String(), "manifest_entry");
  ExpectIdsThroughout(entry);
  const JsonValue file = JsonValue::Parse(avro::ReadMetadata(EncodeManifestList(kStamp, {})).at("avro.schema"));
  EXPECT_EQ(file.Get("name").String(), "manifest_file");
  ExpectIdsThroughout(file);
}

TEST(ManifestList, EveryFieldSurvives) {
  const std::vector<ManifestFile> manifests = {
      {.path = "a",
       .length = 1,
       .spec_id = 2,
       .content = ManifestContent::kDeletes,
       .sequence_number = 4,
       .min_sequence_number = 3,
       .added_snapshot_id = SnapshotId(INT64_MAX),
       .added_files = 5,
       .existing_files = 6,
       .deleted_files = 7,
       .added_rows = 8,
       .existing_rows = 9,
       .deleted_rows = 10,
       .partitions = {{.contains_null = true}, {.contains_nan = false, .lower_bound = "", .upper_bound = "b"}}},
      {.path = "b"}};
  EXPECT_EQ(DecodeManifestList("list", EncodeManifestList(kStamp, manifests)), manifests);
  EXPECT_TRUE(DecodeManifestList("list", EncodeManifestList(kStamp, {})).empty());
}

/// Cuts the file at every length, and changes each byte of it.
template <typename DecodeFile>
void ExpectDamageIsCaught(const std::string& bytes, const std::string& path, DecodeFile decode) {
  const auto intact = decode(bytes);
  for (size_t at = 0; at < bytes.size(); ++at) {
    ASSERT_THAT([&] { decode(bytes.substr(0, at)); }, IsCorrupt(path)) << "cut at " << at;
    std::string damaged = bytes;
    damaged[at] = static_cast<char>(damaged[at] ^ (1 << (at % 8)));
    try {
      // Deflate has bits that mean nothing.
      ASSERT_EQ(decode(damaged), intact) << "changed at " << at;
    } catch (const CorruptError& error) {
      ASSERT_THAT(error.what(), HasSubstr(path));
    }
  }
}

TEST(Manifest, DamageAnywhereIsReportedWithThePath) {
  const EncodedManifest manifest =
      Layout().Add("s", Of(TypeId::kString)).Encode({Entry({Text("a")}), Entry({Text("b")})});
  ExpectDamageIsCaught(manifest.bytes, "/t/m.avro",
                       [&](const std::string& bytes) { return DecodeManifest(manifest.description, bytes); });
}

TEST(ManifestList, DamageAnywhereIsReportedWithThePath) {
  ExpectDamageIsCaught(EncodeManifestList(kStamp, {Layout().Encode({Entry({})}).description}), "/t/list.avro",
                       [](const std::string& bytes) { return DecodeManifestList("/t/list.avro", bytes); });
}

}  // namespace
}  // namespace moulin::iceberg
