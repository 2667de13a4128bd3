#include "server/flight/lake_service.h"

#include <ranges>

#include "common/format.h"
#include "common/text/text.h"
#include "server/flight/arrow_rows.h"
#include "sql/exchange/errors.h"

namespace moulin::server::flight {
namespace {

using sql::TransactionState;

/// The ticket of a statement that has no rows.
constexpr const char* kNoRows = "none";

/// Whether the statement leaves something in its session for those that follow.
bool LeavesState(const sql::Statement& statement) {
  constexpr size_t kWordsBeforeName = 6;
  std::vector<std::string> words;
  for (const sql::Token& token : sql::Lex(statement.text) | std::views::take(kWordsBeforeName))
    words.push_back(Upper(token.text));
  if (words[0] == "CREATE") return std::ranges::count(words, "TEMP") + std::ranges::count(words, "TEMPORARY") > 0;
  return words[0] == "USE" || words[0] == "SET" || words[0] == "PREPARE";
}

/// A COMMIT in SQL does not put a client that has begun a transaction by the protocol back into autocommit.
void KeepInTransaction(ClientSession& client) {
  if (!client.transaction.empty() && !client.session->InTransaction()) client.session->BeginDeferred();
}

void CheckTransaction(const ClientSession& client, const std::string& handle) {
  if (handle != client.transaction) throw sql::NotFoundError("the transaction has ended; begin another");
}

std::vector<sql::Statement> ScriptOf(const std::string& text) {
  std::vector<sql::Statement> script = sql::SplitScript(text);
  if (script.empty()) throw InputError("there is no statement here");
  return script;
}

}  // namespace

LakeService::Request LakeService::Open(const FlightCall& call, const Command& command) {
  Request request{.client = clients_.Find(call, command.prepared.value_or(command.transaction)), .sql = command.sql};
  ClientSession& client = *request.client;
  request.held = clients_.TakeLock(call, client);
  request.held->ReportLoss();
  if (!command.transaction.empty()) CheckTransaction(client, command.transaction);
  if (command.prepared) {
    PreparedStatement prepared = clients_.FindPrepared(client, *command.prepared);
    // Drivers reuse a statement in their next transaction, which is in the same session only if they resume it.
    if (prepared.in_transaction && client.transaction.empty() && call.session != client.id)
      throw sql::NotFoundError("the transaction that the statement was prepared in has ended; prepare it again");
    request.sql = std::move(prepared.sql);
    request.parameters = prepared.parameters;
  }
  KeepInTransaction(client);
  return request;
}

StatementRun::Work LakeService::ScriptWork(const FlightCall& call, const Request& request, bool keeps_rows) {
  ClientSession& client = *request.client;
  const bool resumes = (call.resumes && call.session == client.id) || !client.transaction.empty();
  std::vector<sql::Statement> script = ScriptOf(request.sql);
  if (request.parameters && script.size() > 1) throw InputError("parameters are for one statement, not for several");
  if (!resumes && LeavesState(script.back())) {
    throw InputError("this statement lasts as long as its session, and the client has none; let it keep cookies");
  }
  client.has_state = client.has_state || (resumes && std::ranges::any_of(script, LeavesState));
  return [&client, script = std::move(script), parameters = request.parameters, keeps_rows,
          resumes](StatementRun& run) {
    for (const sql::Statement& statement : script) {
      if (&statement != &script.front()) run.CheckNotStopped();
      KeepInTransaction(client);
      RunSink sink(run, keeps_rows && &statement == &script.back(), Portable);
      client.session->Execute(statement, sink, parameters.get());
    }
    if (resumes || !client.session->InTransaction()) return;
    client.session->Rollback();
    throw InputError("the transaction was rolled back, as the client has no session to end it in; let it keep cookies");
  };
}

StatementRun::Work LakeService::ConsoleWork(const FlightCall& call, const Request& request) const {
  ClientSession& client = *request.client;
  const ConsoleRequest console = ConsoleRequest::Decode(call.console);
  if (!client.console) client.console = std::make_unique<Console>(lake_, *client.session);
  client.has_state =
      client.has_state || console.action != ConsoleRequest::Action::kExecute || LeavesState({request.sql});
  return [&client, console, query = request.sql](StatementRun& run) { client.console->Serve(console, query, run); };
}

Answer LakeService::Query(const FlightCall& call, const Command& command) {
  Request request = Open(call, command);
  StatementRun::Work work = call.console.empty() ? ScriptWork(call, request, true) : ConsoleWork(call, request);
  const auto run = clients_.Start(std::move(request.held), std::move(work));
  const ResultStart start = run->AwaitStart(call.cancelled);
  return {ColumnsAsArrow(lake_.Engine(), start.columns, start.time_zone),
          run->Exhausted() ? kNoRows : clients_.AddResult(*request.client, run), start.written};
}

Rows LakeService::Fetch(const FlightCall& call, const std::string& ticket) {
  columnar::Engine& engine = lake_.Engine();
  if (ticket == kNoRows) return {ColumnsAsArrow(engine, {}).schema, [](ArrowArray& /*out*/) { return false; }};
  const std::shared_ptr<StatementRun> run = clients_.FindResult(*clients_.Find(call, ticket), ticket);
  if (!run->Claim()) throw sql::NotFoundError("the result has been fetched already; run the statement again");
  const std::shared_ptr<StatementRun> claimed(run.get(), [run](StatementRun* /*same*/) { run->Close(); });
  const ResultStart start = run->AwaitStart(call.cancelled);
  return {ColumnsAsArrow(engine, start.columns, start.time_zone).schema,
          [&engine, claimed, cancelled = call.cancelled](ArrowArray& out) {
            const Batches batches = claimed->Take(cancelled);
            if (!batches.empty()) ExportBatches(engine, batches, out);
            return !batches.empty();
          }};
}

bool LakeService::Cancel(const FlightCall& call, const std::string& ticket) {
  if (ticket == kNoRows) return false;
  const std::shared_ptr<StatementRun> run = clients_.FindResult(*clients_.Find(call, ticket), ticket);
  run->Abandon();
  return !run->Done();
}

LakeService::Parameters LakeService::Receive(const FlightCall& call, const std::string& handle, const Rows* rows) {
  if (rows == nullptr) return nullptr;
  const Millis limit = access_.GetLimits().statement_time;
  const Time deadline = Time::clock::now() + std::chrono::milliseconds(limit);
  // The session is not held meanwhile, as a client may stop sending and never say so. It only counts as in use.
  auto given = std::make_shared<sql::GivenRows>(ImportRows(lake_.Engine(), *rows, [&] {
    clients_.Find(call, handle);
    if (call.cancelled()) throw CancelledError("interrupted");
    if (Time::clock::now() > deadline)
      throw TimeoutError("the rows took longer to arrive than the server's limit of {:g} s", limit / 1e3);
  }));
  return given->columns.names.empty() ? nullptr : given;
}

int64_t LakeService::Update(const FlightCall& call, const Command& command, const Rows* parameters) {
  const Parameters given = Receive(call, command.prepared.value_or(""), parameters);
  Request request = Open(call, command);
  request.parameters = given;
  StatementRun::Work work = ScriptWork(call, request, false);
  return clients_.Run(call, std::move(request.held), std::move(work));
}

int64_t LakeService::Ingest(const FlightCall& call, const Ingestion& ingestion, const Rows& rows) {
  using enum sql::IngestTarget::IfThere;
  access_.Authorize(call.authorization).CheckWrite("ingesting rows");
  if (ingestion.catalog && !ingestion.catalog->empty() && !EqualsIgnoreCase(*ingestion.catalog, kCatalog))
    throw sql::NotFoundError("there is no catalog '{}'; the only one is {}", *ingestion.catalog, kCatalog);
  if (ingestion.temporary && !ingestion.database.empty()) throw InputError("a temporary table is in no database");
  if (ingestion.temporary && !call.resumes && ingestion.transaction.empty())
    throw InputError("a temporary table lasts as long as its session, and the client has none; let it keep cookies");
  const sql::IngestTarget target{{ingestion.database, ingestion.table},
                                 ingestion.temporary,
                                 ingestion.create,
                                 ingestion.replace  ? kReplace
                                 : ingestion.append ? kAppend
                                                    : kFail};
  const Parameters given = Receive(call, ingestion.transaction, &rows);
  if (!given) throw InputError("the rows for table {} have no columns", ingestion.table);
  Request request = Open(call, {.transaction = ingestion.transaction});
  ClientSession& client = *request.client;
  client.has_state = client.has_state || ingestion.temporary;
  return clients_.Run(call, std::move(request.held), [&client, target, given](StatementRun& own) {
    RunSink sink(own, false);
    client.session->Ingest(target, *given, sink);
  });
}

Signature LakeService::Describe(const FlightCall& call, const Command& command) {
  Request request = Open(call, command);
  ClientSession& client = *request.client;
  const std::vector<sql::Statement> script = ScriptOf(request.sql);
  const auto description = std::make_shared<sql::Description>();
  const std::string time_zone = client.session->DuckDb().GetClientProperties().time_zone;
  // The statements of a script may depend on those before them.
  if (script.size() == 1) {
    const auto work = [&client, script, description](StatementRun& /*run*/) {
      *description = client.session->Describe(script[0]);
    };
    clients_.Run(call, std::move(request.held), work);
  }
  // JDBC's driver binds a value only as the type that it is told, and has text for a UUID.
  std::ranges::replace(description->parameters.types, duckdb::LogicalType(duckdb::LogicalType::UUID),
                       duckdb::LogicalType(duckdb::LogicalType::VARCHAR));
  return {ColumnsAsArrow(lake_.Engine(), description->columns, time_zone),
          ColumnsAsArrow(lake_.Engine(), description->parameters)};
}

std::string LakeService::Prepare(const FlightCall& call, const Command& command) {
  const ClientSessionPtr client = clients_.Find(call, command.transaction);
  std::string handle = Clients::NewHandle(*client);
  clients_.AddPrepared(*client, {handle, command.sql, !command.transaction.empty()});
  return handle;
}

void LakeService::Bind(const FlightCall& call, const std::string& prepared, const Rows* parameters) {
  const Parameters given = Receive(call, prepared, parameters);
  const ClientSessionPtr client = clients_.Find(call, prepared);
  PreparedStatement statement = clients_.FindPrepared(*client, prepared);
  statement.parameters = given;
  clients_.AddPrepared(*client, std::move(statement));
}

void LakeService::ClosePrepared(const FlightCall& call, const std::string& prepared) {
  try {
    clients_.RemovePrepared(*clients_.Find(call, prepared), prepared);
  } catch (const sql::NotFoundError&) {
    // It is gone, as was asked.
  }
}

std::string LakeService::Begin(const FlightCall& call) {
  const ClientSessionPtr client = clients_.Find(call);
  const auto held = clients_.TakeLock(call, *client);
  if (client->session->Transaction() == TransactionState::kAborted) client->session->Rollback();
  client->session->BeginDeferred();
  return client->transaction = Clients::NewHandle(*client);
}

void LakeService::End(const FlightCall& call, const std::string& transaction, bool commit) {
  ClientSessionPtr client;
  std::shared_ptr<Clients::SessionLock> held;
  try {
    client = clients_.Find(call, transaction);
    held = clients_.TakeLock(call, *client);
    if (transaction.empty()) throw sql::NotFoundError("no transaction was named");
    CheckTransaction(*client, transaction);
  } catch (const sql::NotFoundError&) {
    // Drivers cannot go on after a rollback that fails.
    if (commit) throw;
    return;
  }
  KeepInTransaction(*client);
  if (!commit) {
    client->session->Rollback();
    client->transaction.clear();
    if (!client->has_state) client->loss.clear();
    return;
  }
  if (client->session->Transaction() == TransactionState::kAborted) held->ReportLoss();
  const auto work = [&held = *client](StatementRun& run) {
    try {
      RunSink sink(run, false);
      held.session->Execute({"COMMIT"}, sink);
      held.transaction.clear();
    } catch (...) {
      // A driver does not begin the next transaction after a failure, and what it then sends must not commit by itself.
      KeepInTransaction(held);
      held.session->Abort();
      throw;
    }
  };
  clients_.Run(call, std::move(held), work);
}

std::string LakeService::Database(const FlightCall& call) { return Open(call, {}).client->session->Database(); }

void LakeService::Use(const FlightCall& call, const std::string& database) {
  const Request request = Open(call, {});
  request.client->session->Use(database);
  request.client->has_state = true;
}

void LakeService::Look(const FlightCall& call, const std::function<void(sql::Session&)>& look) {
  const ClientSessionPtr client = clients_.Find(call);
  if (clients_.InOpenTransaction(*client)) return look(*clients_.TakeLock(call, *client)->client.session);
  sql::Session session(lake_, client->rights);
  look(session);
}

std::vector<std::string> LakeService::Databases(const FlightCall& call) {
  std::vector<std::string> names;
  Look(call, [&](sql::Session& session) { names = session.Databases(); });
  return names;
}

std::vector<TableInfo> LakeService::Tables(const FlightCall& call, const TableFilter& wanted, bool with_views_columns) {
  std::vector<sql::TableSummary> summaries;
  Look(call, [&](sql::Session& session) {
    summaries = session.Tables([&](const catalog::Name& name) { return wanted(name.db, name.name); });
  });
  // Not the client's, whose transaction a broken view would undo.
  std::optional<sql::Session> binder;
  std::vector<TableInfo> tables;
  for (sql::TableSummary& summary : summaries) {
    if (summary.is_view && with_views_columns) {
      if (!binder) binder.emplace(lake_, access_.Authorize(call.authorization));
      const std::string name =
          Formatted("{}.{}.{}", kCatalog, QuoteName(summary.name.db), QuoteName(summary.name.name));
      try {
        summary.columns = binder->Describe({"FROM " + name}).columns;
      } catch (const InputError&) {
        // It is listed without columns.
      } catch (const CorruptError&) {
        // So is one that reads a damaged table.
      }
      summary.required.resize(summary.columns.names.size());
    }
    TableInfo& table = tables.emplace_back(summary.name.db, summary.name.name, summary.is_view,
                                           ColumnsAsArrow(lake_.Engine(), summary.columns));
    for (const duckdb::LogicalType& type : summary.columns.types) table.type_names.push_back(type.ToString());
    table.required = std::move(summary.required);
    table.key = std::move(summary.key);
  }
  return tables;
}

}  // namespace moulin::server::flight
