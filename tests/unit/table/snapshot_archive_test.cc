#include "table/cleanup/archiving.h"

#include <filesystem>

#include "common/format.h"
#include "storage/url.h"
#include "support/test_lake.h"

namespace moulin::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using ::testing::ThrowsMessage;

/// Version N of `t` has the rows 1 to N, in files that have since been rewritten.
class SnapshotArchive : public LakeTest {
 protected:
  static constexpr int kVersions = 600;

  SnapshotArchive() {
    Sql("CREATE TABLE t (id INT)");
    for (int id = 1; id <= kVersions; ++id) {
      Sql(Formatted("INSERT INTO t VALUES ({})", id));
      if (id == 20) Sql("CALL create_tag('t', 'twenty')");
      if (id % 100 == 0) Sql("OPTIMIZE t FULL");
      clock_.Advance(kMinute);
    }
    // Cheaper than as many more commits.
    Change([](table::PendingCommit& commit) {
      for (int i = 0; i < 1000; ++i) commit.AddBaseSnapshot({});
    });
    Sql("VACUUM t");
  }

  table::TablePtr T() { return Lake().Load(Lake().Catalog().Snapshot()->FindTable({"main", "t"}).value()); }

  void Change(const std::function<void(table::PendingCommit&)>& change) {
    table::NewFiles files(Lake());
    ChangeTable(Lake(), files, T()->record.id,
                [&](table::PendingCommit& commit, catalog::Reader& /*now*/) { change(commit); });
  }

  std::string RowsAt(const std::string& version) {
    return Sql(Formatted("SELECT count(*), max(id) FROM t AT (VERSION => {})", version)).at(0);
  }

  void ExpectVersionsFrom(int first) {
    for (int version = first; version <= kVersions; version += 7) {
      ASSERT_EQ(RowsAt(std::to_string(version)), Formatted("{0}|{0}", version));
    }
    EXPECT_EQ(RowsAt("'twenty'"), "20|20");
  }

  /// Twice, as files go only after their grace.
  void CleanUp() {
    Sql("VACUUM t");
    clock_.Advance(11 * kMinute);
    Sql("VACUUM t");
    Reopen();
  }
};

TEST_F(SnapshotArchive, LoseAnErasedRowFromEveryVersion) {
  Sql("ERASE FROM t WHERE id = 10");
  Reopen();
  EXPECT_THAT(table::ArchiveFilesOf(T()->Base()), SizeIs(2));
  for (int version = 11; version <= kVersions; version += 7) {
    ASSERT_EQ(RowsAt(std::to_string(version)), Formatted("{}|{}", version - 1, version));
  }
  EXPECT_EQ(RowsAt("'twenty'"), "19|20");
  EXPECT_THAT(Sql("CALL remove_orphan_files('t', older_than => now() + INTERVAL 1 YEAR)"), IsEmpty());
}

TEST_F(SnapshotArchive, KeepEveryVersionOutOfTheMetadataUntilItExpires) {
  EXPECT_THAT(table::ArchiveFilesOf(T()->Base()), SizeIs(2));
  EXPECT_THAT(T()->Base().snapshots, SizeIs(1606 - 500 + 1)) << "the tag's snapshot stays";
  EXPECT_THAT(Sql("SELECT count(*) FROM t$snapshots UNION ALL SELECT count(*) FROM t$history"),
              ElementsAre("1606", "1606"));
  Sql("ALTER TABLE t ADD COLUMN note STRING");
  const int64_t version = T()->record.version;
  CleanUp();
  EXPECT_EQ(T()->record.version, version) << "cleanup had nothing to commit";
  EXPECT_THAT(Sql("CALL remove_orphan_files('t', older_than => now() + INTERVAL 1 YEAR)"), IsEmpty());
  ExpectVersionsFrom(1);

  // Into the second archive file.
  clock_.Advance(7 * kHour);
  CleanUp();
  EXPECT_THAT(table::ArchiveFilesOf(T()->Base()), SizeIs(1));
  EXPECT_THAT([&] { RowsAt("300"); }, ThrowsMessage<InputError>(HasSubstr("has expired")));
  ExpectVersionsFrom(330);
  EXPECT_THAT(Sql("CALL remove_orphan_files('t', older_than => now() + INTERVAL 1 YEAR)"), IsEmpty());
  Sql("CALL rollback_to_transaction('t', 333)");
  EXPECT_THAT(Sql("SELECT count(*) FROM t"), ElementsAre("333"));

  Sql("CALL drop_tag('t', 'twenty')");
  clock_.Advance(kDay);
  CleanUp();
  EXPECT_THAT(table::ArchiveFilesOf(T()->Base()), IsEmpty());
  EXPECT_THAT(Sql("SELECT count(*) FROM t$snapshots"), ElementsAre("1"));
  EXPECT_THAT(Sql("CALL remove_orphan_files('t', older_than => now() + INTERVAL 1 YEAR)"), IsEmpty());
}

TEST_F(SnapshotArchive, AreCheckedUntilAnotherEngineExpiresWhatFollowsThem) {
  const std::string part = table::ArchiveFilesOf(T()->Base()).at(0);
  std::filesystem::remove(storage::LocalPath(part));
  Reopen();
  EXPECT_THAT(CheckTable(Lake(), T()->record).problems, ElementsAre(HasSubstr(part)));
  EXPECT_THAT([&] { RowsAt("5"); }, ThrowsMessage<CorruptError>(HasSubstr(part)));
  Sql("INSERT INTO t VALUES (0)");

  Change([](table::PendingCommit& commit) {
    iceberg::TableMetadata& base = commit.Edit(table::Store::kBase);
    base.RemoveSnapshots({base.snapshots.at(table::FirstUnarchived(base))->id});
  });
  EXPECT_THAT([&] { RowsAt("400"); }, ThrowsMessage<InputError>(HasSubstr("another engine removed")));
  ExpectVersionsFrom(510);
}

}  // namespace
}  // namespace moulin::testing
