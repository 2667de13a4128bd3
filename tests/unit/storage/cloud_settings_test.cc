#include <gtest/gtest.h>

#include <cstdlib>

#include "common/error.h"
#include "storage/s3/settings.h"
#include "storage/url.h"

namespace moulin::storage {
namespace {

class Settings : public testing::Test {
 protected:
  Settings() { Clear(); }
  ~Settings() override { Clear(); }

  static void Clear() {
    for (const char* name :
         {"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL_STS", "AWS_REGION", "AWS_DEFAULT_REGION"}) {
      unsetenv(name);
    }
  }
};

TEST_F(Settings, ARegionGivesTheVendorsEndpoint) {
  for (const char* region : {"cn-hangzhou", "oss-cn-hangzhou"}) {
    const auto oss = CloudSettings::From("oss", {{"REGION", region}});
    EXPECT_EQ(oss.endpoint, "https://oss-cn-hangzhou.aliyuncs.com");
    EXPECT_EQ(oss.region, "cn-hangzhou");
    EXPECT_FALSE(oss.path_style);
    EXPECT_EQ(oss.sts_endpoint, "");
  }
  const auto cos = CloudSettings::From("cos", {{"REGION", "ap-shanghai"}, {"APP_ID", "1250000000"}});
  EXPECT_EQ(cos.endpoint, "https://cos.ap-shanghai.myqcloud.com");
  EXPECT_FALSE(cos.path_style);
  EXPECT_EQ(cos.BucketName("orders"), "orders-1250000000");
  EXPECT_EQ(cos.BucketName("orders-1250000000"), "orders-1250000000");
  EXPECT_THROW(CloudSettings::From("oss", {}), InputError);
}

TEST_F(Settings, AnEndpointGivesItsRegionAndVendor) {
  setenv("AWS_REGION", "us-west-2", 1);
  const auto of = [](const char* endpoint) { return CloudSettings::From("s3", {{"ENDPOINT", endpoint}}); };
  EXPECT_EQ(of("s3.cn-north-1.amazonaws.com.cn").region, "cn-north-1");
  EXPECT_EQ(of("s3-eu-west-1.amazonaws.com/").endpoint, "https://s3-eu-west-1.amazonaws.com");
  EXPECT_EQ(of("s3-eu-west-1.amazonaws.com").region, "eu-west-1");
  EXPECT_EQ(of("s3-accelerate.amazonaws.com").region, "us-west-2");
  EXPECT_EQ(of("oss-cn-hangzhou-internal.aliyuncs.com").region, "cn-hangzhou");
  EXPECT_EQ(of("oss-cn-hangzhou-internal.aliyuncs.com").vendor, Vendor::kAlibaba);
  EXPECT_EQ(of("cos.ap-guangzhou.myqcloud.com").vendor, Vendor::kTencent);
  EXPECT_FALSE(of("s3.eu-west-1.amazonaws.com").path_style);
  EXPECT_TRUE(of("http://minio.internal:9000").path_style);
  EXPECT_EQ(of("http://minio.internal:9000").sts_endpoint, "http://minio.internal:9000");
  EXPECT_TRUE(CloudSettings::From("oss", {{"ENDPOINT", "http://[::1]:9000"}}).path_style);
  EXPECT_FALSE(CloudSettings::From("oss", {{"ENDPOINT", "oss.example.com"}}).path_style);
}

TEST_F(Settings, TheEnvironmentGivesOnlyWhatAConnectionLacks) {
  setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1", 1);
  EXPECT_EQ(CloudSettings::From("oss", {}).endpoint, "http://127.0.0.1:1");
  setenv("AWS_ENDPOINT_URL_S3", "http://127.0.0.1:2", 1);
  EXPECT_EQ(CloudSettings::From("s3", {{"REGION", "eu-west-1"}}).endpoint, "http://127.0.0.1:2");
  EXPECT_EQ(CloudSettings::From("s3", {{"ENDPOINT", "127.0.0.1:3"}}).endpoint, "https://127.0.0.1:3");
  EXPECT_EQ(CloudSettings::From("oss", {{"REGION", "cn-beijing"}}).endpoint, "https://oss-cn-beijing.aliyuncs.com");
}

TEST(Locations, AFolderHasOneSpelling) {
  EXPECT_EQ(FolderUrl("S3A://bucket/a b/c%20//"), "s3://bucket/a b/c%20");
  EXPECT_EQ(FolderUrl("cosn://bucket-125/"), "cos://bucket-125");
}

TEST(Locations, DecodingLeavesWhatIsNoEscape) {
  EXPECT_EQ(FormDecoded("a+b%2Bc%2525%C3%A9"), "a b+c%25é");
  EXPECT_EQ(PercentDecoded("a+50%-%zz%4"), "a+50%-%zz%4");
}

}  // namespace
}  // namespace moulin::storage
