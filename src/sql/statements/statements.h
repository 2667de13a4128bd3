#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sql/context/context.h"
#include "sql/context/sql_names.h"

namespace moulin::sql {

/// One of our own statements.
struct Syntax {
  /// The keywords that it starts with.
  std::string phrase;
  /// Parses the rest and carries it out in the context's transaction. It is run again after a conflict, and nothing of
  /// it is committed if tokens are left over.
  std::function<StatementResult(Tokens&, Context&)> run;
  /// One that declares none is refused to remote clients.
  Right right = Right::kLocal;
  /// Such a statement gets no transaction, and calls BeginOwnCommits before it does anything.
  bool commits_itself = false;
  /// If false, `run` gets the phrase too.
  bool consumes_phrase = true;
};

std::vector<Syntax> CreateTableSyntax();
std::vector<Syntax> AlterTableSyntax();
std::vector<Syntax> DatabaseSyntax();
std::vector<Syntax> ShowSyntax();
std::vector<Syntax> MaintenanceSyntax();
std::vector<Syntax> EraseSyntax();
std::vector<Syntax> ClusterSyntax();
std::vector<Syntax> ConnectionSyntax();
std::vector<Syntax> VolumeSyntax();
std::vector<Syntax> LoadSyntax();
std::vector<Syntax> PipeSyntax();
std::vector<Syntax> StreamSyntax();
std::vector<Syntax> DynamicTableSyntax();
std::vector<Syntax> ServerSyntax();
std::vector<Syntax> UserSyntax();
std::vector<Syntax> GrantSyntax();

/// Those of all subjects, the longest phrases first.
const std::vector<Syntax>& AllSyntax();
/// Null for a statement of DuckDB's.
const Syntax* FindSyntax(const Tokens& tokens);

// What several of them share.

/// Checks that the statement has ended, and that it is outside any transaction or can step out of it.
void BeginOwnCommits(const Tokens& tokens, Context& context, std::string_view statement);
/// Context::GetTable, for a statement that has no transaction.
catalog::TableRecord RecordOf(Context& context, const catalog::Name& name, Privilege privilege);

/// What CREATE does if the name is taken.
enum class IfExists : uint8_t { kFail, kKeep, kReplace };

/// `CREATE object` and `CREATE OR REPLACE object`, each with an optional IF NOT EXISTS.
std::vector<Syntax> CreateForms(const std::string& object, Right right,
                                const std::function<StatementResult(Tokens&, Context&, IfExists)>& run);

/// Drops anything but a table, finishing what it has left half done.
void DropObject(Context& context, const catalog::ObjectRecord& object);

/// Makes way for a new object of this name, if the session may. False if there is one that is to be kept. Otherwise,
/// call KeepGrants once the object is made.
bool MakeWayFor(Context& context, catalog::ObjectKind kind, const catalog::Name& name, IfExists if_exists);

/// Gives an object the grants that were on the one that it has `replaced`, if any.
void KeepGrants(Context& context, const std::optional<catalog::ObjectRecord>& replaced);

/// `DROP kind [IF EXISTS] name`. It is refused while a pipe uses the object.
Syntax DropForm(catalog::ObjectKind kind, Right right);

/// `RENAME TO name`
StatementResult RenameView(Tokens& tokens, Context& context, const catalog::Name& name);
StatementResult RenameDynamicTable(Tokens& tokens, Context& context, const catalog::Name& name);

/// The session's user, or else who runs this process.
std::string UserName(const Context& context);

/// The columns of what ERASE reports.
Listing ErasureListing();

/// The result of SHOW CREATE.
StatementResult CreateStatement(const std::string& sql);

/// For a table, a view or a stream. Throws ForbiddenError.
void NeedToTakeName(Context& context, const catalog::Name& name);

/// Does `work` for the named table, or for all. One of all that is damaged or out of reach stops no other, and the
/// result is then the statement's failure, which names each.
std::exception_ptr ForTables(Context& context, const std::string& statement, const std::optional<catalog::Name>& name,
                             const std::function<void(ObjectId)>& work);

}  // namespace moulin::sql
