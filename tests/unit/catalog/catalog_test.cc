#include "catalog/catalog.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "catalog/sqlite/sqlite_backend.h"
#include "common/error.h"
#include "support/gated_backend.h"
#include "support/temp_folder.h"

namespace moulin::catalog {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

enum class Loss : uint8_t { kNone, kRequest, kReply };

class CatalogTest : public ::testing::Test {
 protected:
  void Put(const std::string& value) {
    catalog_.Commit([&](Writer& writer) { writer.PutSetting("x", value); });
  }

  /// What becomes of the next commits.
  void Lose(std::vector<Loss> losses) {
    gate_.Set([losses = std::move(losses), next = size_t{0}](const testing::Call& call, const auto& apply) mutable {
      const Loss loss = call.name == "commit" && next < losses.size() ? losses[next++] : Loss::kNone;
      if (loss != Loss::kRequest) apply();
      if (loss != Loss::kNone) throw UnavailableError("the connection broke");
    });
  }

  testing::TempFolder folder_;
  testing::Gate gate_;
  SystemClock clock_;
  testing::GatedBackend backend_{folder_.Path(), gate_};
  Catalog catalog_{backend_, clock_, [] { return Warehouse{"file:///warehouse"}; }};
};

TEST_F(CatalogTest, ACommitWhoseReplyIsLostIsFoundToHaveLanded) {
  Lose({Loss::kReply});
  Put("1");
  EXPECT_EQ(catalog_.Snapshot()->Setting("x"), "1");
}

TEST_F(CatalogTest, ACommitThatNeverArrivedIsReportedAsFailed) {
  Lose({Loss::kRequest});
  EXPECT_THROW(Put("1"), UnavailableError);
  EXPECT_EQ(catalog_.Snapshot()->Setting("x"), std::nullopt);
}

TEST_F(CatalogTest, ACommitThatCannotBeSettledSaysThatItsOutcomeIsUnknown) {
  Lose({Loss::kRequest, Loss::kRequest});
  EXPECT_THROW(Put("1"), UnknownOutcomeError);
}

TEST_F(CatalogTest, ACommitIsNotTakenToHaveFailedBecauseItsMarkerHasAgedOut) {
  class Later final : public Clock {
    Millis Now() const override { return SystemClock().Now() + (2 * kDay); }
    ClockReading Read() const override {
      const ClockReading now = SystemClock().Read();
      return {Now(), now.boot, now.uptime + (2 * kDay)};
    }
  } later;
  const auto backend = OpenSqlite(folder_.Path());
  Catalog other(*backend, later, nullptr);
  bool lost = false;
  gate_.Set([&](const testing::Call& call, const auto& apply) {
    apply();
    if (call.name != "commit" || std::exchange(lost, true)) return;
    // This process sleeps for two days.
    other.Commit([](Writer& /*writer*/) {});
    throw UnavailableError("the connection broke");
  });
  EXPECT_THAT([&] { Put("1"); }, ThrowsMessage<UnknownOutcomeError>(HasSubstr("over a day ago")));
}

TEST_F(CatalogTest, ASnapshotDoesNotSeeLaterCommits) {
  Put("1");
  const auto snapshot = catalog_.Snapshot();
  Put("2");
  EXPECT_EQ(snapshot->Setting("x"), "1");
}

TEST_F(CatalogTest, ATableThatHasMovedOnRefusesTheWholeCommit) {
  const TableRecord table{.id = ObjectId(1), .name = {"main", "t"}, .base_metadata = "a"};
  const auto put = [&](const std::string& value) {
    catalog_.Commit([&](Writer& writer) {
      writer.PutSetting("x", value);
      writer.PutTables({table});
    });
  };
  put("1");
  EXPECT_THROW(put("2"), ConflictError);
  EXPECT_EQ(catalog_.Snapshot()->Setting("x"), "1");
}

TEST_F(CatalogTest, ASnapshotHoldsOnlyTheGarbageThatCameAfterIt) {
  catalog_.Commit([](Writer& writer) { writer.AddGarbage("old", 0); });
  auto snapshot = catalog_.Snapshot();
  catalog_.Commit([](Writer& writer) { writer.AddGarbage("new", 0); });
  EXPECT_EQ(catalog_.FirstHeldGarbage(), 2);
  snapshot.reset();
  EXPECT_EQ(catalog_.FirstHeldGarbage(), INT64_MAX);
}

TEST_F(CatalogTest, ALockHasOneHolderAtATime) {
  const auto backend = OpenSqlite(folder_.Path());
  auto held = backend->TakeLock("t", true);
  EXPECT_EQ(backend->TakeLock("t", false), nullptr);
  EXPECT_NE(backend->TakeLock("u", false), nullptr);
  held.reset();
  EXPECT_NE(backend->TakeLock("t", false), nullptr);
}

TEST_F(CatalogTest, AnAnnouncementLastsAsLongAsItsLease) {
  auto lease = backend_.Announce("here");
  EXPECT_EQ(OpenSqlite(folder_.Path())->Announced(), std::vector<std::string>{"here"});
  lease.reset();
  EXPECT_TRUE(backend_.Announced().empty());
}

}  // namespace
}  // namespace moulin::catalog
