#include "server/dashboard/script.h"

#include <atomic>
#include <condition_variable>
#include <duckdb.hpp>
#include <thread>

#include "columnar/vectors.h"
#include "sql/session.h"

namespace moulin::server::dashboard {
namespace {

/// What a value costs besides its text, so that many empty ones fill the limit too.
constexpr size_t kValueBytes = 8;

/// Keeps one statement's rows as text, within the limits.
class Collector final : public sql::ResultSink {
 public:
  Collector(size_t most_rows, size_t most_bytes) : most_rows_(most_rows), most_bytes_(most_bytes) {}

  void Expect(duckdb::ClientContext& /*context*/, const std::vector<duckdb::LogicalType>& types,
              bool only_reads) override {
    result_ = {};
    bytes_ = 0;
    only_reads_ = only_reads;
    for (const duckdb::LogicalType& type : types) result_.types.push_back(type.ToString());
  }

  void Begin(const std::vector<std::string>& names) override { result_.names = names; }

  void Rows(duckdb::ClientContext& context, duckdb::DataChunk& batch) override {
    if (result_.truncated) return;
    std::vector<duckdb::Vector> texts;
    texts.reserve(batch.data.size());
    for (duckdb::Vector& values : batch.data) {
      duckdb::VectorOperations::Cast(context, values, texts.emplace_back(duckdb::LogicalType::VARCHAR), batch.size());
      texts.back().Flatten(batch.size());
    }
    for (size_t row = 0; row < batch.size() && !result_.truncated; ++row) result_.truncated = !Keep(texts, row);
    // A statement with an effect has to run to its end.
    if (Abandoned()) throw CancelledError("the result is too large");
  }

  void End() override {}
  void Note(const std::string& text) override { result_.note += (result_.note.empty() ? "" : "\n") + text; }
  bool Abandoned() const override { return result_.truncated && only_reads_; }

  size_t Bytes() const { return bytes_; }
  Result Take() { return std::move(result_); }

 private:
  /// False if the row does not fit.
  bool Keep(std::vector<duckdb::Vector>& texts, size_t row) {
    std::vector<std::optional<std::string_view>> values;
    size_t size = 0;
    for (duckdb::Vector& column : texts) {
      auto& value = values.emplace_back();
      if (!duckdb::FlatVector::IsNull(column, row))
        value = columnar::View(columnar::FlatData<duckdb::string_t>(column)[row]);
      size += kValueBytes + value.value_or("").size();
    }
    if (result_.rows.size() == most_rows_ || size > most_bytes_ - bytes_) return false;
    bytes_ += size;
    result_.rows.emplace_back(values.begin(), values.end());
    return true;
  }

  size_t most_rows_;
  size_t most_bytes_;
  size_t bytes_ = 0;
  bool only_reads_ = false;
  Result result_;
};

/// Interrupts a session that is out of time or no longer wanted.
class Watchdog {
 public:
  Watchdog(sql::Session& session, Millis limit, const std::function<bool()>& abandoned)
      : limit_(limit), thread_([this, &session, &abandoned](const std::stop_token& stop) {
          const auto start = std::chrono::steady_clock::now();
          std::mutex mutex;
          std::unique_lock lock(mutex);
          std::condition_variable_any pause;
          while (!pause.wait_for(lock, stop, std::chrono::milliseconds(50), [&] { return stop.stop_requested(); })) {
            late_ = (std::chrono::steady_clock::now() - start) / std::chrono::milliseconds(1) > limit_;
            stopped_ = stopped_ || late_ || abandoned();
            // Again and again, as each statement forgets those before its start.
            if (stopped_) session.Interrupt();
          }
        }) {}

  /// Throws CancelledError if it has stopped the session.
  void Check() const {
    if (late_) throw CancelledError("the statements were stopped after the limit of {:g} s", limit_ / 1e3);
    if (stopped_) throw CancelledError("interrupted");
  }

 private:
  Millis limit_;
  std::atomic<bool> late_ = false;
  std::atomic<bool> stopped_ = false;
  std::jthread thread_;
};

}  // namespace

ScriptOutcome RunScript(const table::Lake& lake, const sql::SessionRights& rights, const std::string& script,
                        const ScriptLimits& limits, const std::function<bool()>& abandoned) {
  ScriptOutcome outcome;
  try {
    sql::Session session(lake, rights);
    const Watchdog watchdog(session, limits.time, abandoned);
    size_t room = limits.bytes;
    for (const sql::Statement& statement : sql::SplitScript(script)) {
      watchdog.Check();
      outcome.failed = statement;
      Collector collector(limits.rows, room);
      try {
        session.Execute(statement, collector);
      } catch (const CancelledError&) {
        watchdog.Check();
        if (!collector.Abandoned()) throw;
      }
      outcome.failed.reset();
      room -= collector.Bytes();
      outcome.results.push_back(collector.Take());
    }
    if (session.InTransaction()) {
      session.Rollback();
      throw InputError("the transaction was left open, and so was rolled back; send its COMMIT with it");
    }
  } catch (const std::exception&) {
    outcome.failure = std::current_exception();
  }
  return outcome;
}

}  // namespace moulin::server::dashboard
