#include "volume/events/envelopes.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "common/error.h"
#include "volume/events/queue_address.h"

namespace moulin::volume {
namespace {

using nlohmann::json;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

json Subject(const std::string& key) { return {{"bucket", {{"name", "b"}}}, {"object", {{"key", key}}}}; }

json Records(const std::string& name, const std::string& key) {
  return {{"Records", {{{"eventName", name}, {"s3", Subject(key)}}}}};
}

std::vector<std::string> UrlsIn(const std::string& message, const std::string& scheme = "s3") {
  const Event event = ReadEnvelope(message, scheme);
  EXPECT_FALSE(event.incomplete) << message;
  return event.urls;
}

TEST(Envelopes, KeysOfS3AreFormEncoded) {
  for (const char* name : {"ObjectCreated:Put", "s3:ObjectCreated:CompleteMultipartUpload"}) {
    const std::string bare = Records(name, "d%3D1%2Fmy+file%2B50%2525.csv").dump();
    EXPECT_THAT(UrlsIn(bare), ElementsAre("s3://b/d=1/my file+50%25.csv"));
    EXPECT_EQ(UrlsIn(json{{"Type", "Notification"}, {"Message", bare}}.dump()), UrlsIn(bare));
  }
}

TEST(Envelopes, AKeyOfEventBridgeIsTriedBothWays) {
  const auto event = [](const char* type, const char* key) {
    return json{{"detail-type", type}, {"detail", Subject(key)}}.dump();
  };
  EXPECT_THAT(UrlsIn(event("Object Created", "a.csv")), ElementsAre("s3://b/a.csv"));
  EXPECT_THAT(UrlsIn(event("Object Created", "a+b.csv")), ElementsAre("s3://b/a b.csv", "s3://b/a+b.csv"));
  EXPECT_THAT(UrlsIn(event("Object Deleted", "a.csv")), IsEmpty());
}

TEST(Envelopes, EventsOfOssComeInBase64AloneOrFromATopic) {
  // {"events":[{"eventName":"ObjectCreated:PutObject","oss":{"bucket":{"name":"b"},"object":{"key":"a+b%25"}}}]}
  const std::string encoded =
      "eyJldmVudHMiOlt7ImV2ZW50TmFtZSI6Ik9iamVjdENyZWF0ZWQ6UHV0T2JqZWN0Iiwib3Nz"
      "Ijp7ImJ1Y2tldCI6eyJuYW1lIjoiYiJ9LCJvYmplY3QiOnsia2V5IjoiYStiJTI1In19fV19";
  EXPECT_THAT(UrlsIn(encoded, "oss"), ElementsAre("oss://b/a+b%25"));
  EXPECT_EQ(UrlsIn(json{{"TopicName", "t"}, {"Message", encoded}}.dump()), UrlsIn(encoded));
  EXPECT_EQ(UrlsIn("<?xml version=\"1.0\"?><Notification><Message>" + encoded + "</Message></Notification>"),
            UrlsIn(encoded));
}

TEST(Envelopes, EventsThatLeaveNoObjectNameNone) {
  EXPECT_THAT(UrlsIn(R"({"Service": "Amazon S3", "Event": "s3:TestEvent", "Bucket": "b"})"), IsEmpty());
  EXPECT_THAT(UrlsIn(Records("ObjectRemoved:Delete", "a.csv").dump()), IsEmpty());
  for (const std::string step : {"InitiateMultipartUpload", "UploadPart", "UploadPartCopy"}) {
    const json event = {{"events", {{{"eventName", "ObjectCreated:" + step}, {"oss", Subject("a.csv")}}}}};
    EXPECT_THAT(UrlsIn(event.dump()), IsEmpty());
  }
}

TEST(Envelopes, WhatCannotBeReadAsksForAListing) {
  for (const std::string& message : std::vector<std::string>{
           "", "text", "====", "AAAA", "<a>", "<a/>", "null", "[1]", "\xff", std::string(200'000, '['),
           R"({"Records": [null]})", R"({"Message": 7})", R"({"Records": [{"s3": {"object": {"key": 1}}}]})"}) {
    const Event event = ReadEnvelope(message, "s3");
    EXPECT_TRUE(event.incomplete) << message.substr(0, 80);
    EXPECT_THAT(event.urls, IsEmpty());
  }
}

TEST(Envelopes, AnEventOfAnUnknownKindOrVersionIsNotPassedOver) {
  EXPECT_THAT(UrlsIn(Records("ObjectRenamed:Rename", "a.csv").dump()), ElementsAre("s3://b/a.csv"));
  const json trail = {{"detail-type", "AWS API Call via CloudTrail"}, {"detail", {{"eventName", "PutObject"}}}};
  EXPECT_TRUE(ReadEnvelope(trail.dump(), "s3").incomplete);

  json records = Records("ObjectCreated:Put", "a.csv");
  json bridged = {{"detail-type", "Object Created"}, {"detail", Subject("a.csv")}};
  for (const bool known : {true, false}) {
    records["Records"][0]["eventVersion"] = known ? "2.9" : "20.1";
    bridged["detail"]["event-version"] = known ? "1.1" : "2.0";
    EXPECT_EQ(ReadEnvelope(records.dump(), "s3").incomplete, !known);
    EXPECT_EQ(ReadEnvelope(bridged.dump(), "s3").incomplete, !known);
  }
}

std::string AddressOf(const std::string& queue, const storage::CloudSettings& settings) {
  const QueueAddress address = QueueAddress::From("QUEUE", queue, settings);
  return Formatted("{}|{}|{}|{}", address.endpoint, address.region, address.account, address.name);
}

TEST(QueueAddresses, ANameAUrlAndAnArnAreUnderstood) {
  const storage::CloudSettings vendor{.region = "eu-west-1"};
  EXPECT_EQ(AddressOf("q.fifo", vendor), "|eu-west-1||q.fifo");
  EXPECT_EQ(AddressOf("arn:aws-cn:sqs:cn-north-1:12:q", vendor), "|cn-north-1|12|q");
  EXPECT_EQ(AddressOf("https://sqs.us-east-2.amazonaws.com/12/messages", vendor),
            "https://sqs.us-east-2.amazonaws.com|us-east-2|12|messages");
  EXPECT_EQ(AddressOf("acs:mns:cn-hangzhou:12:/queues/q", vendor), "|cn-hangzhou|12|q");
  EXPECT_EQ(AddressOf("https://12.mns.cn-hangzhou.aliyuncs.com/queues/q", vendor),
            "https://12.mns.cn-hangzhou.aliyuncs.com|cn-hangzhou||q");
  for (const char* wrong : {"", "a b", "q?x=1", "https://host/q", "arn:aws:sns:eu-west-1:12:topic"}) {
    EXPECT_THROW(AddressOf(wrong, vendor), InputError) << wrong;
  }
}

TEST(QueueAddresses, AStandInOnThisMachineServesTheVendorsUrlsToo) {
  const std::string url = "https://sqs.us-east-2.amazonaws.com/12/q";
  EXPECT_EQ(AddressOf(url, {.endpoint = "http://127.0.0.1:5000"}), "http://127.0.0.1:5000|us-east-2|12|q");
  EXPECT_EQ(AddressOf(url, {.endpoint = "http://minio:9000"}), "https://sqs.us-east-2.amazonaws.com|us-east-2|12|q");
  EXPECT_EQ(AddressOf(url, {.queue_endpoint = "http://queues"}), "http://queues|us-east-2|12|q");
}

}  // namespace
}  // namespace moulin::volume
