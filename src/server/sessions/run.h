#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "server/access/access.h"
#include "sql/session.h"

namespace moulin::server {

using Time = std::chrono::steady_clock::time_point;
using Batches = std::vector<std::shared_ptr<const columnar::KeptBatch>>;

/// What a client is told of a statement before its rows.
struct ResultStart {
  sql::Heading columns;
  std::string time_zone;
  std::optional<int64_t> written;
};

/// One request's statements at work, and their rows on the way to the client. A query waits
/// while a few megabytes are unread. Safe on any thread.
class StatementRun {
 public:
  using Work = std::function<void(StatementRun&)>;
  using CallEnded = std::function<bool()>;

  /// `session` must last until the work is destroyed, which is just before the run is Done. `most_set_aside` is in
  /// bytes, and is for Hurry.
  StatementRun(columnar::Engine& engine, sql::Session& session, Millis limit, int64_t most_set_aside)
      : engine_(engine), limit_(limit), most_set_aside_(most_set_aside), session_(&session) {}
  ~StatementRun();

  // One of these, once.

  /// On a thread of its own.
  void WorkApart(Work work);
  /// On this thread, for work that keeps no rows. Returns the number written, or throws the work's failure.
  int64_t WorkHere(Work work, const CallEnded& cancelled);

  // For the work.

  /// Starts the result anew. If it `streams`, the client may have it before the work has ended.
  void Start(sql::Heading columns, std::string time_zone, bool streams);
  /// While set, Push waits for the reader, and throws once the run is stopped.
  void SetOnlyReads(bool only_reads);
  void Push(std::unique_ptr<duckdb::DataChunk> batch);
  void AddWritten(int64_t rows);
  /// Throws CancelledError once the run is stopped.
  void CheckNotStopped() const;
  bool Abandoned() const;
  /// `failure`, or why the run was stopped if that caused it.
  std::exception_ptr Explained(const std::exception_ptr& failure) const;

  // For the client's calls. Each throws the work's failure, and abandons the run if the call is cancelled.

  /// Returns once the result streams, or else the work has ended.
  ResultStart AwaitStart(const CallEnded& cancelled);
  /// About two megabytes of rows, or none at the end.
  Batches Take(const CallEnded& cancelled);

  /// Whether the work has succeeded, and has no result to fetch.
  bool Exhausted() const;
  /// True only the first time.
  bool Claim();
  /// Stops it because the client wants no more of it.
  void Abandon();
  /// Abandons it, and drops its rows.
  void Close();
  bool Closed() const;

  // For whoever keeps the session.

  void Stop(const std::exception_ptr& why);
  /// Another statement waits for the session, so the rest of the rows are set aside without waiting for their reader.
  /// If they are too many, the query is stopped.
  void Hurry();
  /// Returns once it is Done. If the call is cancelled, it abandons the run, and waits on.
  void AwaitEnd(const CallEnded& cancelled);
  /// Enforces the limit and any stop. Call it often.
  void Tend();
  bool Done() const;
  /// Null unless it is Done, and has failed.
  std::exception_ptr Failure() const;
  /// When a call last waited for it.
  Time Attended() const;

 private:
  void Do(Work work);
  void Await(std::unique_lock<std::mutex>& lock, const CallEnded& cancelled, const std::function<bool()>& ready);
  void StopLocked(const std::exception_ptr& why);
  void AbandonLocked();

  columnar::Engine& engine_;
  const Millis limit_;
  const int64_t most_set_aside_;
  const Time started_ = Time::clock::now();

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  /// Null once the work has returned.
  sql::Session* session_;
  /// Of the call whose thread does the work, and so cannot ask.
  CallEnded call_ended_;
  sql::Heading columns_;
  std::string time_zone_;
  std::deque<std::shared_ptr<const columnar::KeptBatch>> unread_;
  int64_t unread_bytes_ = 0;
  std::optional<int64_t> written_;
  bool streams_ = false;
  bool only_reads_ = false;
  bool claimed_ = false;
  bool abandoned_ = false;
  bool closed_ = false;
  bool done_ = false;
  std::optional<Time> hurried_;
  std::exception_ptr stop_;
  Time stopped_;
  std::exception_ptr failure_;
  Time attended_ = started_;

  std::thread thread_;
};

/// Gives a run a statement's rows, or only its count if `keeps_rows` is false.
class RunSink : public sql::ResultSink {
 public:
  using TypeMap = duckdb::LogicalType (*)(const duckdb::LogicalType&);

  /// If there is a `sent_as`, each column is cast to the type that it gives.
  RunSink(StatementRun& run, bool keeps_rows, TypeMap sent_as = nullptr)
      : run_(run), keeps_rows_(keeps_rows), sent_as_(sent_as) {}

  void Expect(duckdb::ClientContext& context, const std::vector<duckdb::LogicalType>& types, bool only_reads) override;
  void Begin(const std::vector<std::string>& names) override;
  void Rows(duckdb::ClientContext& context, duckdb::DataChunk& batch) override;
  void End() override {}
  void Note(const std::string& /*text*/) override {}
  void Wrote(int64_t rows) override { run_.AddWritten(rows); }
  bool Abandoned() const override { return keeps_rows_ && only_reads_ && run_.Abandoned(); }

 private:
  StatementRun& run_;
  bool keeps_rows_;
  TypeMap sent_as_;
  bool only_reads_ = false;
  std::vector<duckdb::LogicalType> types_;
  std::string time_zone_;
};

}  // namespace moulin::server
