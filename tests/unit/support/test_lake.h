#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <duckdb.hpp>
#include <functional>

#include "common/error.h"
#include "common/text/text.h"
#include "optimize/service/scheduler.h"
#include "sql/session.h"
#include "storage/local/local_store.h"
#include "support/temp_folder.h"
#include "table/admin/check.h"
#include "table/admin/opened_lake.h"

namespace moulin::testing {

/// The real time, plus however far a test has moved it.
class MovableClock final : public Clock {
 public:
  Millis Now() const override { return SystemClock().Now() + ahead_; }
  ClockReading Read() const override {
    const Millis now = Now();
    return {now, boot_, now - jumped_};
  }
  /// Lets time pass.
  void Advance(Millis by) { ahead_ += by; }
  /// Sets the clock, with no time passing.
  void Jump(Millis by) {
    ahead_ += by;
    jumped_ += by;
  }
  void Reboot() { ++boot_; }

 private:
  std::atomic<Millis> ahead_ = 0;
  std::atomic<Millis> jumped_ = 0;
  std::atomic<int64_t> boot_ = 0;
};

/// Local files, with a hook before each call that may throw. They are never synced.
class WatchedStore final : public storage::ObjectStore {
 public:
  using Hook = std::function<void(std::string_view call, const std::string& url)>;

  void Watch(Hook hook) { hook_ = std::move(hook); }

  std::unique_ptr<storage::ObjectReader> Open(const std::string& url) override { return Before("open", url).Open(url); }
  std::unique_ptr<storage::ObjectWriter> Create(const std::string& url) override {
    return Before("create", url).Create(url);
  }
  void Sync(const std::vector<std::string>& /*urls*/) override { Before("sync", ""); }
  std::optional<storage::ObjectInfo> Stat(const std::string& url) override { return Before("stat", url).Stat(url); }
  std::vector<storage::ObjectInfo> List(const std::string& folder, bool recursive) override {
    return Before("list", folder).List(folder, recursive);
  }
  bool IsBeingWritten(const std::string& url) override { return files_.IsBeingWritten(url); }
  void Move(const std::string& from, const std::string& to) override { Before("move", from).Move(from, to); }
  void Delete(const std::string& url) override { Before("delete", url).Delete(url); }
  bool DeleteVersion(const storage::ObjectInfo& object) override {
    return Before("purge", object.url).DeleteVersion(object);
  }
  void DeleteFolder(const std::string& folder) override { Before("delete", folder).DeleteFolder(folder); }

 private:
  storage::LocalStore& Before(std::string_view call, const std::string& url) {
    if (hook_) hook_(call, url);
    return files_;
  }

  storage::LocalStore files_;
  Hook hook_;
};

/// Rows as text, with "|" between values.
class TextSink final : public sql::ResultSink {
 public:
  void Begin(const std::vector<std::string>& /*names*/) override {}
  void Rows(duckdb::ClientContext& /*context*/, duckdb::DataChunk& batch) override {
    for (size_t row = 0; row < batch.size(); ++row) {
      std::vector<std::string> values;
      for (const duckdb::Vector& column : batch.data) values.push_back(column.GetValue(row).ToString());
      rows.push_back(Join(values, "|"));
    }
  }
  void End() override {}
  void Note(const std::string& /*text*/) override {}

  std::vector<std::string> rows;
};

/// A lake on a store that can fail and a clock that can move. Every table must be sound when the test ends.
class LakeTest : public ::testing::Test {
 protected:
  LakeTest() { Reopen(); }

  void TearDown() override {
    store_.Watch(nullptr);
    Reopen();
    for (const catalog::TableRecord& record : Lake().Catalog().Snapshot()->Tables()) {
      EXPECT_THAT(CheckTable(Lake(), record).problems, ::testing::IsEmpty());
    }
  }

  /// As a new process would, with nothing cached.
  void Reopen() {
    session_.reset();
    const table::CommitHooks hooks{optimize::Scheduler::AfterWrite,
                                   [this](const std::string& text) { warnings_.push_back(text); }};
    lake_.emplace(table::LakeOptions{.location = folder_.Path("lake"), .threads = 2, .hooks = hooks}, &store_, &clock_);
    session_.emplace(Lake());
  }

  const table::Lake& Lake() const { return lake_->Get(); }

  static std::vector<std::string> Sql(sql::Session& session, const std::string& script) {
    TextSink sink;
    for (const sql::Statement& statement : sql::SplitScript(script)) session.Execute(statement, sink);
    return sink.rows;
  }
  std::vector<std::string> Sql(const std::string& script) { return Sql(*session_, script); }

  void CreateVolume(const std::string& name) {
    Sql(Formatted("CREATE VOLUME {} LOCATION {}", name, QuoteString(folder_.Path(name))));
  }

  TempFolder folder_;
  MovableClock clock_;
  WatchedStore store_;
  std::vector<std::string> warnings_;
  std::optional<table::OpenedLake> lake_;
  std::optional<sql::Session> session_;
};

/// So many commits of one row that the last, and any small one that follows, stay in the catalog.
inline std::string BusyWrites(std::string_view table, std::string_view row) {
  std::string writes;
  for (int i = 0; i < 10; ++i) writes += Formatted("INSERT INTO {} VALUES {};", table, row);
  return writes;
}

inline constexpr std::string_view kWithBinlog = "WITH ('binlog.enable' = 'true', 'binlog.format' = 'ROW')";

}  // namespace moulin::testing
