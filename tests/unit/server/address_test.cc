#include "server/access/address.h"

#include <gtest/gtest.h>

#include "common/error.h"

namespace moulin::server {
namespace {

TEST(AddressTest, OnlyLoopbackNumbersAndLocalhostAreLoopback) {
  for (const char* host : {"127.0.0.1", "127.255.0.9", "::1", "localhost", "LOCALHOST"}) {
    EXPECT_TRUE(IsLoopback(host)) << host;
  }
  for (const char* host : {"0.0.0.0", "::", "128.0.0.1", "1.0.0.127", "127.0.0.1.example", "localhost.example", ""}) {
    EXPECT_FALSE(IsLoopback(host)) << host;
  }
}

TEST(AddressTest, AnIpv6NumberIsWrittenInBrackets) {
  const Address address = Address::Parse("[::1]:8181");
  EXPECT_EQ(address.host, "::1");
  EXPECT_EQ(address.ToString(), "[::1]:8181");
  for (const char* text : {"8181", ":8181", "[]:1", "host:", "host:65536"}) {
    EXPECT_THROW(Address::Parse(text), InputError) << text;
  }
}

}  // namespace
}  // namespace moulin::server
