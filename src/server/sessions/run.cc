#include "server/sessions/run.h"

#include "common/error.h"

namespace moulin::server {
namespace {

using namespace std::chrono_literals;

constexpr int64_t kMessageBytes = 2 << 20;
constexpr int64_t kMostUnreadBytes = 4 * kMessageBytes;
/// A call does not tell of its cancellation, so it has to be asked.
constexpr auto kPoll = 20ms;

}  // namespace

StatementRun::~StatementRun() {
  if (thread_.joinable()) thread_.join();
}

void StatementRun::Do(Work work) {
  std::exception_ptr failure;
  try {
    work(*this);
  } catch (...) {
    failure = Explained(std::current_exception());
  }
  std::unique_lock lock(mutex_);
  session_ = nullptr;
  lock.unlock();
  work = nullptr;
  lock.lock();
  failure_ = failure;
  done_ = true;
  changed_.notify_all();
}

void StatementRun::WorkApart(Work work) { thread_ = std::thread(&StatementRun::Do, this, std::move(work)); }

int64_t StatementRun::WorkHere(Work work, const CallEnded& cancelled) {
  std::unique_lock lock(mutex_);
  call_ended_ = cancelled;
  lock.unlock();
  Do(std::move(work));
  if (failure_) std::rethrow_exception(failure_);
  return written_.value_or(0);
}

void StatementRun::Start(sql::Heading columns, std::string time_zone, bool streams) {
  const std::scoped_lock lock(mutex_);
  columns_ = std::move(columns);
  time_zone_ = std::move(time_zone);
  streams_ = streams;
  unread_.clear();
  unread_bytes_ = 0;
  changed_.notify_all();
}

void StatementRun::SetOnlyReads(bool only_reads) {
  const std::scoped_lock lock(mutex_);
  only_reads_ = only_reads;
}

void StatementRun::Push(std::unique_ptr<duckdb::DataChunk> batch) {
  const auto kept = engine_.Spill().Keep(std::move(batch));
  decltype(unread_) dropped;
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !only_reads_ || stop_ || hurried_ || unread_bytes_ < kMostUnreadBytes; });
  if (only_reads_ && !stop_ && unread_bytes_ > most_set_aside_) {
    abandoned_ = true;
    StopLocked(std::make_exception_ptr(InputError(
        "the query was stopped, as its session went on to another with more than {} MB of its rows unread; read them "
        "first, or use a second connection",
        most_set_aside_ >> 20)));
    dropped.swap(unread_);
    unread_bytes_ = 0;
  }
  if (only_reads_ && stop_) throw CancelledError("interrupted");
  if (closed_) return;
  unread_.push_back(kept);
  unread_bytes_ += kept->bytes;
  if (unread_bytes_ >= kMessageBytes) changed_.notify_all();
}

void StatementRun::AddWritten(int64_t rows) {
  const std::scoped_lock lock(mutex_);
  written_ = written_.value_or(0) + rows;
}

void StatementRun::CheckNotStopped() const {
  const std::scoped_lock lock(mutex_);
  if (stop_) throw CancelledError("interrupted");
}

bool StatementRun::Abandoned() const {
  const std::scoped_lock lock(mutex_);
  return abandoned_;
}

std::exception_ptr StatementRun::Explained(const std::exception_ptr& failure) const {
  try {
    std::rethrow_exception(failure);
  } catch (const CancelledError&) {
    const std::scoped_lock lock(mutex_);
    return stop_ ? stop_ : failure;
  } catch (const duckdb::Exception& error) {
    return std::make_exception_ptr(InputError("{}", columnar::MessageOf(error)));
  } catch (...) {
    return failure;
  }
}

void StatementRun::Await(std::unique_lock<std::mutex>& lock, const CallEnded& cancelled,
                         const std::function<bool()>& ready) {
  for (attended_ = Time::clock::now(); !changed_.wait_for(lock, kPoll, ready); attended_ = Time::clock::now()) {
    if (!cancelled()) continue;
    AbandonLocked();
    throw CancelledError("interrupted");
  }
}

ResultStart StatementRun::AwaitStart(const CallEnded& cancelled) {
  std::unique_lock lock(mutex_);
  Await(lock, cancelled, [&] { return streams_ || done_; });
  if (failure_) std::rethrow_exception(failure_);
  return {columns_, time_zone_, written_};
}

Batches StatementRun::Take(const CallEnded& cancelled) {
  std::unique_lock lock(mutex_);
  const Time patience = Time::clock::now() + kPoll;
  Await(lock, cancelled, [&] {
    return done_ || unread_bytes_ >= kMessageBytes || (!unread_.empty() && Time::clock::now() >= patience);
  });
  if (closed_) throw CancelledError("the result was closed before all of it had been read");
  if (unread_.empty() && failure_) std::rethrow_exception(failure_);
  Batches batches;
  for (int64_t bytes = 0; !unread_.empty() && bytes < kMessageBytes; unread_.pop_front()) {
    batches.push_back(unread_.front());
    bytes += batches.back()->bytes;
    unread_bytes_ -= batches.back()->bytes;
  }
  changed_.notify_all();
  return batches;
}

bool StatementRun::Exhausted() const {
  const std::scoped_lock lock(mutex_);
  return done_ && !failure_ && columns_.names.empty();
}

bool StatementRun::Claim() {
  const std::scoped_lock lock(mutex_);
  return !std::exchange(claimed_, true);
}

void StatementRun::AbandonLocked() {
  abandoned_ = abandoned_ || !stop_;
  StopLocked(std::make_exception_ptr(CancelledError("interrupted")));
}

void StatementRun::Abandon() {
  const std::scoped_lock lock(mutex_);
  AbandonLocked();
}

void StatementRun::Close() {
  // Freeing what was spilled takes a while, so it is not done under the mutex.
  decltype(unread_) dropped;
  const std::scoped_lock lock(mutex_);
  AbandonLocked();
  closed_ = true;
  dropped.swap(unread_);
  unread_bytes_ = 0;
}

bool StatementRun::Closed() const {
  const std::scoped_lock lock(mutex_);
  return closed_;
}

void StatementRun::StopLocked(const std::exception_ptr& why) {
  if (stop_) return;
  stop_ = why;
  stopped_ = Time::clock::now();
  if (session_ != nullptr && !only_reads_) session_->Interrupt();
  changed_.notify_all();
}

void StatementRun::Stop(const std::exception_ptr& why) {
  const std::scoped_lock lock(mutex_);
  StopLocked(why);
}

void StatementRun::Hurry() {
  const std::scoped_lock lock(mutex_);
  if (!hurried_) hurried_ = Time::clock::now();
  changed_.notify_all();
}

void StatementRun::AwaitEnd(const CallEnded& cancelled) {
  std::unique_lock lock(mutex_);
  while (!changed_.wait_for(lock, kPoll, [&] { return done_; })) {
    if (cancelled()) AbandonLocked();
  }
}

void StatementRun::Tend() {
  const std::scoped_lock lock(mutex_);
  if (session_ == nullptr) return;
  if (call_ended_ && call_ended_()) AbandonLocked();
  const Time now = Time::clock::now();
  if (now - started_ > std::chrono::milliseconds(limit_)) {
    StopLocked(std::make_exception_ptr(TimeoutError(
        "the statement took longer than the server's limit of {:g} s; see --statement-timeout", limit_ / 1e3)));
  }
  // A driver may drop a query without a word before it has asked for the rows.
  if (only_reads_ && !claimed_ && hurried_ && now - *hurried_ > 1s && !stop_) {
    abandoned_ = true;
    StopLocked(std::make_exception_ptr(
        CancelledError("the query was stopped, as its session went on to another before its rows were asked for")));
  }
  // A query first gets the chance to stop at its next batch, which leaves DuckDB's transaction sound. An interrupt is
  // repeated, as each statement forgets those before its start.
  if (stop_ && (!only_reads_ || now - stopped_ > 200ms)) session_->Interrupt();
}

bool StatementRun::Done() const {
  const std::scoped_lock lock(mutex_);
  return done_;
}

std::exception_ptr StatementRun::Failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

Time StatementRun::Attended() const {
  const std::scoped_lock lock(mutex_);
  return attended_;
}

void RunSink::Expect(duckdb::ClientContext& context, const std::vector<duckdb::LogicalType>& types, bool only_reads) {
  only_reads_ = only_reads;
  time_zone_ = context.GetClientProperties().time_zone;
  types_ = types;
  if (sent_as_ != nullptr) std::ranges::transform(types, types_.begin(), sent_as_);
}

void RunSink::Begin(const std::vector<std::string>& names) {
  if (!keeps_rows_) return;
  run_.SetOnlyReads(only_reads_);
  run_.Start({names, types_}, time_zone_, only_reads_);
}

void RunSink::Rows(duckdb::ClientContext& context, duckdb::DataChunk& batch) {
  if (!keeps_rows_) return;
  auto portable = std::make_unique<duckdb::DataChunk>();
  portable->data.reserve(types_.size());
  for (size_t i = 0; i < types_.size(); ++i) {
    if (batch.data[i].GetType() == types_[i]) {
      portable->data.emplace_back(batch.data[i]);
    } else {
      duckdb::VectorOperations::Cast(context, batch.data[i], portable->data.emplace_back(types_[i]), batch.size());
    }
  }
  portable->SetCardinality(batch);
  portable->Flatten();
  run_.Push(std::move(portable));
}

}  // namespace moulin::server
