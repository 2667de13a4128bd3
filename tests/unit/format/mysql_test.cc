
#include "common/format.h"
#include "common/text/text.h"
#include "format/cdc/mysql_statement.h"
#include "format/cdc/mysql_type.h"
#include "format/file_reader.h"
#include "format/format_support.h"
#include "format/values/json_parser.h"

namespace moulin::format {
namespace {

class CanalFormat : public FormatTest {
 protected:
  CanalFormat() : FormatTest("CANAL_JSON") { target_.key = {FieldId(1)}; }

  static std::string Typed(std::string_view type, std::string_view value) {
    return Formatted(R"({{"type":"INSERT","mysqlType":{{"v":{}}},"data":[{{"v":{}}}]}})", QuoteJson(type),
                     QuoteJson(value));
  }

  /// The value as a column of `type` holds it, or the error.
  std::string As(const std::string& type, std::string_view mysql_type, std::string_view value) {
    Table("v " + type);
    const FileRows file = LoadGoodRows(Typed(mysql_type, value));
    return file.rejected > 0 ? file.bad_rows.at(0).error : Show(file).at(0);
  }
};

TEST_F(CanalFormat, EachRowOfAMessageLoadsOrFailsAlone) {
  const FileRows file =
      LoadGoodRows(R"({"type":"UPDATE","data":[{"id":"1","name":"b"},{"id":"x","name":"b"},{"id":"3","name":"c"}],)"
                   R"("old":[{"name":null},{"id":"2"},{"name":"a","id":"4"}]})"
                   "\n"
                   R"({"type":"UPDATE","data":[{"id":"5"}],"old":null})"
                   "\n"
                   R"({"type":"DELETE","data":null,"old":[{"id":"6"}]})");
  EXPECT_THAT(Show(file), ElementsAre("1|NULL|UPDATE_BEFORE", "1|b|UPDATE_AFTER", "4|a|UPDATE_BEFORE",
                                      "3|c|UPDATE_AFTER", "5|NULL|UPDATE_AFTER", "6|NULL|DELETE"));
  EXPECT_THAT(BadLines(file), ElementsAre(1));
}

TEST_F(CanalFormat, WhatIsNotAChangeIsABadRow) {
  EXPECT_THAT(Refusal(R"({"id":1})"), HasSubstr("not a Canal change"));
  EXPECT_THAT(Refusal(R"({"type":"insert","data":{"id":1}})"), HasSubstr("'insert' is not one of"));
  EXPECT_THAT(Refusal(R"({"type":"INSERT","data":{"id":1}})"), HasSubstr("not an array of rows"));
  EXPECT_THAT(Refusal(R"({"type":"INSERT","data":[1]})"), HasSubstr("'data' is not an object"));
  EXPECT_THAT(Refusal(R"({"type":"UPDATE","data":[{"id":1},{"id":2}],"old":[{}]})"),
              HasSubstr("an entry for each row"));
  for (const char* data : {"null", "[]", "[{}]"}) {
    EXPECT_THAT(Refusal(Formatted(R"({{"type":"DELETE","data":{}}})", data)), HasSubstr("the delete has no key"));
  }
  EXPECT_THAT(ErrorFrom([] { CheckFormat({"CANAL_JSON", {{"table.include", "("}}}); }),
              HasSubstr("must be a regular expression"));
}

TEST_F(CanalFormat, NoFilterHangsOrRunsOutOfStack) {
  const auto loads = [&](const std::string& pattern, const std::string& table) {
    format_.options = {{"table.include", pattern}};
    return !Load(R"({"type":"INSERT","data":[{"id":"1"}],"table":")" + table + "\"}").empty();
  };
  EXPECT_FALSE(loads("([a-z]+_?)+", std::string(60, 'a') + "1"));
  EXPECT_TRUE(loads("(?!tmp_)([a-z]+_?)+", "order_lines"));
  EXPECT_FALSE(loads("(?!tmp_)([a-z]+_?)+", "tmp_lines"));
  EXPECT_THAT(ErrorFrom([&] { loads("(a?){20000}", "a"); }), HasSubstr("repeats are too large"));
  EXPECT_THAT(ErrorFrom([&] { loads(std::string(100'000, '('), "a"); }), HasSubstr("at most 1000 characters"));
}

TEST_F(CanalFormat, AnImageHasNoMoreKeysThanARowMay) {
  std::string wide = R"({"id":"1")";
  for (int i = 0; i < 10'000; ++i) wide += R"(,"name":"a")";
  for (const auto& [data, old] : {std::pair<std::string, std::string>(wide, "{"), {R"({"id":"1")", wide}}) {
    EXPECT_THAT(Refusal(Formatted(R"({{"type":"UPDATE","data":[{}}}],"old":[{}}}]}})", data, old)),
                HasSubstr("limit of 10000 keys"));
  }
}

TEST_F(CanalFormat, TextIsReadAsItsMysqlTypeSays) {
  EXPECT_EQ(As("BLOB", "varbinary(4)", "ÿ\\é\x01"), R"(\xFF\x5C\xE9\x01)");
  EXPECT_THAT(As("BLOB", "blob", "€"), HasSubstr("stands for no byte"));
  EXPECT_EQ(As("JSON", "json", R"({"a": "\n"})"), R"({"a": "\n"})");
  EXPECT_EQ(As("VARCHAR", "enum('0','It''s, so')", "2"), "It's, so");
  EXPECT_EQ(As("VARCHAR", "enum('a','b')", "b"), "b");
  EXPECT_EQ(As("INT", "enum('a','b')", "2"), "2");
  EXPECT_THAT(As("VARCHAR", "enum('a','b')", "3"), HasSubstr("no member of that number"));
  EXPECT_EQ(As("VARCHAR", "SET('a','b','C')", "5"), "a,C");
  EXPECT_EQ(As("BOOLEAN", "tinyint(1)", "1"), "true");
  EXPECT_EQ(As("INT", "int(5) unsigned zerofill", "00042"), "42");
  EXPECT_EQ(As("DOUBLE", "double", "1.0E-5"), "1e-05");
  EXPECT_EQ(As("VARCHAR", "date", "0000-00-00"), "0000-00-00");
  Table("id INT, v DATE");
  EXPECT_THAT(Load(R"({"type":"INSERT","data":[{"id":"1","v":"0000-00-00"}]})"), ElementsAre("1|NULL"));
}

TEST_F(CanalFormat, ColumnsAreDescribedByTheWidestOfTheirTypes) {
  const auto type_of = [&](const std::string& text) { return Split(Describe(text), '_').front(); };
  EXPECT_EQ(type_of(Typed("int unsigned", "1")), "v long,");
  EXPECT_EQ(type_of(Typed("INT", "1") + Typed("BIGINT", "1")), "v long,");
  EXPECT_EQ(type_of(Typed("decimal(65,30)", "1")), "v string,");
  EXPECT_EQ(type_of(Typed("decimal(4,1)", "1.5") + Typed("decimal(4,2)", "1.25")), "v decimal(18, 2),");
  EXPECT_EQ(type_of(Typed("int", "1") + Typed("text", "a")), "v string,");
  EXPECT_EQ(type_of(Typed("char(10)", "2026-03-04")), "v string,");
}

TEST(MysqlStatements, ThoseThatRemoveRowsAreKnownByTheirWords) {
  const auto removes_rows = [](const char* sql) {
    const MysqlStatement statement = ReadStatement(sql);
    return statement.removes_partitions ||
           std::ranges::count(statement.events, SourceEvent::Kind::kTruncate, &SourceEvent::kind) > 0;
  };
  for (const char* sql : {"truncate t", "-- why\n/* who */ TRUNCATE TABLE `t`", "ALTER TABLE t DROP\nPARTITION p"}) {
    EXPECT_TRUE(removes_rows(sql)) << sql;
  }
  for (const char* sql : {"", "ALTER TABLE t DROP `partition`", "UPDATE t SET x = truncate(x, 1)", "/* truncate"}) {
    EXPECT_FALSE(removes_rows(sql)) << sql;
  }
}

class MaxwellFormat : public FormatTest {
 protected:
  MaxwellFormat() : FormatTest("MAXWELL_JSON") {}
};

TEST_F(MaxwellFormat, ValuesAreAsMaxwellSpellsThem) {
  Table("b BLOB, s VARCHAR[], j JSON, t TIMESTAMP, zero TIMESTAMP");
  EXPECT_THAT(Load(R"({"type":"insert","data":{"b":"/w==","s":["a","b"],"j":{"x":1},)"
                   R"("t":"2016-10-21 05:33:37.523000","zero":"0000-00-00 00:00:00"}})"),
              ElementsAre(R"(\xFF|[a, b]|{"x":1}|2016-10-21 05:33:37.523|NULL)"));
}

TEST_F(MaxwellFormat, WhatIsNotAChangeIsABadRow) {
  EXPECT_THAT(Refusal(R"({"op":"c"})"), HasSubstr("not a Maxwell change"));
  EXPECT_THAT(Refusal(R"({"type":"INSERT","data":[{"id":1}]})"), HasSubstr("'INSERT' is not one of"));
  EXPECT_THAT(Refusal(R"({"type":"update","data":{"id":1},"old":1})"), HasSubstr("'old' is not an object"));
}

}  // namespace
}  // namespace moulin::format
