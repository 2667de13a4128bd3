#include "sql/parse/redaction.h"

#include <gtest/gtest.h>

namespace moulin::sql {
namespace {

TEST(Redaction, HidesTheSettingsOfAConnectionButNotItsReferences) {
  EXPECT_EQ(Redacted("CREATE CONNECTION c TYPE S3 ACCESS_KEY = '${KEY}' secret_key='a''b' REGION = 'r'"),
            "CREATE CONNECTION c TYPE S3 ACCESS_KEY = '${KEY}' secret_key='******' REGION = 'r'");
  EXPECT_TRUE(HoldsSecrets("SELECT 1; CREATE CONNECTION c TYPE KAFKA sasl.password = 'x';"));
}

TEST(Redaction, HidesAUsersPasswordHoweverItWasTyped) {
  EXPECT_EQ(Redacted("CREATE USER update WITH PASSWORD 'p'"), "CREATE USER update WITH PASSWORD '******'");
  EXPECT_EQ(Redacted("alter user u password hunter2"), "alter user u password '******'");
  EXPECT_EQ(Redacted("CREATE USER IF NOT EXISTS u IDENTIFIED BY 'p'").find("'p'"), std::string::npos);
  EXPECT_FALSE(HoldsSecrets("ALTER USER u RENAME TO v"));
  EXPECT_FALSE(HoldsSecrets("CREATE ROLE r;"));
}

TEST(Redaction, HidesTheMapOfReadKafkaAndNothingElseInAQuery) {
  EXPECT_EQ(Redacted("FROM read_kafka('b', 'token', 'x', MAP('kafka.sasl.password', 'p', 'kafka.client.id', 'me'))"),
            "FROM read_kafka('b', 'token', 'x', MAP('kafka.sasl.password', '******', 'kafka.client.id', 'me'))");
  EXPECT_EQ(Redacted("FROM read_kafka('b', MAP {'sasl.password': 'p'})"),
            "FROM read_kafka('b', MAP {'sasl.password': '******'})");
  EXPECT_EQ(Redacted("read_kafka(MAP('sasl.username', 'secretary', 'sasl.password', 'secret', 'a', 'b'))"),
            "read_kafka(MAP('sasl.username', 'secretary', 'sasl.password', '******', 'a', 'b'))");
  EXPECT_FALSE(HoldsSecrets(
      "SELECT kafka_time, j ->> 'a.token', 'x' FROM read_kafka('b', 't') WHERE password = 'x' AND f('a.token', 'y')"));
}

}  // namespace
}  // namespace moulin::sql
