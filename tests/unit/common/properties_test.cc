#include "common/text/properties.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/error.h"
#include "common/text/text.h"

namespace moulin {
namespace {

TEST(Properties, DurationsAndSizesTakeUnitsInAnyCase) {
  EXPECT_EQ(ParseDuration("d", "720min"), 12 * kHour);
  EXPECT_EQ(ParseDuration("d", " 1.5 H "), 90 * kMinute);
  EXPECT_EQ(ParseDuration("d", "3", kSecond), 3000);
  EXPECT_EQ(ParseSize("s", "128 MiB"), 128 << 20);
}

TEST(Properties, WhatIsNoAmountIsRefused) {
  for (const char* bad : {"", "-1", "nan", "1 fortnight", "min"})
    EXPECT_THROW(ParseDuration("d", bad), InputError) << bad;
}

TEST(Properties, AnUnknownNameSuggestsTheNearest) {
  EXPECT_THAT([] { KnownName("option", "heder", {"sep", "header"}); },
              ::testing::ThrowsMessage<InputError>("unknown option 'heder'; did you mean 'header'?"));
}

TEST(Text, StrayBytesAndControlCharactersAreEscapedAndOthersKept) {
  EXPECT_EQ(OnOneLine("é\xFF\x1B[2J\n\xED\xA0\x80"), "é\\xFF\\x1B[2J\\n\\xED\\xA0\\x80");
}

}  // namespace
}  // namespace moulin
