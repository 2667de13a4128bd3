
#include "format/messages.h"
#include "common/format.h"
#include "format/file_reader.h"
#include "format/format_support.h"

namespace moulin::format {
namespace {

using Messages = std::vector<Message>;

Message Value(std::string_view value) { return {.value = value}; }
Message Tombstone(std::string_view key) { return {.key = key}; }

class MessageFormat : public FormatTest {
 protected:
  MessageFormat() : FormatTest("JSON") { target_.key = {FieldId(1)}; }

  FileRows Read(const Messages& messages, bool skip_bad_rows = false) const {
    return ReadMessages(TheEngine(), messages, format_, target_, {.skip_bad_rows = skip_bad_rows});
  }

  std::string RefusalOf(const Messages& messages) const {
    return ErrorFrom([&] { Read(messages); });
  }

  std::string ColumnsOf(const Messages& messages) const {
    std::vector<std::string> shown;
    for (const iceberg::Field& column : DescribeMessages(TheEngine(), messages, format_).columns) {
      shown.push_back(column.name + " " + iceberg::TypeName(column.type));
    }
    return Join(shown, ", ");
  }
};

TEST_F(MessageFormat, AJsonMessageIsAnObjectAnArrayOrSeveralObjects) {
  using namespace std::string_view_literals;
  const Messages messages = {Value("{\n \"id\": 1\n}\n"),
                             Value(R"([{"id":2}, {"id":3}])"),
                             Value("[]"),
                             Value(""),
                             Value("{\"id\":4}\n{\"id\":5}"),
                             Value("\0\0\0\0\7{\"id\":6,\"name\":\"a\"}"sv)};
  EXPECT_THAT(Show(Read(messages)), ElementsAre("1|NULL", "2|NULL", "3|NULL", "4|NULL", "5|NULL", "6|a"));
  EXPECT_EQ(ColumnsOf(messages), "id long, name string");
  EXPECT_THAT(Show(Read({})), IsEmpty());
}

TEST_F(MessageFormat, AFaultStaysInItsMessage) {
  const Messages messages = {Value(R"({"id":1,"name":)"),
                             Value(R"({"id":2})"),
                             Value("}"),
                             Value(R"({"id":3,"name":"a)"),
                             Value(R"({"id":4}{)"),
                             Value("[{\"id\":5},\n{\"id\":\"x\"}]"),
                             Value("\xFF"),
                             Value("[1]"),
                             Value(R"({"id":6})")};
  const FileRows file = Read(messages, true);
  EXPECT_THAT(Show(file), ElementsAre("2|NULL", "5|NULL", "6|NULL"));
  EXPECT_THAT(BadLines(file), ElementsAre(1, 3, 4, 5, 6, 7, 8));
  EXPECT_EQ(file.bad_rows[4].raw, messages[5].value);
  EXPECT_THAT(RefusalOf({messages[1], messages[5]}), StartsWith("message 2, column 'id': 'x'"));
}

TEST_F(MessageFormat, ManyMessagesKeepTheirOrderAndPlaces) {
  constexpr int kCount = 200'000;
  std::vector<std::string> texts(kCount);
  Messages messages;
  for (int i = 0; i < kCount; ++i) {
    texts[i] = i % 70'000 == 1 ? "{" : Formatted(R"({{"id":{},"name":"some text"}})", i);
    messages.push_back(Value(texts[i]));
  }
  const FileRows file = Read(messages, true);
  EXPECT_THAT(BadLines(file), ElementsAre(2, 70'002, 140'002));
  const Rows rows = Show(file);
  ASSERT_EQ(rows.size(), kCount - 3U);
  EXPECT_TRUE(std::ranges::is_sorted(rows, {}, [](const std::string& row) { return std::stoi(row); }));
}

TEST_F(MessageFormat, ATombstoneDeletesTheRowOfItsKey) {
  const Messages messages = {Tombstone(R"({"ID":1})"), Tombstone("2"), Tombstone(R"("3")"),
                             Tombstone(R"({"schema":{"type":"struct"},"payload":{"id":4}})"),
                             Tombstone(R"({"schema":{"type":"int32"},"payload":5})")};
  for (const char* name : {"JSON", "CSV"}) {
    format_.name = name;
    EXPECT_THAT(Show(Read(messages)),
                ElementsAre("1|NULL|DELETE", "2|NULL|DELETE", "3|NULL|DELETE", "4|NULL|DELETE", "5|NULL|DELETE"));
  }
  for (const char* name : {"DEBEZIUM_JSON", "CANAL_JSON", "MAXWELL_JSON"}) {
    format_.name = name;
    EXPECT_THAT(Show(Read(messages)), IsEmpty());
  }
  format_.name = "JSON";
  target_.key.clear();
  EXPECT_THAT(Show(Read(messages)), IsEmpty());
}

TEST_F(MessageFormat, ATombstoneWithoutTheWholeKeyIsBad) {
  target_.defaulted = {FieldId(1)};
  EXPECT_THAT(RefusalOf({Message()}), HasSubstr("the tombstone has no key"));
  EXPECT_THAT(RefusalOf({Tombstone(R"({"name":"a"})")}), HasSubstr("column 'id': the tombstone's key lacks"));
  EXPECT_THAT(RefusalOf({Tombstone({"\0\0\0\x31", 4})}), HasSubstr("is not text"));
  target_.key.insert(FieldId(2));
  EXPECT_THAT(RefusalOf({Tombstone("1")}), HasSubstr("not a JSON object with the columns"));
  EXPECT_THAT(Show(Read({Tombstone(R"({"id":1,"name":"a"})")})), ElementsAre("1|a|DELETE"));
}

TEST_F(MessageFormat, CsvMessagesGoByPositionAndAQuoteEndsWithItsMessage) {
  format_ = {.name = "CSV"};
  const FileRows file =
      Read({Value("1,\"a"), Value("2,b\""), Value("3,\"c\nd\"\r\n4,\n"), Value("5"), Value("6,\xFF")}, true);
  EXPECT_THAT(Show(file), ElementsAre("2|b\"", "3|c\nd", "4|NULL"));
  EXPECT_THAT(BadLines(file), ElementsAre(1, 4, 5));
  EXPECT_EQ(ColumnsOf({Value("1,007")}), "column1 long, column2 string");
}

TEST_F(MessageFormat, CsvMessagesTakeAHeaderDeclaredColumnsAndActions) {
  format_ = {.name = "CSV", .options = {{"sep", ";"}, {"header", "true"}}};
  EXPECT_THAT(Show(Read({Value("name;id\na;1"), Value("id\n2\n3")})), ElementsAre("1|a", "2|NULL", "3|NULL"));
  EXPECT_THAT(RefusalOf({Value("1;a")}), HasSubstr("not a header and rows"));
  format_ = {.name = "CSV", .options = {{"action_column", "op"}}, .declared = Columns("op VARCHAR, id INT").columns};
  EXPECT_THAT(Show(Read({Value("I,1"), Value("D,2"), Tombstone("3")})),
              ElementsAre("1|NULL", "2|NULL|DELETE", "3|NULL|DELETE"));
}

TEST_F(MessageFormat, AChangeWithManyRowsSpansBatches) {
  format_ = {.name = "CANAL_JSON"};
  std::vector<std::string> rows(5000);
  for (size_t i = 0; i < rows.size(); ++i) rows[i] = Formatted(R"({{"id":"{}","name":"\u00e9"}})", i);
  rows[4000] = R"("a\n")";
  const std::string message = Formatted(R"({{"type":"UPDATE","data":[{0}],"old":[{0}]}})", Join(rows, ","));
  const FileRows file = Read({Value("null"), Value(message)}, true);
  EXPECT_THAT(BadLines(file), ElementsAre(2));
  EXPECT_EQ(file.rows.Rows(), 9998);
  EXPECT_EQ(Show(file).back(), "4999|é|UPDATE_AFTER");
}

TEST_F(MessageFormat, WhatOnlyFilesHaveIsRefused) {
  const auto refusal = [](const FileFormat& format) {
    return ErrorFrom([&] { CheckMessageFormat(CheckFormat(format)); });
  };
  EXPECT_THAT(refusal({"parquet"}), HasSubstr("messages cannot be PARQUET"));
  EXPECT_THAT(refusal({"JSON", {{"compression", "gzip"}}}), HasSubstr("'compression'"));
  EXPECT_THAT(refusal({"CSV", {{"encoding", "UTF-16"}}}), HasSubstr("must be UTF-8"));
  EXPECT_THAT(refusal({"CSV", {{"skip", "1"}}}), HasSubstr("'skip'"));
  EXPECT_EQ(refusal({"canal_json", {{"canal-json.table.include", "a|b"}}}), "no error");
}

}  // namespace
}  // namespace moulin::format
