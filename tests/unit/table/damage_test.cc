// Damages each file of a small lake in each way. MOULIN_DAMAGE_ROUNDS repeats the sweep with other seeds.

#include <fstream>
#include <iostream>
#include <random>

#include "columnar/engine/block_checksums.h"
#include "common/format.h"
#include "storage/checksums.h"
#include "storage/url.h"
#include "support/test_lake.h"

namespace moulin::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Lines = std::vector<std::string>;

/// Absent for a missing file.
using Content = std::optional<std::string>;

std::string Read(const fs::path& path) {
  std::string bytes(fs::file_size(path), '\0');
  std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

void Put(const fs::path& path, const Content& content) {
  fs::remove(path);
  if (content) std::ofstream(path, std::ios::binary) << *content;
}

std::string Flipped(std::string bytes, size_t bit) {
  bytes[bit / 8] = static_cast<char>(bytes[bit / 8] ^ (1 << (bit % 8)));
  return bytes;
}

struct StoredFile {
  fs::path path;
  std::string table;
  std::string kind;
  std::string bytes;
};

std::string KindOf(const fs::path& path, const std::string& bytes) {
  const std::string name = path.filename();
  const std::string folder = path.parent_path().filename();
  const std::string store = path.parent_path().parent_path().filename();
  if (name.ends_with(".puffin")) return "index";
  if (name.ends_with(".stats")) return "statistics";
  if (name.ends_with(".json")) return "metadata";
  if (name.ends_with(".avro")) return name.starts_with("snap-") ? "manifest list" : "manifest";
  if (folder != "data") return folder == "metadata" ? "partition statistics" : folder;
  if (store != "base") return store.substr(0, store.find('-'));
  return bytes.find("file_path") == std::string::npos ? "data" : "position deletes";
}

/// What each table is asked: its rows, with and without filters, its old versions and its streams.
const std::map<std::string, Lines> kQueries = {
    {"t",
     {"SELECT count(*), sum(hash(t)) FROM t", "SELECT id FROM t WHERE code = md5('1234')",
      "SELECT count(*), sum(hash(o)) FROM t AT (VERSION => 1) o", "SELECT count(*), sum(hash(s)) FROM s",
      "SELECT count(*), sum(hash(c)) FROM t$change c"}},
    {"p", {"FROM p ORDER BY id", "FROM p WHERE id = 2", "FROM p AT (VERSION => 1) ORDER BY id"}},
    {"u", {"FROM u ORDER BY n", "SELECT count(*) FROM u WHERE n > 11", "FROM u AT (VERSION => 1) ORDER BY n"}}};

class Damage : public LakeTest {
 protected:
  Damage() {
    const std::string small =
        "'base.file-index.hash-bucket' = '1', 'change.file-index.hash-bucket' = '1', "
        "'write.metadata.previous-versions-max' = '1'";
    Sql(Formatted(R"(
        CREATE TABLE t (id INT PRIMARY KEY, code STRING) WITH ({0}, 'binlog.enable' = 'true', 'binlog.format' = 'ROW');
        CREATE STREAM s ON t;
        INSERT INTO t SELECT range, md5(range::STRING) FROM range(2000); OPTIMIZE t;
        UPDATE t SET code = 'new' WHERE id < 3; OPTIMIZE t; CREATE INDEX i ON t (code); ANALYZE t;

        CREATE TABLE p (id INT PRIMARY KEY, ver INT) WITH ({0}, 'sequence.field' = 'ver');
        INSERT INTO p SELECT range, 5 FROM range(20); OPTIMIZE p; DELETE FROM p WHERE id = 1; OPTIMIZE p;
        INSERT INTO p VALUES (1, 4), (2, 6);

        CREATE TABLE u (n INT) WITH ('write.metadata.previous-versions-max' = '1');
        INSERT INTO u VALUES (1), (2), (3); INSERT OVERWRITE u VALUES (11), (12), (13))",
                  small));
    // Files that are only waiting to be deleted are nobody's concern.
    clock_.Advance(11 * kMinute);
    Sql("VACUUM");
    for (const auto& entry : fs::recursive_directory_iterator(folder_.Path("lake/warehouse/main"))) {
      if (!entry.is_regular_file()) continue;
      const std::string table = fs::relative(entry.path(), folder_.Path("lake/warehouse/main")).string().substr(0, 1);
      const std::string bytes = Read(entry.path());
      files_.push_back({entry.path(), table, KindOf(entry.path(), bytes), bytes});
    }
    std::ranges::sort(files_, {},
                      [](const StoredFile& file) { return std::tuple(file.table, file.kind, file.bytes.size()); });
    for (const auto& [table, queries] : kQueries) {
      for (const std::string& query : queries) answers_[query] = Sql(query);
    }
  }

  const StoredFile& Largest(const std::string& table, const std::string& kind) const {
    return *std::find_if(files_.rbegin(), files_.rend(),
                         [&](const StoredFile& file) { return file.table == table && file.kind == kind; });
  }

  /// By the name of the damage.
  std::map<std::string, Content> DamagedCopies(const StoredFile& file) {
    const std::string& bytes = file.bytes;
    const auto below = [&](size_t limit) { return random_() % limit; };
    std::string zeroed = bytes;
    while (zeroed == bytes) {
      const size_t at = below(bytes.size());
      std::fill_n(&zeroed[at], std::min<size_t>(512, bytes.size() - at), '\0');
    }
    // The only index, or statistics file, is swapped for another in the same format.
    std::vector<const StoredFile*> others;
    for (const auto& format :
         {+[](const StoredFile& of) { return of.kind; }, +[](const StoredFile& of) { return of.bytes.substr(0, 4); }}) {
      if (!others.empty()) break;
      for (const StoredFile& other : files_) {
        if (format(other) == format(file) && other.bytes != bytes) others.push_back(&other);
      }
    }
    return {{"missing", std::nullopt},
            {"empty", ""},
            {"truncated", bytes.substr(0, below(bytes.size()))},
            {"flipped", Flipped(bytes, below(8 * bytes.size()))},
            {"zeroed", zeroed},
            {"swapped", others.at(below(others.size()))->bytes}};
  }

  /// Adds a fault unless the statement works, or fails with an error that names the file and says what to do.
  std::optional<Lines> Try(const std::string& statement, const StoredFile& file, Lines& faults) {
    try {
      return Sql(statement);
    } catch (const Error& error) {
      const std::string_view message = error.what();
      if (message.find(file.path.string()) == std::string::npos || message.find("restore it") == std::string::npos) {
        faults.push_back(Formatted("{} fails with: {}", statement, message));
      }
      ++counts_["errors that name the file"];
      return std::nullopt;
    }
  }

  void Ask(const StoredFile& file, Lines& faults) {
    for (const std::string& query : kQueries.at(file.table)) {
      const auto rows = Try(query, file, faults);
      if (rows && *rows != answers_.at(query)) faults.push_back(query + " gives a wrong answer");
      if (rows == answers_.at(query)) ++counts_["right answers"];
    }
  }

  Lines Findings(const std::string& table) {
    table::CheckReport report = CheckTable(Lake(), Lake().Catalog().Snapshot()->FindTable({"main", table}).value());
    report.problems.insert(report.problems.end(), report.warnings.begin(), report.warnings.end());
    return report.problems;
  }

  /// What a new process does wrong while the file has this content.
  Lines FaultsWith(const StoredFile& file, const Content& content) {
    Put(file.path, content);
    Reopen();
    Lines faults;
    Ask(file, faults);
    const Lines findings = Findings(file.table);
    const bool named = findings.size() == 1 && findings[0].find(file.path.string()) != std::string::npos;
    const bool not_built_yet = file.kind == "index" && !content;
    if (!named && !not_built_yet) faults.push_back("check finds: " + Join(findings, "; "));
    Put(file.path, file.bytes);
    return faults;
  }

  void PrintCounts() const {
    for (const auto& [what, count] : counts_) std::cout << Formatted("{:6} {}\n", count, what);
  }

  std::vector<StoredFile> files_;
  std::map<std::string, Lines> answers_;
  std::map<std::string, int> counts_;
  std::mt19937_64 random_{1};  // NOLINT(*-msc*,*-random-generator-seed): the same damage every time.
};

TEST_F(Damage, EveryFileDamagedInEveryWayGivesTheRightAnswerOrItsNameAndCheckFindsIt) {
  const char* rounds = std::getenv("MOULIN_DAMAGE_ROUNDS");  // NOLINT(concurrency-mt-unsafe)
  std::set<std::string> kinds;
  for (int64_t round = ParseInteger(rounds != nullptr ? rounds : "").value_or(1); round > 0; --round) {
    for (const StoredFile& file : files_) {
      kinds.insert(file.kind);
      for (const auto& [damage, content] : DamagedCopies(file)) {
        EXPECT_THAT(FaultsWith(file, content), IsEmpty()) << damage << " " << file.kind << " " << file.path;
        ++counts_["damaged files"];
      }
    }
  }
  counts_["files"] = static_cast<int>(files_.size());
  PrintCounts();
  EXPECT_THAT(kinds, ElementsAre("binlog", "change", "data", "index", "manifest", "manifest list", "metadata",
                                 "partition statistics", "position deletes", "statistics", "tombstones"));
  EXPECT_GT(counts_["errors that name the file"], counts_["damaged files"]);
}

TEST_F(Damage, TheSweepFiresOnAWrongAnswerAnUnnamedFileAndASilentCheck) {
  const StoredFile& file = Largest("u", "data");
  EXPECT_THAT(FaultsWith(file, file.bytes), ElementsAre("check finds: "));
  const StoredFile& other = Largest("t", "data");
  Put(other.path, "");
  EXPECT_THAT(FaultsWith(Largest("t", "statistics"), ""), Contains(HasSubstr("fails with")));
  Put(other.path, other.bytes);
  Sql("INSERT INTO u VALUES (14)");
  EXPECT_THAT(FaultsWith(file, file.bytes), Contains(HasSubstr("wrong answer")));
}

TEST_F(Damage, MaintenanceNeitherSpreadsItNorDeletesWhatItHides) {
  const fs::path lake = folder_.Path("lake");
  const fs::path sound = folder_.Path("sound");
  const auto copy_closed = [&](const fs::path& from, const fs::path& to) {
    session_.reset();
    lake_.reset();
    fs::remove_all(to);
    fs::copy(from, to, fs::copy_options::recursive);
  };
  copy_closed(lake, sound);
  for (const StoredFile& file : files_) {
    const auto copies = DamagedCopies(file);
    const auto& [damage, content] = *std::next(copies.begin(), counts_["damaged files"]++ % std::ssize(copies));
    Put(file.path, content);
    Reopen();
    Lines faults;
    for (const std::string_view statement :
         {"CALL remove_orphan_files('{}', older_than => now() + INTERVAL 30 DAY)", "OPTIMIZE {}", "OPTIMIZE {} FULL",
          "CALL rewrite_manifests('{}')", "VACUUM {}"}) {
      if (Try(std::vformat(statement, std::make_format_args(file.table)), file, faults)) ++counts_["statements done"];
    }
    Put(file.path, file.bytes);
    Reopen();
    for (const std::string& query : kQueries.at(file.table)) EXPECT_EQ(Sql(query), answers_.at(query)) << query;
    EXPECT_THAT(faults, IsEmpty());
    EXPECT_THAT(Findings(file.table), IsEmpty());
    ASSERT_FALSE(HasFailure()) << damage << " " << file.kind << " " << file.path;
    copy_closed(sound, lake);
  }
  PrintCounts();
  EXPECT_GT(counts_["errors that name the file"], std::ssize(files_));
}

TEST_F(Damage, AnOldVersionThatCannotBeRestoredCanBeExpired) {
  const std::string list = Sql("SELECT manifest_list FROM u$snapshots ORDER BY committed_at LIMIT 1").at(0);
  Put(storage::LocalPath(list), "");
  Reopen();
  EXPECT_THAT(Findings("u"), ElementsAre(HasSubstr(list)));
  Sql("CALL expire_snapshots('u', older_than => now() + INTERVAL 1 DAY, retain_last => 1)");
  EXPECT_THAT(Findings("u"), IsEmpty());
  EXPECT_THAT(Sql("FROM u ORDER BY n"), ElementsAre("11", "12", "13"));
}

TEST_F(Damage, CheckNamesEachOfManyDamagedFiles) {
  std::vector<const StoredFile*> damaged;
  for (const StoredFile& file : files_) {
    if (file.table == "t" && file.path.extension() == ".parquet") damaged.push_back(&file);
  }
  for (const StoredFile* file : damaged) Put(file->path, Flipped(file->bytes, 100));
  Reopen();
  const Lines findings = Findings("t");
  EXPECT_EQ(findings.size(), damaged.size());
  for (const StoredFile* file : damaged) {
    EXPECT_THAT(findings, Contains(HasSubstr(file->path)));
    Put(file->path, file->bytes);
  }
}

TEST_F(Damage, AFlipInAnyByteOfAParquetFileIsFound) {
  const StoredFile& file = Largest("t", "data");
  ASSERT_GT(file.bytes.size(), 32 << 10);
  storage::LocalStore store;
  std::fstream out(file.path, std::ios::binary | std::ios::in | std::ios::out);
  const auto write = [&](size_t at, char byte) { out.seekp(static_cast<int64_t>(at)).put(byte).flush(); };
  for (size_t at = 0; at < file.bytes.size(); ++at) {
    write(at, static_cast<char>(file.bytes[at] ^ (1 << (at % 8))));
    EXPECT_THROW(columnar::VerifyAllBlocks(store, "file://" + file.path.string()), CorruptError) << at;
    write(at, file.bytes[at]);
  }
  std::cout << file.bytes.size() << " flips\n";
}

TEST_F(Damage, AnyRangeIsReadRightAndOnlyItsOwnBlocksAreVerified) {
  constexpr size_t kBlock = 16 << 10;
  const StoredFile& file = Largest("t", "data");
  Put(file.path, Flipped(file.bytes, 8 * (kBlock + 100)));
  storage::LocalStore store;
  Cache cache(1 << 20);
  const auto reader = columnar::OpenVerified(store, cache, "file://" + file.path.string());
  for (int i = 0; i < 2000; ++i) {
    const size_t at = random_() % file.bytes.size();
    std::string bytes(1 + (random_() % (i % 2 == 0 ? 300 : 3 * kBlock)), '\0');
    if (at < 4 + (2 * kBlock) && at + bytes.size() > 4 + kBlock) {
      EXPECT_THROW(reader->ReadAt(static_cast<int64_t>(at), bytes), CorruptError);
    } else {
      const std::string expected = file.bytes.substr(at, bytes.size());
      bytes.resize(reader->ReadAt(static_cast<int64_t>(at), bytes));
      ASSERT_EQ(bytes, expected) << at;
    }
  }
  Put(file.path, file.bytes);
}

TEST(Checksums, AreCrc32cAndOtherEnginesNamesPromiseNone) {
  EXPECT_EQ(storage::ChecksumIn("s3://b/00001-" + storage::ChecksumUuid("123456789") + ".metadata.json"), 0xE3069283);
  const std::string ours = storage::ChecksumUuid("") + storage::BlockChecksumsUuid();
  for (const std::string& url :
       {"/t/00000-0-" + NewUuid() + "-00001.parquet", "/" + ours + "/a.parquet", std::string()}) {
    EXPECT_FALSE(storage::ChecksumIn(url));
    EXPECT_THAT(storage::BlockChecksumsUuidIn(url), IsEmpty());
  }
}

}  // namespace
}  // namespace moulin::testing
