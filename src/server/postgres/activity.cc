#include "server/postgres/activity.h"

#include "common/scope_exit.h"
#include "sql/parse/redaction.h"

namespace moulin::server::postgres {

Activity::Activity(const Socket& socket, const sql::SessionRights& rights, Millis now)
    : socket_(socket), shown_{.rights = rights, .started_at = now, .state_changed_at = now} {
  const Address peer = socket.Peer();
  shown_.host = peer.host;
  shown_.port = peer.port;
}

void Activity::Watch(Millis limit, const std::function<void()>& work) {
  std::unique_lock lock(mutex_);
  const CancelScope scope(stop_.emplace().get_token());
  why_ = nullptr;
  limit_ = limit;
  started_ = Time::clock::now();
  lock.unlock();
  const ScopeExit end([&] {
    const std::scoped_lock ending(mutex_);
    stop_.reset();
  });
  try {
    work();
  } catch (const DisconnectError&) {
    throw;
  } catch (const CancelledError&) {
    const std::scoped_lock explaining(mutex_);
    if (why_) std::rethrow_exception(why_);
    throw;
  }
}

void Activity::SetBackground(std::shared_ptr<StatementRun> run) {
  const std::scoped_lock lock(mutex_);
  background_.swap(run);
}

void Activity::NoteStatement(std::string_view text, Millis now) {
  const std::scoped_lock lock(mutex_);
  shown_.state = "active";
  shown_.statement = text.substr(0, sql::kStatementHeadBytes);
  shown_.statement_started_at = shown_.state_changed_at = now;
  if (!shown_.transaction_started_at) shown_.transaction_started_at = now;
}

void Activity::NoteReady(char status, const std::string& application, Millis now) {
  const std::scoped_lock lock(mutex_);
  shown_.state = status == 'I' ? "idle" : status == 'T' ? "idle in transaction" : "idle in transaction (aborted)";
  shown_.state_changed_at = now;
  shown_.application = application;
}

void Activity::NoteTransactionEnd() {
  const std::scoped_lock lock(mutex_);
  shown_.transaction_started_at.reset();
}

sql::ServedSession Activity::Shown() {
  const std::scoped_lock lock(mutex_);
  return shown_;
}

void Activity::StopLocked(const std::exception_ptr& why) {
  if (!stop_ || why_) return;
  why_ = why;
  stop_->request_stop();
}

void Activity::Cancel() {
  const std::scoped_lock lock(mutex_);
  StopLocked(std::make_exception_ptr(CancelledError("canceling statement due to user request")));
}

void Activity::Tend() {
  const std::scoped_lock lock(mutex_);
  if (background_) background_->Tend();
  if (!stop_) return;
  if (socket_.IsHungUp()) StopLocked(std::make_exception_ptr(DisconnectError("the client has gone")));
  if (Time::clock::now() - started_ <= std::chrono::milliseconds(limit_)) return;
  StopLocked(std::make_exception_ptr(TimeoutError(
      "canceling statement due to statement timeout: its limit is {:g} s, by statement_timeout or --statement-timeout",
      static_cast<double>(limit_) / kSecond)));
}

}  // namespace moulin::server::postgres
