#include <gmock/gmock.h>
#include <new>

#include "support/test_lake.h"
#include "table/commit/pending_commit.h"
#include "table/commit/transaction.h"

namespace moulin::testing {
namespace {

class Commits : public LakeTest {
 protected:
  Commits() { Sql("CREATE TABLE t (k INT PRIMARY KEY, v INT)"); }

  table::TablePtr Stored() const { return table::Transaction(Lake()).GetTable({"main", "t"}); }
};

TEST_F(Commits, KeepTheirFilesAfterAFailureThatDoesNotTellWhetherTheyLanded) {
  const auto survives = [&](const std::string& name, const auto& failure) {
    const std::string url = "file://" + folder_.Path(name);
    {
      table::NewFiles files(Lake());
      files.Write(url, "rows");
      EXPECT_ANY_THROW(files.KeepIfLanded([&] { throw failure; }));
    }
    return Lake().Files().Stat(url).has_value();
  };
  EXPECT_TRUE(survives("a", std::bad_alloc()));
  EXPECT_TRUE(survives("b", UnknownOutcomeError("lost")));
  EXPECT_FALSE(survives("c", ConflictError("beaten")));
}

TEST_F(Commits, DoNotChangeATableThatWasCopiedFromThem) {
  table::NewFiles files(Lake());
  table::PendingCommit commit(Lake(), files, *Stored());
  commit.Edit(table::Store::kBase).properties["owner"] = "first";
  const table::Table copy = commit.Current();
  commit.Edit(table::Store::kBase).properties["owner"] = "second";
  EXPECT_EQ(copy.Base().properties.at("owner"), "first");
  EXPECT_EQ(commit.Current().Base().properties.at("owner"), "second");
}

TEST_F(Commits, RunAgainAfterAConflictBeforeTheyBegin) {
  int tries = 0;
  table::RunTransaction(Lake(), [&](table::Transaction& transaction) {
    if (++tries < 3) throw ConflictError("the binlog was trimmed while it was being read");
    transaction.RenameTable(transaction.GetTable({"main", "t"})->record.id, {"main", "u"});
  });
  EXPECT_EQ(tries, 3);
  EXPECT_THAT(Sql("SELECT count(*) FROM u"), ::testing::ElementsAre("0"));
}

}  // namespace
}  // namespace moulin::testing
