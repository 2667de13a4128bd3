// The interface of a source, as a new one would use it.

#include "connector/source.h"

#include "connector/checkpoint.h"
#include "sql/context/context.h"
#include "support/test_lake.h"

namespace moulin::testing {
namespace {

using ::testing::ElementsAre;

/// No text, as a position in a database's log need not be.
const std::string kPosition("\x00\xFF\x80log", 6);

/// One batch, which has a row for each of two tables.
class TwoTables final : public connector::BatchReader {
 public:
  explicit TwoTables(std::function<void()> after_staging) : after_staging_(std::move(after_staging)) {}

  bool Next() override { return !committed; }

  connector::StagedChanges Stage(table::Transaction& transaction, connector::Pipe& pipe) override {
    const connector::Checkpoint checkpoint{pipe.record.id, "log"};
    const std::string from = checkpoint.Read(transaction.Snapshot());
    if (from == kPosition) return {};
    for (const char* name : {"a", "b"}) StageRow(transaction, name);
    std::exchange(after_staging_, [] {})();
    return {.checkpoints = {{checkpoint, from, kPosition}}, .job = connector::BatchSummary{.rows = 2}};
  }

  void Committed() override { committed = true; }

  bool committed = false;

 private:
  static void StageRow(table::Transaction& transaction, const std::string& name) {
    sql::Context context(transaction.GetLake());
    context.Within(transaction, [&] { context.Run(Formatted("INSERT INTO {} VALUES (1)", name)); });
  }

  std::function<void()> after_staging_;
};

class NewSource : public LakeTest {
 protected:
  NewSource() {
    CreateVolume("unused");
    Sql("CREATE TABLE a (n INT); CREATE TABLE b (n INT); CREATE PIPE p AS COPY INTO a FROM VOLUME unused USING CSV");
  }

  ObjectId PipeId() const { return Lake().Catalog().Snapshot()->Objects(catalog::ObjectKind::kPipe).at(0).id; }
  std::string Position() const { return connector::Checkpoint{PipeId(), "log"}.Read(*Lake().Catalog().Snapshot()); }

  void RunBatch(const std::function<void()>& after_staging = [] {}) const {
    TwoTables reader(after_staging);
    const load::LoadHooks hooks;
    CommitBatches({.lake = Lake(), .pipe = PipeId(), .hooks = hooks}, reader);
  }
};

TEST_F(NewSource, CommitsSeveralTablesWithItsCheckpointOrNothing) {
  store_.Watch([](std::string_view call, const std::string& url) {
    if (call == "create" && url.find("/main/b-") != std::string::npos) throw UnavailableError("the disk is full");
  });
  EXPECT_THROW(RunBatch(), UnavailableError);
  store_.Watch(nullptr);
  EXPECT_THAT(Sql("SELECT count(*) FROM a; SELECT count(*) FROM b"), ElementsAre("0", "0"));
  EXPECT_EQ(Position(), "");

  RunBatch();
  EXPECT_THAT(Sql("SELECT count(*) FROM a; SELECT count(*) FROM b"), ElementsAre("1", "1"));
  EXPECT_EQ(Position(), kPosition);
}

TEST_F(NewSource, TakesABatchOnceWhenAnotherProcessTakesItMeanwhile) {
  RunBatch([&] { RunBatch(); });
  EXPECT_THAT(Sql("SELECT count(*) FROM a; SELECT count(*) FROM b"), ElementsAre("1", "1"));
}

}  // namespace
}  // namespace moulin::testing
