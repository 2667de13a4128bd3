#include "server/postgres/client.h"

#include "common/scope_exit.h"
#include "server/postgres/wire/responses.h"

namespace moulin::server::postgres {

PostgresClient::PostgresClient(const table::Lake& lake, sql::SessionRights rights, const Limits& limits,
                               Activity& activity, sql::ServedSessions& served, int32_t process, Properties settings)
    : lake_(lake),
      rights_(std::move(rights)),
      limits_(limits),
      activity_(activity),
      served_(served),
      process_(process),
      first_settings_(std::move(settings)) {
  Discard();
  for (const sql::PostgresSetting& setting : Settings().All()) {
    if (setting.reported) reported_[setting.name];
  }
}

PostgresClient::~PostgresClient() { Close(running_); }

void PostgresClient::Discard() {
  Close(running_);
  session_ = std::make_unique<sql::Session>(lake_, rights_);
  block_ = Block::kNone;
  sql::PostgresSettings& settings = Settings();
  settings.user = rights_.user;
  settings.backend_pid = process_;
  settings.served = &served_;
  settings.databases = [this] { return session_->Databases(); };
  for (const auto& [name, value] : first_settings_) settings.Set(name, value);
  settings.KeepAsInitial();
  NoteSettings();
}

sql::Session& PostgresClient::Session() {
  if (!running_) return *session_;
  running_->Hurry();
  Retire();
  CheckCancelled();
  return *session_;
}

void PostgresClient::Retire() {
  running_->AwaitEnd(Cancelled);
  if (HasFailed()) untold_failure_ = running_->Failure();
  activity_.SetBackground(running_ = nullptr);
}

catalog::Versions PostgresClient::RoleVersions() const {
  if (rights_.role == table::kAdmin) return {};
  const auto snapshot = lake_.Catalog().Snapshot();
  catalog::Versions versions;
  for (std::vector<ObjectId> unread = {rights_.role}; !unread.empty();) {
    const auto record = snapshot->FindObject(unread.back());
    unread.pop_back();
    if (record && versions.emplace(record->id, record->version).second)
      std::ranges::copy(table::Role::From(*record).roles, std::back_inserter(unread));
  }
  return versions;
}

void PostgresClient::NoteSettings() {
  const auto least = [&](const char* setting, Millis of_server) {
    const Millis own = Settings().TimeLimit(setting);
    return own > 0 ? std::min(own, of_server) : of_server;
  };
  time_limit_ = least("statement_timeout", limits_.statement_time);
  idle_limit_ = least("idle_session_timeout", limits_.idle_time);
  idle_limit_in_block_ = least("idle_in_transaction_session_timeout", limits_.idle_time);
}

void PostgresClient::Enter(bool is_last, bool commits_itself) {
  if (commits_itself) EndImplicit();
  Session().PromiseToRead(Settings().Get("transaction_read_only") == "on");
  if (block_ != Block::kNone || is_last || commits_itself) return;
  session_->BeginDeferred();
  block_ = Block::kImplicit;
}

std::shared_ptr<StatementRun> PostgresClient::StartApart(StatementRun::Work work) {
  // A client may well run other statements between two fetches.
  constexpr int64_t kMostSetAside = int64_t{4} << 30;
  const auto run = std::make_shared<StatementRun>(Engine(), Session(), limits_.statement_time, kMostSetAside);
  run->Claim();
  run->WorkApart(std::move(work));
  activity_.SetBackground(running_ = run);
  return run;
}

void PostgresClient::Close(const std::shared_ptr<StatementRun>& run) {
  if (!run) return;
  run->Close();
  if (run == running_) Retire();
}

void PostgresClient::CheckNotFailed() const {
  if (!HasFailed()) return;
  throw InputError(sql_state::kAborted,
                   "current transaction is aborted, commands ignored until end of transaction block");
}

void PostgresClient::Begin() {
  if (block_ == Block::kNone) Session().BeginDeferred();
  block_ = Block::kExplicit;
}

bool PostgresClient::End(bool commits) {
  if (!commits) Close(running_);
  sql::Session& session = Session();
  bool is_kept = false;
  const ScopeExit end([&] {
    block_ = Block::kNone;
    savepoints_ = 0;
    activity_.NoteTransactionEnd();
    Settings().EndTransaction(is_kept);
    NoteSettings();
  });
  const std::exception_ptr untold = std::exchange(untold_failure_, nullptr);
  if (!commits || HasFailed()) {
    if (session.InTransaction()) session.Rollback();
    if (commits && untold) std::rethrow_exception(untold);
    return false;
  }
  if (session.InTransaction()) session.Commit();
  return is_kept = true;
}

void PostgresClient::EndImplicit() {
  if (block_ != Block::kExplicit) End(true);
}

void PostgresClient::Fail() {
  const CancelScope shield = CancelScope::Shield();
  Close(running_);
  untold_failure_ = nullptr;
  if (block_ == Block::kExplicit) {
    session_->Abort();
  } else {
    End(false);
  }
}

void PostgresClient::Assign(const Assignment& assignment) {
  sql::PostgresSettings& settings = Settings();
  if (assignment.name.empty()) {
    settings.ResetAll();
  } else if (!assignment.value) {
    settings.Reset(assignment.name);
  } else if (assignment.is_local) {
    settings.SetLocal(assignment.name, *assignment.value);
  } else {
    settings.Set(assignment.name, *assignment.value);
  }
  NoteSettings();
}

void PostgresClient::FollowSavepoints(bool undoes) {
  savepoints_ = Session().Savepoints();
  Settings().FollowSavepoints(savepoints_, undoes);
  NoteSettings();
}

void PostgresClient::RespondReady(std::string& out) {
  // A query that is at work may be reading them.
  if (!IsBusy()) {
    NoteSettings();
    for (auto& [name, told] : reported_) {
      const std::string value = Settings().Get(name).value_or("");
      if (std::exchange(told, value) != value) Outgoing(out, Response::kParameterStatus).Text(name).Text(value);
    }
  }
  const char status = !InBlock() ? 'I' : HasFailed() ? 'E' : 'T';
  activity_.NoteReady(status, reported_["application_name"].value_or(""), lake_.Now());
  Outgoing(out, Response::kReady).Add(status);
}

}  // namespace moulin::server::postgres
