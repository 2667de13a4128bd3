#include "optimize/service/scheduler.h"

#include <sys/resource.h>

#include "optimize/service/dispatcher.h"
#include "optimize/tasks/merge.h"
#include "support/test_lake.h"

namespace moulin::testing {
namespace {

using optimize::OptimizerMessage;
using optimize::Task;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class Optimizing : public LakeTest {
 protected:
  void SetUp() override {
    queue_.emplace(Lake(), optimize::QueueOptions());
    service_.emplace(Lake(), *queue_, "server",
                     [this](const std::string& table, const std::string& /*what*/, bool failed) {
                       if (failed) failed_.push_back(table);
                     });
  }

  void Pass(Millis time) {
    clock_.Advance(time);
    service_->Tick();
  }

  /// Does every task that is due. Returns the tables that were folded, in order.
  std::vector<std::string> Work(Millis each_fold = 0) {
    std::vector<std::string> folded;
    while (const std::optional<Task> task = queue_->Take("thread", "")) {
      if (task->kind == optimize::kFold) {
        folded.push_back(task->name.name);
        clock_.Advance(each_fold);
      }
      queue_->Finish("thread", Perform(Lake(), *task));
    }
    return folded;
  }

  std::vector<std::string> failed_;
  std::optional<optimize::Queue> queue_;
  std::optional<optimize::Scheduler> service_;
};

TEST_F(Optimizing, WhatWasPlannedWithTheClockAYearAheadDoesNotWaitAYear) {
  Sql("CREATE TABLE t (id INT PRIMARY KEY)");
  clock_.Jump(365 * kDay);
  Sql("INSERT INTO t VALUES (1)");
  Pass(kMinute);
  EXPECT_THAT(Work(), ElementsAre("t"));
  Sql("INSERT INTO t VALUES (2)");
  Pass(0);
  clock_.Jump(-365 * kDay);
  Pass(0);
  Pass(kMinute);
  EXPECT_THAT(Work(), ElementsAre("t"));
  EXPECT_THAT(Sql("FROM t$base ORDER BY id"), ElementsAre("1", "2"));
}

TEST_F(Optimizing, ALoneChangeIsFoldedOnceItIsAMinuteOld) {
  Pass(0);
  Sql("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)");
  Pass(0);
  EXPECT_THAT(Work(), IsEmpty());
  Pass(kMinute);
  EXPECT_THAT(Work(), ElementsAre("t"));
  EXPECT_THAT(Sql("FROM t$base"), ElementsAre("1"));
}

TEST_F(Optimizing, ATaskWhoseTableWasDroppedIsNotReportedAsFailed) {
  Sql("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)");
  Pass(kMinute);
  const Task task = queue_->Take("thread", "").value();
  Sql("DROP TABLE t");
  EXPECT_EQ(Perform(Lake(), task).status, optimize::kSuperseded);
  queue_->Finish("thread", {.status = optimize::kFailed, .error = "a file is missing"});
  Pass(0);
  EXPECT_THAT(failed_, IsEmpty());
}

TEST_F(Optimizing, ATableThatIsReadGoesFirstUntilItHasHadItsQuota) {
  Sql("CREATE TABLE cold (id INT PRIMARY KEY); CREATE TABLE hot (id INT PRIMARY KEY) WITH ('self-optimizing.quota' = "
      "'0.01')");
  const ObjectId hot = Lake().Catalog().Snapshot()->FindTable({"main", "hot"})->id;
  Lake().Catalog().Commit([&](catalog::Writer& writer) {
    table::Record(writer, table::kScanEvent, hot, clock_.Now(), {.usage = {.scans = 50}});
  });
  const auto round = [&] {
    Sql("INSERT INTO cold VALUES (1); INSERT INTO hot VALUES (1)");
    Pass(kMinute);
    return Work(kMinute);
  };
  EXPECT_THAT(round(), ElementsAre("hot", "cold"));
  EXPECT_THAT(round(), ElementsAre("cold", "hot"));
}

TEST_F(Optimizing, AnAutomaticIndexComesWithLookupsAndGoesWithoutThem) {
  Sql("CREATE TABLE t AS SELECT range AS id, 'code-' || range AS code FROM range(10000)");
  const ObjectId id = Lake().Catalog().Snapshot()->FindTable({"main", "t"})->id;
  const auto indexes_after = [&](const table::Usage& usage) {
    Lake().Catalog().Commit(
        [&](catalog::Writer& writer) { table::Record(writer, table::kScanEvent, id, clock_.Now(), {.usage = usage}); });
    Pass(kMinute);
    Work();
    return Sql("SHOW INDEXES");
  };
  EXPECT_THAT(indexes_after({.scans = 4, .lookups = {{FieldId(2), 4}}}), IsEmpty());
  EXPECT_THAT(indexes_after({.scans = 1, .lookups = {{FieldId(2), 1}}}), ElementsAre(HasSubstr("auto_code")));
  clock_.Advance(2 * kDay);
  EXPECT_THAT(indexes_after({.scans = 199}), ElementsAre(HasSubstr("auto_code")));
  EXPECT_THAT(indexes_after({.scans = 1}), IsEmpty());
}

TEST_F(Optimizing, OnlyTheWritingOfARewriteGivesWayToQueries) {
  Sql("CREATE TABLE t (id INT) WITH ('self-optimizing.minor.trigger.file-count' = '2');"
      "INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)");
  const int usual = getpriority(PRIO_PROCESS, 0);
  if (usual == PRIO_MAX - 1) GTEST_SKIP() << "this process already has the lowest priority";
  std::atomic<int> data = usual;
  std::atomic<int> metadata = PRIO_MAX;
  store_.Watch([&](std::string_view call, const std::string& url) {
    if (call == "create" && url.ends_with(".parquet")) data = getpriority(PRIO_PROCESS, 0);
    if (call == "create" && url.ends_with(".metadata.json")) metadata = getpriority(PRIO_PROCESS, 0);
  });
  const ObjectId id = Lake().Catalog().Snapshot()->FindTable({"main", "t"})->id;
  EXPECT_EQ(optimize::Perform(Lake(), {.table = id, .kind = optimize::kRewrite}).done.files_removed, 2);
  store_.Watch(nullptr);
  EXPECT_GT(data, usual);
  EXPECT_EQ(metadata, usual);
}

TEST_F(Optimizing, AnIdleTableIsNotOpened) {
  Sql("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)");
  for (int i = 0; i < 8; ++i) {
    Pass(kMinute);
    Work();
  }
  const std::string metadata = Lake().Catalog().Snapshot()->FindTable({"main", "t"})->base_metadata;
  Lake().Engine().Cached().Erase<iceberg::TableMetadata>(metadata);
  store_.Watch([](std::string_view call, const std::string& url) { ADD_FAILURE() << call << " " << url; });
  for (int i = 0; i < 15; ++i) Pass(kMinute);
  EXPECT_THAT(queue_->Tasks(), IsEmpty());
}

TEST_F(Optimizing, AProcessThatWasDroppedCommitsNothing) {
  Sql("CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(30, 2), ratio DOUBLE, raw BINARY) PARTITIONED BY (price, "
      "ratio, raw);"
      R"(INSERT INTO t VALUES (1, -1234567890123456789012.5, 'nan', '\xFF\x00'), (2, NULL, -0.0, NULL))");
  const std::vector<std::string> rows = Sql("FROM t ORDER BY id");
  Pass(kMinute);
  optimize::Dispatcher dispatcher(Lake(), *queue_);
  const auto write = [&](const std::string& name) {
    OptimizerMessage message{name, "default"};
    const auto order = optimize::RemoteTask::Decode(dispatcher.Poll(message).value().Encode());
    table::NewFiles files(Lake());
    message.task = order.task;
    message.written = optimize::WriteMerge(Lake(), files, Lake().Load(order.table), order.kind);
    files.KeepIfLanded([] {});
    return OptimizerMessage::Decode(message.Encode());
  };
  const OptimizerMessage late = write("a:1");
  Pass(kMinute);
  EXPECT_FALSE(dispatcher.Heartbeat(late));
  Pass(kSecond);
  const OptimizerMessage second = write("b:1");
  EXPECT_FALSE(dispatcher.HandIn(late));
  EXPECT_THAT(Sql("FROM t$base"), IsEmpty());
  EXPECT_TRUE(dispatcher.HandIn(second));
  EXPECT_FALSE(dispatcher.HandIn(second));
  EXPECT_EQ(Sql("FROM t$base ORDER BY id"), rows);
}

}  // namespace
}  // namespace moulin::testing
