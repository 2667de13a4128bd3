#include <filesystem>

#include "common/format.h"
#include "sql/pipes/pipe_runner.h"
#include "support/test_lake.h"

namespace moulin::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class Faults : public LakeTest {
 protected:
  void CreatePipe(const std::string& mode, const std::string& copy_options = "") {
    CreateVolume("inbox");
    Sql(Formatted(
        "CREATE TABLE t (id INT); CREATE PIPE p INGEST_MODE = '{}' AS COPY INTO t FROM VOLUME inbox USING CSV {}", mode,
        copy_options));
  }

  /// As a server does.
  void RunPipe() const {
    sql::PipeRunner(Lake(), Lake().Catalog().Snapshot()->Objects(catalog::ObjectKind::kPipe).at(0).id).Run(false);
  }
};

TEST_F(Faults, Case9AFileThatCannotBeReadOnceIsRetriedAndEachLoadsOnce) {
  CreatePipe("LIST");
  folder_.Write("inbox/01.csv", "id\n1\n");
  folder_.Write("inbox/02.csv", "id\n2\n");
  store_.Watch([](std::string_view call, const std::string& url) {
    if (call == "open" && url.ends_with("01.csv")) throw UnavailableError("the disk hiccuped");
  });
  RunPipe();
  EXPECT_THAT(Sql("FROM t"), ElementsAre("2"));

  store_.Watch(nullptr);
  RunPipe();
  RunPipe();
  EXPECT_THAT(Sql("FROM t ORDER BY id"), ElementsAre("1", "2"));
  EXPECT_THAT(Sql("SELECT status, transaction_id FROM load_history('t')"), ElementsAre("LOADED|2", "LOADED|1"));
}

TEST_F(Faults, Case10AFileThatCannotBePurgedIsNotLoadedAgainAndTheFailureShows) {
  CreatePipe("LIST_PURGE", "PURGE = true");
  folder_.Write("inbox/a.csv", "id\n1\n");
  store_.Watch([](std::string_view call, const std::string& /*url*/) {
    if (call == "purge") throw UnavailableError("permission denied");
  });
  Sql("ALTER PIPE p REFRESH");
  clock_.Advance(8 * kDay);
  EXPECT_THAT(Sql("VACUUM t; ALTER PIPE p REFRESH; FROM t"), ElementsAre("1"));
  EXPECT_THAT(Sql("SELECT first_error_message FROM load_history('t')"),
              ElementsAre(HasSubstr("not purged: permission denied")));

  store_.Watch(nullptr);
  Sql("ALTER PIPE p REFRESH");
  EXPECT_FALSE(std::filesystem::exists(folder_.Path("inbox/a.csv")));
  EXPECT_THAT(Sql("VACUUM t; FROM load_history('t')"), IsEmpty());
}

TEST_F(Faults, AFileThatIsReplacedWhileItLoadsIsNotPurged) {
  CreatePipe("LIST_PURGE", "PURGE = true");
  folder_.Write("inbox/a.csv", "id\n1\n");
  store_.Watch([&](std::string_view call, const std::string& /*url*/) {
    if (call == "sync") folder_.Write("inbox/a.csv", "id\n2\n3\n");
  });
  EXPECT_THAT(Sql("ALTER PIPE p REFRESH; FROM t"), ElementsAre("1"));
  EXPECT_TRUE(std::filesystem::exists(folder_.Path("inbox/a.csv")));
}

class UnnamedExport : public LakeTest {
 protected:
  /// A pipe has committed a file, and failed to give it its name.
  UnnamedExport() {
    Sql(
        Formatted("CREATE TABLE t (id INT PRIMARY KEY) {}; CREATE STREAM s ON t; INSERT INTO t VALUES (1);"
                  "CREATE DATABASE d; CREATE VOLUME d.outbox LOCATION {}; CREATE PIPE p AS {}",
                  kWithBinlog, QuoteString(folder_.Path("outbox")), kExport));
    store_.Watch([](std::string_view call, const std::string& /*url*/) {
      if (call == "move") throw UnavailableError("the disk hiccuped");
    });
    EXPECT_THROW(Sql("ALTER PIPE p REFRESH"), UnavailableError);
    EXPECT_THAT(Sql("SHOW VOLUME DIRECTORY d.outbox"), IsEmpty());
    store_.Watch(nullptr);
  }

  static constexpr const char* kExport = "COPY INTO VOLUME d.outbox FROM s USING JSON";
};

TEST_F(UnnamedExport, IsFinishedByTheNextRun) {
  EXPECT_THAT(Sql("ALTER PIPE p REFRESH; ALTER PIPE p REFRESH; SELECT id FROM VOLUME d.outbox USING JSON"),
              ElementsAre("1"));
}

TEST_F(UnnamedExport, IsFinishedByDroppingThePipeAfterItsVolume) {
  Sql("DROP DATABASE d CASCADE; DROP PIPE p");
  CreateVolume("outbox");
  EXPECT_THAT(Sql("SELECT id FROM VOLUME outbox USING JSON"), ElementsAre("1"));
}

TEST_F(UnnamedExport, IsNotWrittenAgainByAReplacementThatBeganBeforeItWasFinished) {
  sql::Session replacer(Lake());
  Sql(replacer, "BEGIN; FROM t");
  Sql("ALTER PIPE p REFRESH");
  // Its reader takes it away.
  for (const storage::ObjectInfo& file : store_.List(folder_.Path("outbox"), false)) store_.Delete(file.url);
  EXPECT_THROW(Sql(replacer, Formatted("CREATE OR REPLACE PIPE p AS {}; COMMIT", kExport)), ConflictError);
  EXPECT_THAT(Sql("ALTER PIPE p REFRESH; SHOW VOLUME DIRECTORY d.outbox"), IsEmpty());
}

}  // namespace
}  // namespace moulin::testing
