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

TEST(Redaction, ListingsHideThePasswordOfAUrlOrAConnectionStringInAnyStatement) {
  for (const char* sql : {
           "ATTACH 'postgresql://ann:hunter2@db:5432/x' AS p",
           "CREATE CONNECTION c TYPE postgres URL 'postgresql://ann:hunter2@db/x'",
           "CREATE CONNECTION c TYPE postgres URL = postgresql://ann:a@b/hunter2@db/x",
           "FROM postgres_scan('host=db password = hunter2', 'public', 't')",
           "FROM read_csv('https://files/a.csv?a=b&access_token=hunter2')",
           "ATTACH 'jdbc:postgresql://db/x?user=ann&password=hunter2",
       }) {
    EXPECT_EQ(AbridgedStatement(sql).find("hunter2"), std::string::npos) << AbridgedStatement(sql);
    EXPECT_TRUE(MayShowSecrets(sql)) << sql;
  }
  EXPECT_EQ(Abridged("cannot reach a://b:c@d or e://f:g@h"), "cannot reach a://b:******@d or e://f:******@h");
  const std::string plain = "FROM 's3://b/secrets/a=1.csv' WHERE url IN ('http://h:80/', 'ssh://ann@h:22', 'a:b@c')";
  EXPECT_EQ(AbridgedStatement(plain), plain);
  EXPECT_FALSE(HoldsSecrets("FROM t WHERE url LIKE '%://%:%@%'"));
}

}  // namespace
}  // namespace moulin::sql
