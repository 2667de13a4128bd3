#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "server/postgres/cursor.h"
#include "server/postgres/reply.h"

namespace moulin::server::postgres {

/// A statement with its parameters' values, or a cursor that DECLARE has made.
struct Portal {
  std::shared_ptr<Prepared> statement;
  std::optional<sql::GivenRows> parameters;
  WireFormats formats;
  size_t bytes = 0;
  /// Set while it has been run in part.
  std::unique_ptr<Cursor> cursor;
  bool has_run = false;
  /// Whether it outlasts its transaction.
  bool holds = false;
  bool has_outlasted = false;
  /// How many of the transaction's savepoints were set before it was made.
  size_t savepoints = 0;
};

/// How a portal is to be run.
struct RunWishes {
  bool describes = false;
  bool is_simple = false;
  int64_t most_rows = INT64_MAX;
  /// Whether the implicit transaction, and with it the portal, ends right after this.
  bool is_last = false;
};

/// A connection's prepared statements and portals, and the running of them. An empty name is the unnamed one, which the
/// next takes the place of. Methods throw InputError for a name that is unknown, or is taken.
class Portals {
 public:
  Portals(Socket& socket, PostgresClient& client, const Limits& limits)
      : socket_(socket), client_(client), limits_(limits) {}

  void Prepare(const std::string& name, std::shared_ptr<Prepared> statement);
  void Bind(const BindRequest& request);
  void Describe(const Subject& subject);
  /// One that is not there is closed already.
  void Close(const Subject& subject);
  void Execute(const std::string& name, const RunWishes& wishes);
  /// One statement of a simple query.
  void Execute(const sql::Statement& statement, bool is_last);

  /// Commits the implicit transaction, if there is one, and closes what ends with it.
  void Sync();
  /// After any error.
  void Fail();

 private:
  class Run;

  const std::shared_ptr<Prepared>& StatementNamed(const std::string& name) const;
  const std::shared_ptr<Portal>& PortalNamed(const std::string& name) const;
  Cursor& CursorNamed(const std::string& name) const;
  void AddPortal(const std::string& name, std::shared_ptr<Portal> portal);
  ToldColumns ColumnsToTell(Prepared& statement);
  /// As PostgresClient::End.
  bool EndTransaction(bool commits);
  /// As PostgresClient::FollowSavepoints.
  void FollowSavepoints(bool undoes);

  Socket& socket_;
  PostgresClient& client_;
  const Limits& limits_;
  std::map<std::string, std::shared_ptr<Prepared>> statements_;
  size_t statement_bytes_ = 0;
  std::map<std::string, std::shared_ptr<Portal>> portals_;
  /// The tag of the transaction's last statement that has committed by itself.
  std::string committed_alone_;
};

}  // namespace moulin::server::postgres
