#include "iceberg/transform.h"

#include <map>

#include "common/text/text.h"
#include "examples.h"
#include "iceberg/calendar.h"
#include "iceberg/partition.h"
#include "support/shared_data.h"

namespace moulin::iceberg {
namespace {

int64_t Applied(const std::string& transform, TypeId source, int64_t value) {
  return std::get<int64_t>(Apply(ParseTransform(transform), Of(source), value));
}

std::string FromHex(const std::string& hex) {
  std::string bytes;
  for (size_t at = 0; at < hex.size(); at += 2) bytes += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
  return bytes;
}

TEST(Transform, BucketsMatchTheSpecsVectors) {
  SKIP_WITHOUT_SHARED_DATA();
  const std::string file = testing::ReadWholeFile(testing::SharedData("iceberg-spec/bucket_hash_vectors.tsv"));
  const std::vector<std::string> lines = Split(Trim(file), '\n');
  ASSERT_EQ(lines.size(), 14);
  for (size_t i = 1; i < lines.size(); ++i) {
    SCOPED_TRACE(lines[i]);
    const std::vector<std::string> cells = Split(lines[i], '\t');
    const Type type =
        DecodeSchema(R"({"fields":[{"id":1,"name":"c","required":true,"type":")" + cells[0] + R"("}]})").fields[0].type;
    const std::string bytes = FromHex(cells[2]);
    EXPECT_EQ(HashBytes(bytes), std::stoi(cells[3]));
    const bool is_hashed_as_long = type.id == TypeId::kInt || type.id == TypeId::kDate;
    const Literal value = FromBytes(is_hashed_as_long ? Of(TypeId::kLong) : type, bytes);
    for (const auto& [cell, count] : std::map<size_t, int32_t>{{4, 4}, {5, 16}, {6, 100}}) {
      EXPECT_EQ(std::get<int64_t>(Apply({TransformKind::kBucket, count}, type, value)), std::stoi(cells[cell]));
    }
  }
}

TEST(Transform, NegativeNumbersHashAsTheirTwosComplement) {
  EXPECT_EQ(HashLong(-1), HashBytes(std::string(8, '\xFF')));
  EXPECT_EQ(HashDecimal(-129), HashBytes("\xFF\x7F"));
}

TEST(Transform, TruncateRoundsDown) {
  EXPECT_EQ(Applied("truncate[10]", TypeId::kInt, 19), 10);
  EXPECT_EQ(Applied("truncate[10]", TypeId::kInt, -1), -10);
  EXPECT_EQ(Applied("truncate[10]", TypeId::kLong, -10), -10);
  EXPECT_TRUE(TruncateDecimal(1065, 50) == 1050);
  EXPECT_TRUE(TruncateDecimal(-1, 50) == -50);
}

TEST(Transform, TruncateWrapsBelowTheMinimumAsJavaDoes) {
  EXPECT_EQ(Applied("truncate[10]", TypeId::kInt, INT32_MIN), INT32_MAX - 1);
  EXPECT_EQ(Applied("truncate[10]", TypeId::kLong, INT64_MIN), INT64_MAX - 1);
}

TEST(Transform, TruncateCountsCodePointsOfStringsAndBytesOfBinaries) {
  EXPECT_EQ(TruncateBytes(TypeId::kString, "é😀xy", 2), "é😀");
  EXPECT_EQ(TruncateBytes(TypeId::kString, "é😀", 3), "é😀");
  EXPECT_EQ(TruncateBytes(TypeId::kBinary, "é😀xy", 2), "é");
}

TEST(Transform, TimesBefore1970RoundDown) {
  for (const std::string unit : {"year", "month", "day", "hour"}) {
    EXPECT_EQ(Applied(unit, TypeId::kTimestamp, 0), 0) << unit;
    EXPECT_EQ(Applied(unit, TypeId::kTimestampTz, -1), -1) << unit;
  }
  EXPECT_EQ(Applied("hour", TypeId::kTimestamp, -kMicrosPerHour), -1);
  EXPECT_EQ(Applied("day", TypeId::kTimestamp, -kMicrosPerDay - 1), -2);
  EXPECT_EQ(Applied("month", TypeId::kDate, -31), -1);
  EXPECT_EQ(Applied("month", TypeId::kDate, -32), -2);
  EXPECT_EQ(Applied("year", TypeId::kDate, -365), -1);
  EXPECT_EQ(Applied("year", TypeId::kDate, -366), -2);
}

TEST(Transform, TheCalendarCoversEveryDate) {
  EXPECT_EQ(ToHumanString(Of(TypeId::kDate), Long(-719'162)), "0001-01-01");
  EXPECT_EQ(ToHumanString(Of(TypeId::kDate), Long(INT32_MAX)), "5881580-07-11");
  EXPECT_EQ(Applied("year", TypeId::kDate, INT32_MIN), -5'877'641 - 1970);
}

TEST(Transform, NullAndVoidGiveNull) {
  EXPECT_TRUE(IsNull(Apply(ParseTransform("bucket[4]"), Of(TypeId::kInt), {})));
  EXPECT_TRUE(IsNull(Apply(ParseTransform("void"), Of(TypeId::kInt), Long(1))));
}

TEST(Transform, NamesRoundTripAndMalformedOnesAreCorrupt) {
  for (const char* name : {"identity", "bucket[16]", "truncate[3]", "year", "month", "day", "hour", "void"}) {
    EXPECT_EQ(TransformName(ParseTransform(name)), name);
  }
  for (const char* name :
       {"", "zorder", "bucket", "bucket[", "bucket[]", "bucket[0]", "bucket[4294967296]", "day[1]"}) {
    EXPECT_THROW(ParseTransform(name), CorruptError) << name;
  }
}

TEST(Transform, IsDefinedOnlyOnTheSpecsSourceTypes) {
  EXPECT_TRUE(CanTransform(ParseTransform("bucket[2]"), Of(TypeId::kUuid)));
  EXPECT_FALSE(CanTransform(ParseTransform("bucket[2]"), Of(TypeId::kDouble)));
  EXPECT_FALSE(CanTransform(ParseTransform("truncate[2]"), Of(TypeId::kDate)));
  EXPECT_FALSE(CanTransform(ParseTransform("hour"), Of(TypeId::kDate)));
  EXPECT_FALSE(CanTransform(ParseTransform("identity"), Of(TypeId::kStruct)));
  EXPECT_FALSE(CanTransform({TransformKind::kBucket, 0}, Of(TypeId::kInt)));
}

TEST(Partition, APathIsHumanReadableAndFormEncoded) {
  const Schema schema{.fields = {Column(1, "ts", Of(TypeId::kTimestamp)), Column(2, "a b", Of(TypeId::kString))}};
  const PartitionSpec spec{.fields = {{FieldId(1), FieldId(1000), "y", {TransformKind::kYear}},
                                      {FieldId(1), FieldId(1001), "m", {TransformKind::kMonth}},
                                      {FieldId(1), FieldId(1002), "d", {TransformKind::kDay}},
                                      {FieldId(1), FieldId(1003), "h", {TransformKind::kHour}},
                                      {FieldId(2), FieldId(1004), "a b", {}}}};
  EXPECT_EQ(PartitionPath(spec, schema, {Literal(), Long(-1), Long(-1), Long(-1), Text("../é*")}),
            "y=null/m=1969-12/d=1969-12-31/h=1969-12-31-23/a+b=..%2F%C3%A9*");
}

TEST(Partition, PartitionsOrderFieldByField) {
  const PartitionLess less;
  EXPECT_TRUE(less({Long(1), Literal()}, {Long(1), Long(0)}));
  EXPECT_FALSE(less({Long(2), Long(0)}, {Long(1), Long(9)}));
  EXPECT_FALSE(less({Long(1)}, {Long(1)}));
}

}  // namespace
}  // namespace moulin::iceberg
