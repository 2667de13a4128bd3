#include "sql/state/statement_state.h"

#include <array>
#include <cerrno>
#include <duckdb/catalog/catalog_search_path.hpp>
#include <duckdb/main/client_data.hpp>
#include <duckdb/main/database_manager.hpp>

#include "common/text/text.h"
#include "common/threads/cancellation.h"
#include "sql/exchange/errors.h"
#include "sql/parse/redaction.h"
#include "sql/parse/tokens.h"

namespace moulin::sql {
namespace {

thread_local const BindScope* bind_scope = nullptr;

/// Whether the machine is at fault, as when DuckDB spills to a full disk, and not the statement or the rows that it
/// read.
bool IsOfTheMachine(const duckdb::ErrorData& error) {
  const auto code = error.ExtraInfo().find("errno");
  if (error.Type() != duckdb::ExceptionType::IO || code == error.ExtraInfo().end()) return false;
  constexpr std::array kCodes = {ENOSPC, EDQUOT, EFBIG, EIO, EMFILE, ENFILE};
  return std::ranges::count(kCodes, ParseInteger(code->second).value_or(0)) > 0;
}

}  // namespace

StatementState& StatementState::Of(duckdb::ClientContext& context) {
  return *context.registered_state->GetOrCreate<StatementState>(kWorkspace);
}

void StatementState::Warn(const std::string& message) {
  const std::scoped_lock lock(mutex_);
  warnings_.insert(message);
}

std::set<std::string> StatementState::TakeWarnings() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(warnings_, {});
}

bool StatementState::UnlessDamaged(const catalog::Name& object, const std::function<void()>& read) {
  try {
    read();
    return true;
  } catch (const CorruptError& error) {
    // The error names files and objects, of which a user may know nothing.
    const std::string why = GrantsToBind().IsAdmin() ? error.what() : "tell its owner";
    Warn(Formatted("{} cannot be read, so this lacks it or its details: {}", object.ToString(), why));
    return false;
  }
}

void StatementState::Start(table::Transaction* transaction, bool is_old) {
  grants_.clear();
  newer_roles_.reset();
  is_old_ = is_old;
  transaction_ = transaction;
  failure_ = nullptr;
  cancel_token = CancelToken();
  entries.clear();
  relations.clear();
  stream_reads.clear();
  source_rows.reset();
  pin = nullptr;
  wrote_table = only_folded = overwrite = writes_blindly = has_barrier = false;
}

table::Transaction& StatementState::Transaction() const {
  if (transaction_ == nullptr) throw InputError("the lake's tables cannot be used here; use a plain value");
  return *transaction_;
}

const SessionRights& StatementState::RightsToBind() const {
  return bind_scope != nullptr ? bind_scope->rights : rights;
}

const Grants& StatementState::GrantsOf(ObjectId role) {
  if (is_old_ && !newer_roles_ && role != kAdmin) newer_roles_ = Lake().Catalog().Snapshot();
  catalog::Reader& roles = newer_roles_ ? *newer_roles_ : Transaction().Snapshot();
  return grants_.try_emplace(role, Transaction(), roles, role).first->second;
}

void StatementState::NoteScan(const Relation& relation) {
  const std::scoped_lock lock(mutex_);
  if (relation.table || relation.read) has_scanned_table = true;
  if (relation.read) stream_reads.insert(relation.read);
}

void StatementState::Throw(const duckdb::ErrorData& error) {
  if (error.Type() == duckdb::ExceptionType::INTERRUPT) throw CancelledError("interrupted");
  if (error.Type() == duckdb::ExceptionType::INVALID && failure_) std::rethrow_exception(failure_);
  const bool has_secrets = MayShowSecrets(statement);
  // After a blank line DuckDB quotes the statement, which for a load's query is not one that the user wrote.
  const auto shown = [&](const std::string& text) {
    return has_secrets || source_rows ? text.substr(0, text.find("\n\n")) : text;
  };
  if (error.Type() == duckdb::ExceptionType::PARSER && has_secrets) {
    throw InputError(
        sql_state::kSyntax,
        "Parser Error: syntax error in a statement that holds a secret, and so is not quoted; look at its quotes and "
        "brackets");
  }
  if (error.Type() == duckdb::ExceptionType::INTERNAL) {
    // The trace of the stack has the machine's paths.
    const std::string text = shown(error.Message());
    throw BugError("{}", rights.confined ? text.substr(0, text.find('\n')) : text);
  }
  if (error.Type() == duckdb::ExceptionType::OUT_OF_MEMORY) {
    throw OutOfMemoryError("{}; raise --memory, or lower --threads",
                           error.RawMessage().substr(0, error.RawMessage().find('\n')));
  }
  if (error.Type() == duckdb::ExceptionType::PERMISSION) throw ForbiddenError("{}", shown(error.Message()));
  if (IsOfTheMachine(error)) throw UnavailableError("{}; check the disk and the process's limits", error.RawMessage());
  const std::string message =
      shown(error.Type() == duckdb::ExceptionType::INVALID ? error.RawMessage() : error.Message());
  if (error.Type() == duckdb::ExceptionType::CATALOG) throw load::QueryError(StateOf(error), "{}", message);
  throw InputError(StateOf(error), "{}", message);
}

BindScope::BindScope(SessionRights given, std::string database)
    : rights(std::move(given)),
      current_database(database.empty() && bind_scope != nullptr ? std::string(bind_scope->current_database)
                                                                 : std::move(database)),
      outer_(std::exchange(bind_scope, this)) {}

BindScope::~BindScope() { bind_scope = outer_; }

bool BindScope::IsInStoredSql() { return bind_scope != nullptr && !bind_scope->current_database.empty(); }

void BindScope::RefuseInStoredSql(std::string_view function) {
  if (IsInStoredSql())
    throw InputError("{}() is about the session, so a default or a view of another user's cannot call it", function);
}

std::vector<catalog::ObjectRecord> SeenObjects(StatementState& state, catalog::ObjectKind kind) {
  std::vector<catalog::ObjectRecord> objects = state.Transaction().GetObjects().List(kind);
  std::erase_if(objects, [&](const catalog::ObjectRecord& object) { return !state.GrantsToBind().Sees(object); });
  return objects;
}

std::vector<catalog::TableRecord> SeenTables(StatementState& state) {
  std::vector<catalog::TableRecord> tables = state.Transaction().Tables();
  std::erase_if(tables, [&](const catalog::TableRecord& table) { return !state.GrantsToBind().Sees(table); });
  return tables;
}

std::string CurrentDatabase(duckdb::ClientContext& context) {
  if (bind_scope != nullptr && !bind_scope->current_database.empty()) return bind_scope->current_database;
  return duckdb::ClientData::Get(context).catalog_search_path->GetDefault().schema;
}

void SetCurrentDatabase(duckdb::ClientContext& context, const std::string& database) {
  SetSearchPath(context, {database});
}

std::vector<std::string> SearchPath(duckdb::ClientContext& context) {
  std::vector<std::string> databases = {CurrentDatabase(context)};
  for (const auto& entry : duckdb::ClientData::Get(context).catalog_search_path->GetSetPaths()) {
    if (entry.schema != databases.front()) databases.push_back(entry.schema);
  }
  return databases;
}

void SetSearchPath(duckdb::ClientContext& context, const std::vector<std::string>& databases) {
  duckdb::vector<duckdb::CatalogSearchEntry> entries;
  for (const std::string& database : databases) entries.emplace_back(kWorkspace, database);
  duckdb::ClientData::Get(context).catalog_search_path->Set(std::move(entries),
                                                            duckdb::CatalogSetPathType::SET_DIRECTLY);
}

std::optional<catalog::Name> LakeName(duckdb::ClientContext& context, std::vector<std::string> parts) {
  const std::string current = duckdb::ClientData::Get(context).catalog_search_path->GetDefault().catalog;
  if (parts.size() > 3) throw InputError("{} has too many parts; a name is [moulin.][database.]name", Join(parts, "."));
  if (parts.size() > 1 && EqualsIgnoreCase(parts.front(), kWorkspace)) {
    return catalog::Name{parts.size() == 3       ? parts[1]
                         : current == kWorkspace ? CurrentDatabase(context)
                                                 : "main",
                         parts.back()};
  }
  const bool attached = parts.size() > 1 && (EqualsIgnoreCase(parts.front(), "temp") ||
                                             duckdb::DatabaseManager::Get(context).GetDatabase(parts.front()));
  if (attached || parts.size() == 3 || current != kWorkspace) return std::nullopt;
  return catalog::Name{parts.size() == 2 ? parts.front() : CurrentDatabase(context), parts.back()};
}

catalog::Name LakeName(duckdb::ClientContext& context, const std::string& text) {
  std::vector<std::string> parts = Split(text, '.');
  if (text.find_first_of("\"`") != std::string::npos) {
    const Statement statement{text};
    Tokens tokens(statement);
    parts = tokens.DottedName();
    tokens.ExpectEnd();
  }
  const auto name = parts.empty() ? std::nullopt : LakeName(context, parts);
  if (!name) throw InputError("'{}' is not the name of something in the lake; write [database.]name", text);
  return *name;
}

}  // namespace moulin::sql
