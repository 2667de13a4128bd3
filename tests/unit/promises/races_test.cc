// Two processes race: one is stopped before a call to the store or the catalog, the other does all its work, and the
// first goes on. The lake must end as if one had run before the other. A plain run stops at the calls that begin a
// step; MOULIN_SWEEP=all stops at every one.

#include <future>
#include <iostream>

#include "common/format.h"
#include "promises/simulation.h"
#include "table/cleanup/orphans.h"
#include "table/cleanup/retention.h"
#include "table/compaction/rewrite.h"

namespace moulin::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

const std::string kExpire = "CALL expire_snapshots('t', older_than => now() + INTERVAL 1 DAY)";

std::string Table(bool keyed) {
  return Formatted(R"sql(
    CREATE TABLE t (id INT {}, n INT) WITH ('binlog.enable' = 'true', 'binlog.format' = 'ROW', {}
      'clean-orphan-file.min-existing-time-minutes' = '0');
    CREATE STREAM s ON t; INSERT INTO t VALUES (1, 1), (2, 2); OPTIMIZE t; INSERT INTO t VALUES (3, 3);)sql",
                   keyed ? "PRIMARY KEY" : "",
                   keyed ? "'merge-function' = 'aggregate', 'fields.n.aggregate-function' = 'sum', "
                           "'base.file-index.hash-bucket' = '1', 'change.file-index.hash-bucket' = '1',"
                         : "");
}

/// The calls before which a process can be stopped, by their numbers. Inside a write, it would hold up all others.
std::vector<size_t> Stops(const std::vector<Call>& calls) {
  std::vector<size_t> stops;
  bool writing = false;
  bool opened_rows = false;
  for (size_t i = 0; i < calls.size(); ++i) {
    const Call& call = calls[i];
    const bool first_rows =
        call.name == "open" && call.subject.ends_with(".parquet") && !std::exchange(opened_rows, true);
    const bool begins_step = first_rows || call.name == "begin write" || call.subject.ends_with(".write") ||
                             call.name == "list" || call.name == "read leases";
    if (!writing && (begins_step || SweepsAll())) stops.push_back(i);
    writing = call.name == "begin write" || (writing && call.name != "commit");
  }
  return stops;
}

class Race {
 public:
  explicit Race(const std::string& setup) {
    processes_[0].Sql(world_.CreateVolume("inbox") + ";" + setup);
    world_.Put("inbox/a.csv", "id,n\n4,4\n");
    start_ = world_.Save();
  }

  /// Stops each in turn. Run one after the other, they leave `t` with `rows`, or in the other order `rows_if_swapped`.
  /// Returns the first ending that is not as one of those two, or nothing.
  std::string Run(const std::string& first, const std::string& second, const std::string& rows,
                  const std::optional<std::string>& rows_if_swapped = std::nullopt) {
    scripts_ = {first, second};
    const std::array<Answers, 2> serial = {Interleave(0, SIZE_MAX), Interleave(1, SIZE_MAX)};
    EXPECT_EQ(serial[0].at("t"), rows);
    EXPECT_EQ(serial[1].at("t"), rows_if_swapped.value_or(rows));
    for (const size_t stopped : {0, 1}) {
      // Copied, as each run records them again.
      const std::vector<Call> calls = calls_[stopped];
      if (stopped == 1 && first == second) break;
      EXPECT_FALSE(Stops(calls).empty());
      for (const size_t stop : Stops(calls)) {
        std::string difference;
        try {
          const Answers found = Interleave(stopped, stop);
          if (found != serial[stopped]) difference = Difference(found, serial[1 - stopped]);
        } catch (const Error& error) {
          difference = error.what();
        }
        ++interleavings;
        if (difference.empty()) continue;
        return Formatted("with {} stopped at call {} ({} {}): {}", scripts_[stopped], stop, calls[stop].name,
                         calls[stop].subject, difference);
      }
    }
    return "";
  }

  int LocksPassed() const { return processes_[0].backend.locks_passed + processes_[1].backend.locks_passed; }

  static inline int64_t interleavings = 0;
  /// To show that the checks fire: what the process that runs while the other is stopped does first.
  std::function<void(Process&)> sabotage;

 private:
  /// Maintenance whose lock was taken from it may be refused, and is then run again.
  std::string RunScript(size_t party) {
    const int passed = LocksPassed();
    std::string rows;
    for (const sql::Statement& statement : sql::SplitScript(scripts_[party])) {
      try {
        rows += processes_[party].Sql(statement.text) + ";";
      } catch (const ConflictError&) {
        if (LocksPassed() == passed) throw;
        processes_[party].Sql(statement.text);
      }
    }
    return rows;
  }

  /// What a process read is part of the ending.
  Answers Interleave(size_t stopped, size_t stop) {
    world_.Restore(*start_);
    for (Process& process : processes_) process.Restart();
    Answers read;
    const auto run = [&](size_t party) {
      const std::string rows = RunScript(party);
      if (scripts_[party].starts_with("BEGIN")) read[scripts_[party]] = rows;
    };
    std::vector<Call>& calls = calls_[stopped];
    calls.clear();
    std::future<void> other;
    processes_[stopped].gate.Set([&](const Call& call, const auto& apply) {
      if (calls.size() == stop) {
        // On its own thread, as this one is in the middle of a statement.
        other = std::async(std::launch::async, [&] {
          if (sabotage) sabotage(processes_[1 - stopped]);
          run(1 - stopped);
        });
        other.wait();
      }
      calls.push_back(call);
      apply();
    });
    const auto open_gate = [](Gate* gate) { gate->Set(nullptr); };
    std::unique_ptr<Gate, decltype(open_gate)> guarded(&processes_[stopped].gate, open_gate);
    run(stopped);
    guarded.reset();
    stop == SIZE_MAX ? run(1 - stopped) : other.get();

    processes_[0].Restart();
    // What either has left for a later cleanup goes too.
    DeleteGarbage(processes_[0].Lake());
    read.merge(processes_[0].Ask());
    return read;
  }

  World world_;
  std::array<Process, 2> processes_ = {Process(world_), Process(world_)};
  std::shared_ptr<const World::Saved> start_;
  std::array<std::string, 2> scripts_;
  std::array<std::vector<Call>, 2> calls_;
};

class Races : public ::testing::TestWithParam<bool> {
 public:
  static void TearDownTestSuite() { std::cout << Formatted("interleavings: {}\n", Race::interleavings); }
};

TEST_P(Races, UpdateAndDelete) {
  EXPECT_EQ(Race(Table(GetParam()))
                .Run("UPDATE t SET n = n + 10 WHERE id < 3", "DELETE FROM t WHERE n = 1", "1|11 2|12 3|3", "2|12 3|3"),
            "");
}

TEST_P(Races, DeleteAndRewrite) {
  EXPECT_EQ(Race(Table(GetParam()) + "OPTIMIZE t")
                .Run("DELETE FROM t WHERE id = 1; OPTIMIZE t", "OPTIMIZE t FULL", "2|2 3|3"),
            "");
}

TEST_P(Races, RewriteAndRewrite) {
  Race race(Table(GetParam()) + "DELETE FROM t WHERE id = 1; OPTIMIZE t");
  EXPECT_EQ(race.Run("OPTIMIZE t FULL", "OPTIMIZE t MAJOR", "2|2 3|3"), "");
}

// Without a key there is nothing to fold, and a rewrite takes its place.
TEST_P(Races, FoldAndOverwrite) {
  EXPECT_EQ(
      Race(Table(GetParam()))
          .Run(GetParam() ? "OPTIMIZE t" : "OPTIMIZE t FULL", "INSERT OVERWRITE t VALUES (2, 7), (4, 7)", "2|7 4|7"),
      "");
}

TEST_P(Races, CleanupAndSlowWriter) {
  EXPECT_EQ(Race(Table(GetParam())).Run("VACUUM t", "UPDATE t SET n = 7 WHERE id = 1", "1|7 2|2 3|3"), "");
}

TEST_P(Races, ExpiryAndSlowReader) {
  Race race(Table(GetParam()));
  EXPECT_EQ(race.Run("INSERT OVERWRITE t VALUES (4, 4);" + kExpire,
                     "BEGIN; FROM t ORDER BY id; SELECT count(*) FROM s; COMMIT", "4|4"),
            "");
}

TEST_P(Races, OldAndNewLeaseHolder) {
  Race race(Table(GetParam()) +
            "CREATE PIPE load INGEST_MODE = 'LIST_PURGE' AS COPY INTO t FROM VOLUME inbox USING CSV PURGE = true;"
            "CREATE TABLE sink (id INT); CREATE PIPE pass AS INSERT INTO sink SELECT id FROM s");
  EXPECT_EQ(race.Run("ALTER PIPE load REFRESH", "ALTER PIPE load REFRESH", "1|1 2|2 3|3 4|4"), "");
  EXPECT_EQ(race.Run("ALTER PIPE pass REFRESH", "ALTER PIPE pass REFRESH", "1|1 2|2 3|3"), "");
  EXPECT_GT(race.LocksPassed(), 0);
}

INSTANTIATE_TEST_SUITE_P(Table, Races, ::testing::Bool(),
                         [](const auto& test) { return test.param ? "Keyed" : "Keyless"; });

TEST(InlinedRaces, UpdateAndDelete) {
  EXPECT_EQ(Race(Table(true) + BusyWrites("t", "(3, 0)"))
                .Run("UPDATE t SET n = n + 10 WHERE id < 3", "DELETE FROM t WHERE n = 1", "1|11 2|12 3|3", "2|12 3|3"),
            "");
}

TEST(InlinedRaces, InsertAndFold) {
  EXPECT_EQ(
      Race(Table(true) + BusyWrites("t", "(3, 1)")).Run("INSERT INTO t VALUES (3, 1)", "OPTIMIZE t", "1|1 2|2 3|14"),
      "");
}

TEST(InlinedRaces, MoveAndSlowReader) {
  Race race(Table(true) + BusyWrites("t", "(3, 1)"));
  EXPECT_EQ(race.Run("ALTER TABLE t ADD COLUMN m INT; VACUUM t", "BEGIN; SELECT sum(n) FROM t; COMMIT",
                     "1|1|NULL 2|2|NULL 3|13|NULL"),
            "");
}

TEST(BinlogRaces, ReadAheadOfTheFoldAndFold) {
  Race race(R"sql(
    CREATE TABLE t (id INT PRIMARY KEY, n INT) PARTITIONED BY (n) WITH ('binlog.enable' = 'true',
      'binlog.format' = 'ROW', 'change.file-index.hash-bucket' = '1', 'self-optimizing.minor.trigger.interval' = '1h');
    CREATE STREAM s ON t; INSERT INTO t SELECT 1, i FROM range(33) r(i))sql");
  const std::string read = "BEGIN; SELECT count(*) FROM s; COMMIT";
  EXPECT_EQ(race.Run(read, "OPTIMIZE t", "1|32"), "");
  EXPECT_EQ(race.Run(read, read, "1|32"), "");
}

TEST(RaceChecks, FindACleanupThatIgnoresLeases) {
  Race race(Table(true));
  race.sabotage = [](Process& process) {
    const table::Lake& lake = process.Lake();
    const table::TablePtr table = lake.Load(lake.Catalog().Snapshot()->Tables().at(0));
    for (const std::string& url : FindOrphans(lake, *table)) lake.Files().Delete(url);
  };
  // Only a full sweep stops the writer before it has synced its file.
  EXPECT_THAT(race.Run("INSERT INTO t VALUES (4, 4)", "VACUUM t", "1|1 2|2 3|3 4|4"),
              HasSubstr(SweepsAll() ? "there is no such file" : "is missing"));
}

TEST(RaceChecks, FindAnEndingThatNoOrderGives) {
  Race race(Table(false));
  race.sabotage = [](Process& process) { process.Sql("INSERT INTO t VALUES (4, 4)"); };
  EXPECT_THAT(race.Run("INSERT INTO t VALUES (4, 4)", "OPTIMIZE t", "1|1 2|2 3|3 4|4"), HasSubstr("4|4|INSERT|4"));
}

// As when PostgreSQL restarts while an optimizer is at work.
TEST(LostLease, AWriterIsRefusedOnceCleanupHasDecidedToDeleteItsFiles) {
  World world;
  Process writer(world);
  Process cleaner(world);
  writer.Sql(Table(false));
  const table::Lake& lake = writer.Lake();
  const table::TablePtr planned = lake.Load(lake.Catalog().Snapshot()->Tables().at(0));
  table::NewFiles files(lake);
  const table::FileChanges changes = WriteRewrite(lake, files, *planned, table::RewriteKind::kFull);
  writer.backend.lost_read_lease = true;
  const auto commit = [&] { CommitRewrite(lake, files, *planned, changes); };
  int deletes = 0;
  cleaner.gate.Set([&](const Call& call, const auto& apply) {
    if (call.name == "delete" && ++deletes == 1) {
      EXPECT_THAT(commit, ThrowsMessage<UnavailableError>(HasSubstr("cleanup took")));
    }
    apply();
  });
  cleaner.Sql("VACUUM t");
  cleaner.gate.Set(nullptr);
  EXPECT_GT(deletes, 0);
  EXPECT_EQ(cleaner.Ask().at("t"), "1|1 2|2 3|3");
}

TEST(LostLease, IsBlamedForANewFileThatIsGoneWhenItIsSynced) {
  World world;
  Process writer(world);
  writer.Sql(Table(false));
  writer.backend.lost_read_lease = true;
  std::string created;
  writer.gate.Set([&](const Call& call, const auto& apply) {
    if (call.name == "create") created = call.subject;
    if (call.name != "sync") return apply();
    world.disk.files.erase(created);
    throw UnavailableError("cannot open {}", created);
  });
  EXPECT_THAT([&] { writer.Sql("INSERT INTO t VALUES (4, 4)"); },
              ThrowsMessage<UnavailableError>(HasSubstr("lost touch with the catalog")));
  writer.gate.Set(nullptr);
  EXPECT_EQ(writer.Ask().at("t"), "1|1 2|2 3|3");
}

}  // namespace
}  // namespace moulin::testing
