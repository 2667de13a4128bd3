#include "server/postgres/portals.h"

#include "common/scope_exit.h"
#include "common/text/text.h"
#include "server/postgres/copy/copy_in.h"
#include "server/postgres/wire/responses.h"

namespace moulin::server::postgres {
namespace {

constexpr size_t kMostStatements = 10'000;
constexpr size_t kMostPortals = 256;
/// Of a connection's named statements, and again of its named portals.
constexpr size_t kMostKeptBytes = 64 << 20;

/// Those that a COPY names, in its order.
sql::Heading Chosen(const sql::Heading& all, const std::vector<std::string>& names) {
  if (names.empty()) return all;
  sql::Heading chosen;
  for (const std::string& name : names) {
    const auto found =
        std::ranges::find_if(all.names, [&](const std::string& other) { return EqualsIgnoreCase(name, other); });
    if (found == all.names.end())
      throw InputError(sql_state::kNoColumn, "the table has no column '{}'{}", name, DidYouMean(name, all.names));
    chosen.names.push_back(*found);
    chosen.types.push_back(all.types[found - all.names.begin()]);
  }
  return chosen;
}

}  // namespace

/// Runs one portal, by the kind of its command.
class Portals::Run {
 public:
  Run(Portals& portals, Portal& portal, const RunWishes& wishes)
      : portals_(portals), client_(portals.client_), portal_(portal), statement_(*portal.statement), wishes_(wishes) {
    client_.NoteStatement(statement_.AsSent());
  }

  void operator()(const EmptyCommand& /*empty*/) {
    NewReply().DescribeNothing();
    Respond(portals_.socket_.Output(), Response::kEmptyQuery);
  }

  void operator()(const SqlCommand& command) {
    if (command.tag == "USE") client_.Settings().Remember("search_path");
    Query(command.tag);
    if (command.tag == "SAVEPOINT" || command.tag == "RELEASE" || command.tag == "ROLLBACK")
      portals_.FollowSavepoints(command.tag == "ROLLBACK");
    if (statement_.CommitsItself() && client_.Session().Transaction() == sql::TransactionState::kDeferred)
      portals_.committed_alone_ = command.tag;
  }

  void operator()(const ShowCommand& /*show*/) { Query("SHOW"); }

  void operator()(const BeginCommand& begin) {
    client_.CheckNotFailed();
    if (client_.InBlock()) Warn("there is already a transaction in progress", sql_state::kInTransaction);
    for (const Assignment& mode : begin.modes) client_.Assign(mode);
    client_.Begin();
    NewReply().Complete("BEGIN");
  }

  void operator()(const EndCommand& end) {
    if (!client_.InBlock()) Warn("there is no transaction in progress", sql_state::kNoTransaction);
    const std::optional<std::string> read_only =
        end.chains ? client_.Settings().Get("transaction_read_only") : std::nullopt;
    const std::string kept = portals_.committed_alone_;
    const bool has_committed = portals_.EndTransaction(end.commits);
    if (!has_committed && !kept.empty())
      Warn(kept + " commits by itself, so it is not rolled back", sql_state::kInTransaction);
    if (end.chains) {
      client_.Begin();
      client_.Assign({"transaction_read_only", read_only, true});
    }
    NewReply().Complete(has_committed ? "COMMIT" : "ROLLBACK");
  }

  void operator()(const SetCommand& set) {
    client_.CheckNotFailed();
    for (const Assignment& assignment : set.assignments) client_.Assign(assignment);
    NewReply().Complete(set.tag);
  }

  void operator()(const IdleCommand& idle) {
    client_.CheckNotFailed();
    NewReply().Complete(idle.tag);
  }

  void operator()(const DiscardCommand& /*discard*/) {
    if (client_.InTransaction())
      throw InputError(sql_state::kInTransaction, "DISCARD ALL cannot run inside a transaction block");
    portals_.portals_.clear();
    ForgetStatements();
    client_.Discard();
    NewReply().Complete("DISCARD ALL");
  }

  void operator()(const DeallocateCommand& deallocate) {
    client_.CheckNotFailed();
    Reply reply = NewReply();
    if (deallocate.name.empty()) {
      ForgetStatements();
    } else if (portals_.statements_.contains(deallocate.name)) {
      portals_.Close({false, deallocate.name});
    } else {
      client_.Session().Execute({"DEALLOCATE " + QuoteName(deallocate.name)}, reply);
    }
    reply.Complete(deallocate.name.empty() ? "DEALLOCATE ALL" : "DEALLOCATE");
  }

  void operator()(const CloseCommand& close) {
    client_.CheckNotFailed();
    if (close.cursor.empty()) {
      portals_.portals_.clear();
    } else {
      portals_.PortalNamed(close.cursor);
      portals_.portals_.erase(close.cursor);
    }
    NewReply().Complete(close.cursor.empty() ? "CLOSE CURSOR ALL" : "CLOSE CURSOR");
  }

  void operator()(const DeclareCommand& declare) {
    if (!declare.holds && !client_.InTransaction() && wishes_.is_last)
      throw InputError(sql_state::kNoTransaction,
                       "DECLARE CURSOR can only be used in transaction blocks, or WITH HOLD");
    const auto declared = std::make_shared<Portal>(portal_.statement);
    declared->formats = {{declare.is_binary ? WireFormat::kBinary : WireFormat::kText}};
    declared->holds = declare.holds;
    declared->has_run = true;
    client_.Enter(false);
    client_.Session().PromiseToRead(true);
    portals_.AddPortal(declare.cursor, declared);
    try {
      declared->cursor = std::make_unique<Cursor>(client_, statement_.Sql(client_), portal_.parameters);
    } catch (...) {
      portals_.portals_.erase(declare.cursor);
      throw;
    }
    NewReply().Complete("DECLARE CURSOR");
  }

  void operator()(const FetchCommand& fetch) {
    using enum FetchCommand::From;
    client_.CheckNotFailed();
    Cursor& cursor = portals_.CursorNamed(fetch.cursor);
    if (wishes_.is_simple) portal_.formats = portals_.PortalNamed(fetch.cursor)->formats;
    const int64_t ahead = fetch.from == kAbsolute ? fetch.count - cursor.Position() : fetch.count;
    if (ahead < (fetch.only_moves ? 0 : 1))
      throw InputError(SqlState{"55000"}, "a cursor only goes forward; declare it again to read earlier rows");
    if (fetch.from != kNext && ahead > 0) cursor.Fetch(nullptr, ahead - 1);
    Reply reply = NewReply();
    const int64_t count = std::min(fetch.from == kNext ? ahead : std::min<int64_t>(ahead, 1), wishes_.most_rows);
    reply.Wrote(cursor.Fetch(fetch.only_moves ? nullptr : &reply, count));
    reply.Complete(fetch.only_moves ? "MOVE" : "FETCH");
  }

  void operator()(const CopyOutCommand& copy) {
    client_.Enter(wishes_.is_last);
    Reply reply(portals_.socket_,
                {.describes = wishes_.describes, .is_simple = wishes_.is_simple, .copy = copy.format});
    client_.Session().Execute(statement_.Sql(client_), reply, Parameters());
    reply.Complete("COPY");
  }

  void operator()(const CopyInCommand& copy) {
    client_.Enter(wishes_.is_last);
    const auto [target, columns] = client_.Session().FindIngestTarget(copy.table);
    const sql::Heading chosen = Chosen(columns, copy.columns);
    Reply reply = NewReply();
    reply.DescribeNothing();
    const sql::GivenRows rows = ReceiveRows(portals_.socket_, portals_.limits_.message_bytes, client_.Engine(),
                                            client_.DuckDb(), chosen, copy.format);
    client_.Session().Ingest(target, rows, reply);
    reply.Complete("COPY");
  }

  /// Sends more rows of a portal that has begun.
  void Resume(const std::string& tag) {
    client_.CheckNotFailed();
    Reply reply = NewReply();
    const int64_t count = portal_.cursor ? portal_.cursor->Fetch(&reply, wishes_.most_rows) : 0;
    const std::optional<int64_t> written = portal_.cursor ? portal_.cursor->Start().written : std::nullopt;
    if (written) reply.Wrote(*written);
    NoteColumns(reply);
    reply.Complete(tag, count == wishes_.most_rows);
  }

 private:
  Reply NewReply() const {
    return {portals_.socket_,
            {portal_.formats, wishes_.describes, wishes_.is_simple, statement_.told ? &*statement_.told : nullptr,
             wishes_.most_rows}};
  }

  const sql::GivenRows* Parameters() const { return portal_.parameters ? &*portal_.parameters : nullptr; }
  void Warn(std::string_view text, SqlState state) { RespondWithNotice(portals_.socket_.Output(), text, state); }

  void ForgetStatements() {
    portals_.statements_.clear();
    portals_.statement_bytes_ = 0;
  }

  /// A driver may go by these for later portals of the statement.
  void NoteColumns(const Reply& reply) {
    if (wishes_.describes && !wishes_.is_simple) statement_.told = {reply.Columns(), statement_.HasFixedTypes()};
  }

  void Query(const std::string& tag) {
    const bool may_go_on = wishes_.most_rows != INT64_MAX && (client_.InBlock() || !wishes_.is_last);
    client_.Enter(wishes_.is_last, statement_.CommitsItself());
    if (may_go_on) {
      portal_.cursor = std::make_unique<Cursor>(client_, statement_.Sql(client_), portal_.parameters);
      return Resume(tag);
    }
    Reply reply = NewReply();
    try {
      client_.Session().Execute(statement_.Sql(client_), reply, Parameters());
    } catch (const CancelledError&) {
      if (!reply.Abandoned()) throw;
    }
    NoteColumns(reply);
    reply.Complete(tag);
  }

  Portals& portals_;
  PostgresClient& client_;
  Portal& portal_;
  Prepared& statement_;
  const RunWishes& wishes_;
};

const std::shared_ptr<Prepared>& Portals::StatementNamed(const std::string& name) const {
  const auto found = statements_.find(name);
  if (found == statements_.end())
    throw InputError(SqlState{"26000"}, "prepared statement \"{}\" does not exist", OnOneLine(name));
  return found->second;
}

const std::shared_ptr<Portal>& Portals::PortalNamed(const std::string& name) const {
  const auto found = portals_.find(name);
  if (found == portals_.end())
    throw InputError(SqlState{"34000"}, "cursor or portal \"{}\" does not exist", OnOneLine(name));
  return found->second;
}

Cursor& Portals::CursorNamed(const std::string& name) const {
  const std::unique_ptr<Cursor>& cursor = PortalNamed(name)->cursor;
  if (!cursor) throw InputError(SqlState{"24000"}, "portal \"{}\" has no rows waiting", OnOneLine(name));
  return *cursor;
}

void Portals::Prepare(const std::string& name, std::shared_ptr<Prepared> statement) {
  if (name.empty()) {
    statements_[name] = std::move(statement);
    return;
  }
  if (statements_.contains(name))
    throw InputError(SqlState{"42P05"}, "prepared statement \"{}\" already exists", OnOneLine(name));
  const size_t bytes = name.size() + statement->Bytes();
  if (statements_.size() - statements_.count("") >= kMostStatements || statement_bytes_ + bytes > kMostKeptBytes) {
    throw InputError(sql_state::kTooLarge,
                     "a connection has at most {} prepared statements, of {} MB in all; close some", kMostStatements,
                     kMostKeptBytes >> 20);
  }
  statement_bytes_ += bytes;
  statements_[name] = std::move(statement);
}

void Portals::AddPortal(const std::string& name, std::shared_ptr<Portal> portal) {
  if (!name.empty()) {
    if (portals_.contains(name))
      throw InputError(SqlState{"42P03"}, "cursor or portal \"{}\" already exists", OnOneLine(name));
    size_t bytes = portal->bytes += name.size() + portal->statement->Bytes();
    for (const auto& [other_name, other] : portals_) bytes += other->bytes;
    if (portals_.size() - portals_.count("") >= kMostPortals || bytes > kMostKeptBytes) {
      throw InputError(sql_state::kTooLarge,
                       "a connection has at most {} cursors and portals, of {} MB in all; close some", kMostPortals,
                       kMostKeptBytes >> 20);
    }
  }
  portal->savepoints = client_.Savepoints();
  portals_[name] = std::move(portal);
}

void Portals::Bind(const BindRequest& request) {
  const std::shared_ptr<Prepared>& statement = StatementNamed(request.statement);
  // Its query would otherwise have to set its rows aside.
  if (request.portal.empty()) portals_.erase("");
  const auto portal = std::make_shared<Portal>(statement, statement->Bind(client_, request), request.result_formats);
  for (const auto& value : request.values) portal->bytes += value ? value->size() : 0;
  AddPortal(request.portal, portal);
}

ToldColumns Portals::ColumnsToTell(Prepared& statement) {
  const auto* fetch = std::get_if<FetchCommand>(&statement.GetCommand());
  if (fetch == nullptr) return *(statement.told = statement.Columns(client_));
  const bool has_rows = !fetch->only_moves && portals_.contains(fetch->cursor);
  return {has_rows ? ColumnsOf(CursorNamed(fetch->cursor).Start().columns) : std::vector<SentColumn>()};
}

void Portals::Describe(const Subject& subject) {
  std::string& out = socket_.Output();
  if (subject.is_portal) {
    const Portal& portal = *PortalNamed(subject.name);
    return RespondWithColumns(
        out, portal.cursor ? ColumnsOf(portal.cursor->Start().columns) : ColumnsToTell(*portal.statement).columns,
        portal.formats);
  }
  Prepared& statement = *StatementNamed(subject.name);
  const ToldColumns told = ColumnsToTell(statement);
  const std::vector<uint32_t> types = statement.ParameterTypes(client_);
  {
    Outgoing message(out, Response::kParameterDescription);
    message.Add(static_cast<uint16_t>(types.size()));
    for (const uint32_t type : types) message.Add(type);
  }
  RespondWithColumns(out, told.columns, {});
}

void Portals::Close(const Subject& subject) {
  if (subject.is_portal) {
    portals_.erase(subject.name);
  } else if (const auto closed = statements_.extract(subject.name); closed && !subject.name.empty()) {
    statement_bytes_ -= subject.name.size() + closed.mapped()->Bytes();
  }
}

void Portals::Execute(const std::string& name, const RunWishes& wishes) {
  // A copy, as running it may close it.
  const std::shared_ptr<Portal> portal = PortalNamed(name);  // NOLINT(performance-unnecessary-copy-initialization)
  const ClientCommand& command = portal->statement->GetCommand();
  Run run(*this, *portal, wishes);
  if (!std::exchange(portal->has_run, true)) return std::visit(run, command);
  const auto* plain = std::get_if<SqlCommand>(&command);
  if (!portal->cursor && (plain == nullptr || plain->tag != "SELECT"))
    throw InputError(SqlState{"55000"}, "portal \"{}\" has been run", OnOneLine(name));
  run.Resume(plain != nullptr ? plain->tag : "SELECT");
}

void Portals::Execute(const sql::Statement& statement, bool is_last) {
  portals_.erase("");
  Portal portal{std::make_shared<Prepared>(statement)};
  const RunWishes wishes{.describes = true, .is_simple = true, .is_last = is_last};
  std::visit(Run(*this, portal, wishes), portal.statement->GetCommand());
}

bool Portals::EndTransaction(bool commits) {
  std::erase_if(portals_, [](const auto& named) { return !named.second->holds; });
  committed_alone_.clear();
  bool has_committed = false;
  const ScopeExit settle([&] {
    std::erase_if(portals_, [&](const auto& named) { return !has_committed && !named.second->has_outlasted; });
    for (const auto& [name, portal] : portals_) {
      portal->has_outlasted = true;
      portal->savepoints = 0;
    }
  });
  return has_committed = client_.End(commits);
}

void Portals::FollowSavepoints(bool undoes) {
  client_.FollowSavepoints(undoes);
  const size_t count = client_.Savepoints();
  std::erase_if(portals_, [&](const auto& named) { return undoes && named.second->savepoints >= count; });
  for (const auto& [name, portal] : portals_) portal->savepoints = std::min(portal->savepoints, count);
}

void Portals::Sync() {
  if (!client_.InBlock()) EndTransaction(true);
}

void Portals::Fail() {
  client_.Fail();
  if (!client_.InBlock()) EndTransaction(false);
}

}  // namespace moulin::server::postgres
