// Fails each call that a piece of work makes to the object store or the catalog. A plain run takes a seeded share of
// the points; MOULIN_SWEEP=all takes every one.

#include "promises/sweep.h"

#include <duckdb/common/types/blob.hpp>
#include <iostream>

#include "common/format.h"
#include "common/text/base64.h"

namespace moulin::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

// Writes add up in one table and pile up in the other, so that a repeat cannot hide behind an upsert. Each has rows,
// dead rows and a stream, and the one with a key has a change pending.
const std::string kKeyed = R"sql(
  CREATE TABLE t (id INT PRIMARY KEY, n INT) WITH ('binlog.enable' = 'true', 'binlog.format' = 'ROW',
    'merge-function' = 'aggregate', 'fields.n.aggregate-function' = 'sum',
    'base.file-index.hash-bucket' = '1', 'change.file-index.hash-bucket' = '1');
  CREATE STREAM s ON t; INSERT INTO t VALUES (1, 1), (2, 1), (9, 1); OPTIMIZE t;
  DELETE FROM t WHERE id = 9; OPTIMIZE t; INSERT INTO t VALUES (2, 1), (3, 1);)sql";
const std::string kKeyless = R"sql(
  CREATE TABLE t (id INT, n INT) WITH ('binlog.enable' = 'true', 'binlog.format' = 'ROW');
  CREATE STREAM s ON t; INSERT INTO t VALUES (1, 1), (2, 2), (9, 1); DELETE FROM t WHERE id = 9;
  INSERT INTO t VALUES (3, 1);)sql";
const std::string kSink = "CREATE TABLE sink (id INT, n INT);";
const std::string kRows = "FROM t ORDER BY ALL;";
const std::string kUnchanged = "1|1 2|2 3|1";
const std::string kConsumed = "SELECT count(*), sum(n) FROM sink; SELECT count(*) FROM s";
const std::string kPurgingPipe =
    "CREATE PIPE p INGEST_MODE = 'LIST_PURGE' MAX_SKIP_BATCH_COUNT_ON_ERROR = '0' AS COPY INTO t FROM ";
const std::string kEager =
    "ALTER TABLE t SET ('snapshot.keep.duration' = '1min', 'change.data.ttl.minutes' = '1', 'binlog.ttl_seconds' = "
    "'60', 'binlog.max_extension_seconds' = '864000', 'clean-orphan-file.min-existing-time-minutes' = '0');";

void OneFile(World& world, Process& /*process*/) { world.Put("inbox/a.csv", "id,n\n1,10\n4,10\n"); }

void TwoFiles(World& world, Process& process) {
  OneFile(world, process);
  world.Put("inbox/b.csv", "id,n\n4,100\n");
}

void PlantOrphan(World& world, Process& process) {
  const auto table = process.Lake().Catalog().Snapshot()->FindTable({"main", "t"}).value();
  world.disk.Put(table::FolderOf(table) + "/base/data/a.stray", "stray", 0);
}

std::vector<Scenario> Loads() {
  return {
      {.name = "Copy",
       .setup = kKeyed,
       .prepare = TwoFiles,
       .work = "COPY INTO t FROM VOLUME inbox USING CSV PURGE = true",
       .goal = kRows,
       .goal_rows = "1|11 2|2 3|1 4|110"},
      {.name = "CopyThatAddsAColumn",
       .setup = kKeyless,
       .prepare = [](World& world, Process&) { world.Put("inbox/a.json", R"({"id": 4, "n": 1, "note": "x"})"); },
       .work = "COPY INTO t FROM VOLUME inbox USING JSON SCHEMA_EVOLUTION = true",
       .goal = kRows,
       .goal_rows = "1|1|NULL 2|2|NULL 3|1|NULL 4|1|x"},
      {.name = "PipeThatPurges",
       .setup = kKeyed + kPurgingPipe + "VOLUME inbox USING CSV PURGE = true",
       .prepare = OneFile,
       .work = "ALTER PIPE p REFRESH",
       .resumable = true,
       .goal = kRows,
       .goal_rows = "1|11 2|2 3|1 4|10",
       .goal_files = {{".csv", 0}}},
      {.name = "PipeThatWasBlocked",
       .setup = "CREATE TABLE t (id INT PRIMARY KEY, n INT) WITH ('base.file-index.hash-bucket' = '1', "
                "'change.file-index.hash-bucket' = '1'); CREATE PIPE p AS COPY INTO t FROM VOLUME inbox USING CSV",
       .prepare =
           [](World& world, Process& process) {
             world.Put("inbox/9.csv", "id,n\n1,3000000000\n2,9\n");
             world.Put("inbox/10.csv", "id,n\n1,10\n3,10\n");
             EXPECT_THROW(process.Sql("ALTER PIPE p REFRESH"), InputError);
             world.Put("inbox/8.csv", "id,n\n3,8\n");
             process.Sql("ALTER TABLE t ALTER n TYPE BIGINT");
           },
       .work = "ALTER PIPE p REFRESH",
       .resumable = true,
       .invariant = "SELECT count(*) FROM t WHERE (id, n) = (1, 3000000000) AND 3 IN (SELECT id FROM t)",
       .goal = kRows + "SELECT count(*) FROM information_schema.problems",
       .goal_rows = "1|10 2|9 3|8 0"},
      {.name = "PipeThatJoinsTwoFiles",
       .setup = kKeyless + "CREATE TABLE one AS SELECT 1 AS k;" + kPurgingPipe +
                "(SELECT id, n * k AS n FROM VOLUME inbox (id INT, n INT) USING CSV JOIN one ON true) "
                "ON_ERROR = CONTINUE PURGE = true",
       .prepare = TwoFiles,
       .work = "ALTER PIPE p REFRESH",
       .resumable = true,
       .invariant = "SELECT count(*) - (SELECT coalesce(sum(rows_loaded), 0) FROM load_history('t')), "
                    "count(*) - (SELECT count(*) FROM s), (SELECT count(*) FROM load_errors('t')) FROM t",
       .goal = kRows,
       .goal_rows = "1|1 1|10 2|2 3|1 4|10 4|100",
       .goal_files = {{".csv", 0}}},
  };
}

// The one row id = 4, in base 64: as PyArrow writes ORC, and as a CSV file in a ZIP archive.
constexpr const char* kOrc =
    "T1JDCgYSBAgBUAAKEgoCAAASDAgBEgYICBAIGAhQAEYAgAoGCAYQABgICgYIBhABGBQKBggBEAEYAxIECAAQABIECAIQABoDR01UChQKBAgBUAAK"
    "DAgBEgYICBAIGAhQAAgDEEgaCggDEBwYAyApKAEiDwgMEgEBGgJpZCAAKAAwACIICAMgACgAMAAwAToECAFQADoMCAESBggIEAgYCFAAQJBOSAFi"
    "BTIuMi4yCE0QABiAgAQiAgAMKBYwBoL0AwNPUkMX";
constexpr const char* kZip =
    "UEsDBBQAAAAIAAAAIQBKHSywBwAAAAUAAAAFAAAAYS5jc3bLTOEy4QIAUEsBAhQDFAAAAAgAAAAhAEodLLAHAAAABQAAAAUAAAAAAAAAAAAAAIAB"
    "AAAAAGEuY3N2UEsFBgAAAAABAAEAMwAAACoAAAAAAA==";

/// Here the store is called from inside a library, which must not pass an outage off as a bad file.
std::vector<Scenario> Formats() {
  const auto pipe = [](const std::string& name, const std::string& format, decltype(Scenario::prepare) prepare) {
    return Scenario{
        .name = "PipeOf" + name,
        .setup = "CREATE TABLE t (id INT);" + kPurgingPipe + "VOLUME inbox USING " + format + " PURGE = true",
        .prepare = std::move(prepare),
        .work = "ALTER PIPE p REFRESH",
        .resumable = true,
        .goal = kRows,
        .goal_rows = "4"};
  };
  const auto decoded = [](const char* text) {
    return [text](World& world, Process&) { world.Put("inbox/a", duckdb::Blob::FromBase64(text)); };
  };
  const auto parquet = [](World& world, Process& process) {
    const std::string path = world.LakeFolder() + ".parquet";
    process.Sql("COPY (SELECT 4 AS id) TO " + QuoteString(path));
    storage::LocalStore files;
    world.Put("inbox/a", ReadStored(files, path));
  };
  return {pipe("Orc", "ORC", decoded(kOrc)), pipe("Zip", "CSV", decoded(kZip)), pipe("Parquet", "PARQUET", parquet)};
}

std::vector<Scenario> Writes() {
  const std::string merge =
      "MERGE INTO t USING (VALUES (1), (2), (4)) v(k) ON id = k WHEN MATCHED AND k = 1 THEN DELETE "
      "WHEN MATCHED THEN UPDATE SET n = n + 10 WHEN NOT MATCHED THEN INSERT VALUES (k, 5)";
  return {
      {.name = "Upsert",
       .setup = kKeyed,
       .work = "INSERT INTO t VALUES (1, 10), (4, 10)",
       .goal = kRows,
       .goal_rows = "1|11 2|2 3|1 4|10"},
      {.name = "MergeWithAKey", .setup = kKeyed, .work = merge, .goal = kRows, .goal_rows = "2|12 3|1 4|5"},
      {.name = "MergeWithoutAKey", .setup = kKeyless, .work = merge, .goal = kRows, .goal_rows = "2|12 3|1 4|5"},
      {.name = "Overwrite",
       .setup = kKeyed,
       .work = "INSERT OVERWRITE t SELECT id, n + 1 FROM t WHERE id > 1",
       .goal = kRows,
       .goal_rows = "2|3 3|2"},
      {.name = "TransactionOnTwoTables",
       .setup = kKeyed,
       .work = "BEGIN; CREATE TABLE u AS FROM t WHERE id = 2; DELETE FROM t WHERE id = 2; COMMIT",
       .goal = kRows + "FROM u",
       .goal_rows = "1|1 3|1 2|2"},
  };
}

std::vector<Scenario> Optimizing() {
  const std::string folded = "FROM t$base ORDER BY ALL;";
  const std::string files = "SELECT count(*), sum(record_count) FROM t$files";
  return {
      {.name = "Fold",
       .setup = kKeyed,
       .work = "OPTIMIZE t",
       .resumable = true,
       .goal = folded,
       .goal_rows = kUnchanged},
      {.name = "FoldOnTwoThreadsWithTombstones",
       .setup = "CREATE TABLE t (id INT PRIMARY KEY, n INT) WITH ('sequence.field' = 'n', "
                "'base.file-index.hash-bucket' = '2', 'change.file-index.hash-bucket' = '2');"
                "INSERT INTO t SELECT i, 5 FROM range(6) r(i); OPTIMIZE t; DELETE FROM t WHERE id > 1",
       .work = "OPTIMIZE t",
       .resumable = true,
       .goal = folded + "BEGIN; INSERT INTO t VALUES (3, 4); SELECT count(*) FROM t; ROLLBACK",
       .goal_rows = "0|5 1|5 2",
       .threads = 2},
      {.name = "RewriteWithAKey",
       .setup = kKeyed + "OPTIMIZE t",
       .work = "OPTIMIZE t FULL",
       .resumable = true,
       .goal = folded + files,
       .goal_rows = kUnchanged + " 1|3"},
      {.name = "RewriteWithAnIndex",
       .setup = kKeyless + "CREATE INDEX i ON t USING BLOOM (n)",
       .work = "OPTIMIZE t MAJOR",
       .resumable = true,
       .goal = "SELECT id FROM t WHERE n = 2;" + files,
       .goal_rows = "2 1|3"},
  };
}

std::vector<Scenario> PutOffWork() {
  const std::string busy = kKeyed + BusyWrites("t", "(1, 0)");
  const std::string inlined = "SELECT count(*) FROM t$change";
  // A row in each of many partitions, which a stream's read leaves out of the base store.
  const std::string scattered = R"sql(
    CREATE TABLE t (id INT PRIMARY KEY, n INT) PARTITIONED BY (n) WITH ('binlog.enable' = 'true',
      'binlog.format' = 'ROW', 'change.file-index.hash-bucket' = '1', 'self-optimizing.minor.trigger.interval' = '1h');
    CREATE STREAM s ON t; INSERT INTO t SELECT i, i FROM range(33) r(i);)sql";
  return {
      {.name = "InlinedUpsert",
       .setup = busy,
       .work = "INSERT INTO t VALUES (1, 10), (4, 10)",
       .goal = kRows + inlined,
       .goal_rows = "1|11 2|2 3|1 4|10 18",
       .goal_files = {{".parquet", 12}}},
      {.name = "InlinedUpdate",
       .setup = busy,
       .work = "UPDATE t SET n = n + 1 WHERE id = 1",
       .goal = kRows,
       .goal_rows = "1|2 2|2 3|1"},
      {.name = "FoldOfInlinedRows",
       .setup = busy,
       .work = "OPTIMIZE t; VACUUM t",
       .resumable = true,
       .goal = "FROM t$base ORDER BY ALL;" + inlined,
       .goal_rows = kUnchanged + " 16"},
      {.name = "AlterOverInlinedRows",
       .setup = busy,
       .work = "ALTER TABLE t ADD COLUMN note STRING, ALTER COLUMN n TYPE BIGINT",
       .goal = kRows + inlined,
       .goal_rows = "1|1|NULL 2|2|NULL 3|1|NULL 16"},
      {.name = "ConsumeAheadOfTheFold",
       .setup = scattered + kSink,
       .work = "INSERT INTO sink SELECT id, n FROM s",
       .goal = kConsumed + "; SELECT count(*) FROM t$base",
       .goal_rows = "33|528 0 0"},
      {.name = "FoldBehindTheBinlog",
       .setup = scattered + "FROM s; UPDATE t SET n = 0 WHERE id > 1; INSERT INTO t VALUES (1, 7)",
       .work = "OPTIMIZE t",
       .resumable = true,
       .goal = "SELECT count(*), sum(n) FROM t$base; SELECT count(*) FROM s",
       .goal_rows = "33|7 97"},
  };
}

std::vector<Scenario> Cleanups() {
  return {
      {.name = "Expiry",
       .setup = kKeyed + kEager + "OPTIMIZE t FULL; ALTER STREAM s ACK THROUGH 2",
       .prepare = [](World& world, Process&) { world.clock.Advance(kDay); },
       .work = "CALL expire_snapshots('t', older_than => now() + INTERVAL 2 DAY)",
       .resumable = true,
       .goal = kRows + "SELECT count(*) FROM t$snapshots; SELECT count(*) FROM s",
       .goal_rows = kUnchanged + " 1 3"},
      {.name = "GarbageAndOrphans",
       .setup = kKeyless + kEager + "OPTIMIZE t FULL",
       .prepare =
           [](World& world, Process& process) {
             world.clock.Advance(kHour);
             process.Sql("VACUUM t");
             world.clock.Advance(kHour);
             PlantOrphan(world, process);
           },
       .work = "VACUUM t",
       .resumable = true,
       .goal = kRows,
       .goal_rows = kUnchanged,
       .goal_files = {{".stray", 0}, {".parquet", 2}}},
      {.name = "RemoveOrphanFiles",
       .setup = kKeyed,
       .prepare = PlantOrphan,
       .work = "CALL remove_orphan_files('t', older_than => now() + INTERVAL 1 DAY); VACUUM t",
       .resumable = true,
       .goal = kRows,
       .goal_rows = kUnchanged,
       .goal_files = {{".stray", 0}}},
      {.name = "LedgerOfAPipe",
       .setup = kKeyless + "DROP STREAM s; CREATE PIPE p AS COPY INTO t FROM VOLUME inbox USING CSV",
       .prepare =
           [](World& world, Process& process) {
             TwoFiles(world, process);
             process.Sql("ALTER PIPE p REFRESH");
             world.clock.Advance(8 * kDay);
           },
       .work = "VACUUM t; ALTER PIPE p REFRESH",
       .resumable = true,
       .invariant = kRows,
       .goal = "SELECT count(*) FROM t",
       .goal_rows = "6"},
      {.name = "DroppedTable",
       .setup = "CREATE TABLE t AS SELECT 1 AS id; CREATE TABLE u AS SELECT 2 AS id; DROP TABLE u",
       .prepare = [](World& world, Process&) { world.clock.Advance(8 * kDay); },
       .work = "VACUUM",
       .resumable = true,
       .goal = kRows,
       .goal_rows = "1",
       .goal_files = {{".parquet", 1}}},
      {.name = "DropWithPurge",
       .setup = "CREATE TABLE t AS SELECT 1 AS id; CREATE TABLE u AS SELECT 2 AS id",
       .work = "DROP TABLE u PURGE",
       .goal = kRows,
       .goal_rows = "1"},
  };
}

std::vector<Scenario> Consumers() {
  return {
      {.name = "Consume",
       .setup = kKeyed + kSink,
       .work = "INSERT INTO sink SELECT id, n FROM s",
       .goal = kConsumed,
       .goal_rows = "7|8 0"},
      {.name = "Acknowledge",
       .setup = kKeyed,
       .work = "ALTER STREAM s ACK THROUGH 2",
       .goal = "SELECT id, n FROM s",
       .goal_rows = "2|1 2|2 3|1"},
      {.name = "PipeFromAStream",
       .setup = kKeyless + kSink +
                "CREATE PIPE p MAX_SKIP_BATCH_COUNT_ON_ERROR = '0' AS INSERT INTO sink SELECT id, n FROM s",
       .work = "ALTER PIPE p REFRESH",
       .resumable = true,
       .goal = kConsumed,
       .goal_rows = "5|6 0"},
      {.name = "PipeToAVolume",
       .setup = kKeyless + "CREATE PIPE p AS COPY INTO VOLUME outbox FROM s USING PARQUET",
       .work = "ALTER PIPE p REFRESH",
       .resumable = true,
       .goal = "SELECT count(*), sum(n) FROM VOLUME outbox USING PARQUET",
       .goal_rows = "5|6"},
  };
}

std::vector<Scenario> SchemaChanges() {
  return {
      {.name = "AlterColumns",
       .setup = kKeyed,
       .work = "ALTER TABLE t ADD COLUMN note STRING DEFAULT 'x', ALTER COLUMN n TYPE BIGINT, RENAME COLUMN id TO k",
       .goal = "SELECT k, n, note FROM t ORDER BY k",
       .goal_rows = "1|1|x 2|2|x 3|1|x"},
      {.name = "AlterMergeRules",
       .setup = kKeyed,
       .work = "ALTER TABLE t SET ('fields.n.aggregate-function' = 'max'), ADD COLUMN m INT",
       .goal = "FROM t$base ORDER BY ALL",
       .goal_rows = "1|1|NULL 2|2|NULL 3|1|NULL"},
      {.name = "AddKey",
       .setup = kKeyless,
       .work = "ALTER TABLE t ADD PRIMARY KEY (id), SET ('base.file-index.hash-bucket' = '1'), RENAME COLUMN n TO m",
       .goal = "BEGIN; INSERT INTO t VALUES (1, 7);" + kRows + "ROLLBACK",
       .goal_rows = "1|7 2|2 3|1"},
  };
}

std::vector<Scenario> Refreshes() {
  const std::string totals = "CREATE DYNAMIC TABLE d AS SELECT n, count(*) AS c, max(id) AS top FROM t GROUP BY n;";
  const std::string write = "BEGIN; DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (4, 2); COMMIT;";
  const std::string goal = "FROM d ORDER BY ALL";
  const std::string goal_rows = "1|1|1 2|2|4";
  return {
      {.name = "CreateDynamicTable", .setup = kKeyed + write, .work = totals, .goal = goal, .goal_rows = goal_rows},
      {.name = "RefreshFromAKey",
       .setup = kKeyed + totals + write,
       .work = "REFRESH DYNAMIC TABLE d",
       .goal = goal,
       .goal_rows = goal_rows},
      {.name = "FullRefresh",
       .setup = kKeyless + totals + write,
       .work = "REFRESH DYNAMIC TABLE d FULL",
       .goal = goal,
       .goal_rows = goal_rows},
      // The second refresh shows whether the hidden table has kept in step.
      {.name = "RefreshesOfTwoPaths",
       .setup = kKeyless + totals + "CREATE DYNAMIC TABLE e AS SELECT id, c FROM t LEFT JOIN d USING (n);" + write +
                "OPTIMIZE t FULL",
       .work = "REFRESH DYNAMIC TABLE e; DELETE FROM t WHERE id = 4; REFRESH DYNAMIC TABLE e",
       .resumable = true,
       .invariant = "SELECT list(id * 10 + c ORDER BY id) IN ([12, 21, 32], [11, 22, 42], [11, 21]) FROM e",
       .goal = "FROM e ORDER BY ALL; SELECT count(*) FROM information_schema.problems",
       .goal_rows = "1|1 2|1 0"},
  };
}

std::vector<Scenario> Scenarios() {
  std::vector<Scenario> all;
  for (const auto group :
       {Loads, Formats, Writes, Optimizing, PutOffWork, Cleanups, Consumers, SchemaChanges, Refreshes}) {
    std::ranges::move(group(), std::back_inserter(all));
  }
  return all;
}

Scenario Named(const std::string& name) {
  const std::vector<Scenario> all = Scenarios();
  return *std::ranges::find(all, name, &Scenario::name);
}

/// A plain run's share: the lost replies of the work's last commit, and a few points more.
std::vector<Fault> Share(const Sweep& sweep) {
  constexpr size_t kRandomPoints = 14;
  const std::vector<Fault> all = sweep.Faults();
  std::vector<Fault> share;
  for (const Fault& fault : all) {
    if (fault.mode == Mode::kAppliedThenDown) share = {fault, {fault.call, Mode::kAppliedButFailed}};
  }
  std::mt19937 random(all.size());
  constexpr size_t kAbsences = 4;
  std::vector<Fault> absences;
  std::ranges::copy_if(all, std::back_inserter(absences), [&](const Fault& fault) {
    return fault.mode == Mode::kNotThere && sweep.CallAt(fault).subject.find("box") != std::string::npos;
  });
  std::ranges::sample(absences, std::back_inserter(share), kAbsences, random);
  std::ranges::sample(all, std::back_inserter(share), kRandomPoints, random);
  return share;
}

class FaultSweep : public ::testing::TestWithParam<std::string> {
 public:
  static void TearDownTestSuite() {
    std::cout << Formatted("fault points reached: {} of {}, and {} more in recovery\n", reached, points, in_recovery);
  }

  static inline int64_t points = 0;
  static inline int64_t reached = 0;
  static inline int64_t in_recovery = 0;
};

TEST_P(FaultSweep, KeepsEveryPromise) {
  Sweep sweep(Named(GetParam()));
  const std::vector<Fault> faults = SweepsAll() ? sweep.Faults() : Share(sweep);
  int violations = 0;
  for (const Fault& fault : faults) {
    const std::string violation = sweep.Try(fault);
    if (violation.empty()) continue;
    ADD_FAILURE() << violation;
    ASSERT_LT(++violations, 5);
  }
  EXPECT_GE(sweep.Faults().size(), 60);
  // On two threads, both may read what one would have cached for the other, so the last few calls may not come.
  EXPECT_GE(sweep.reached, Named(GetParam()).threads == 1 ? std::ssize(faults) : std::ssize(faults) / 2);
  EXPECT_GT(sweep.reached_in_recovery, 0);
  points += std::ssize(sweep.Faults());
  reached += sweep.reached;
  in_recovery += sweep.reached_in_recovery;
}

std::vector<std::string> Names() {
  std::vector<std::string> names;
  for (const Scenario& scenario : Scenarios()) names.push_back(scenario.name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(Of, FaultSweep, ::testing::ValuesIn(Names()), [](const auto& test) { return test.param; });

/// What the sweep says of a scenario whose first call fails, if the calls that match are silently skipped.
std::string WithSkipped(const std::string& scenario, std::string_view name, std::string_view subject = "") {
  Sweep sweep(Named(scenario));
  sweep.Skip([&](const Call& call) { return call.name == name && call.subject.starts_with(subject); });
  return sweep.Try({});
}

TEST(FaultSweepChecks, FindASkippedSync) { EXPECT_THAT(WithSkipped("Upsert", "sync"), HasSubstr(".metadata.json")); }

TEST(FaultSweepChecks, FindALostRow) {
  EXPECT_THAT(WithSkipped("Upsert", "commit"), HasSubstr("is [1|1 2|2 3|1], not"));
}

TEST(FaultSweepChecks, FindADoubledRow) {
  Scenario kept = Named("PipeThatPurges");
  kept.setup = kKeyed + "CREATE PIPE p AS COPY INTO t FROM VOLUME inbox USING CSV";
  kept.goal_files.clear();
  // Or the ledger's gap would be found first.
  kept.invariant = "SELECT 1";
  Sweep sweep(kept);
  sweep.Skip([](const Call& call) { return call.subject.starts_with("INSERT INTO moulin_loads"); });
  EXPECT_THAT(sweep.Try(sweep.Faults().back()), ContainsRegex(R"(4\|[23]0)"));
}

TEST(FaultSweepChecks, FindAFileThatCleanupLeft) {
  EXPECT_THAT(WithSkipped("GarbageAndOrphans", "delete"), HasSubstr("the count of .parquet"));
}

TEST(FaultSweepChecks, FindAnOutageThatIsCalledSomethingElse) {
  Sweep sweep(Named("Upsert"));
  sweep.Skip([](const Call& call) { return call.name == "sync" ? throw InputError("a bad row") : false; });
  EXPECT_THAT(sweep.Try({}), HasSubstr("of the wrong kind"));
}

TEST(LostReply, Case26TheRowsAppearOnceAndNoFileIsCleanedUp) {
  for (const bool catalog_stays_down : {false, true}) {
    World world;
    Process process(world);
    process.Sql(kKeyed);
    bool lost = false;
    process.gate.Set([&](const Call& call, const auto& apply) {
      if (lost && catalog_stays_down && call.side == Side::kCatalog) throw UnavailableError("the catalog is down");
      apply();
      if (call.name == "commit" && !std::exchange(lost, true)) throw UnavailableError("the connection broke");
    });
    const auto insert = [&] { process.Sql("INSERT INTO t VALUES (1, 10), (4, 10)"); };
    if (catalog_stays_down) {
      EXPECT_THAT(insert, ThrowsMessage<UnknownOutcomeError>(HasSubstr("may or may not have landed")));
    } else {
      insert();
    }
    process.gate.Set(nullptr);
    EXPECT_TRUE(lost);
    EXPECT_EQ(process.Sql("CALL remove_orphan_files('t', older_than => now() + INTERVAL 1 DAY); VACUUM"), "");
    EXPECT_EQ(Process(world).Ask().at("t"), "1|11 2|2 3|1 4|10");
  }
}

}  // namespace
}  // namespace moulin::testing
