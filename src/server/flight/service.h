#pragma once

// The seam between the program, which knows the lake, and the module that knows gRPC and Arrow's C++ library. Rows
// cross it by Arrow's C data interface, and failures as our exceptions.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/error.h"

struct ArrowArray;
struct ArrowSchema;

namespace moulin::server::flight {

/// Holds what ConsoleRequest::Encode gives.
inline constexpr const char* kConsoleHeader = "moulin-console";

/// One remote call.
struct FlightCall {
  std::string authorization;
  std::string session;
  /// Whether the client sent `session`, and so can be expected to send it again. Otherwise it is a new one.
  bool resumes = false;
  std::string console;
  /// The client's end of the connection, as gRPC spells it.
  std::string peer;
  /// Whether the client has cancelled the call, or gone.
  std::function<bool()> cancelled;
};

/// The caller releases what these fill in.
struct Rows {
  std::function<void(ArrowSchema&)> schema;
  /// False at the end. Null where only the schema is meant.
  std::function<bool(ArrowArray&)> next;
};

/// Statements to run: `sql`, in a transaction if one is named, or else those of a prepared statement.
struct Command {
  std::string sql;
  std::string transaction;
  std::optional<std::string> prepared;
};

struct Answer {
  Rows columns;
  std::string ticket;
  std::optional<int64_t> written;
};

struct Signature {
  Rows columns;
  Rows parameters;
};

struct Ingestion {
  std::optional<std::string> catalog;
  std::string database;
  std::string table;
  bool temporary = false;
  bool create = false;
  bool append = false;
  bool replace = false;
  std::string transaction;
};

struct TableInfo {
  std::string database;
  std::string name;
  bool is_view = false;
  Rows columns;
  std::vector<std::string> type_names;
  std::vector<bool> required;
  std::vector<std::string> key;
};

/// Flight SQL's calls, on a lake. Safe on any thread.
class FlightService {
 public:
  /// The one catalog.
  static constexpr const char* kCatalog = "moulin";
  using TableFilter = std::function<bool(const std::string& database, const std::string& name)>;

  virtual ~FlightService() = default;

  /// Throws UnauthenticatedError.
  virtual void Authorize(const std::string& authorization) = 0;
  /// What the client is to send from now on in the place of `authorization`. It holds no user's password.
  virtual std::string BearerFor(const std::string& authorization) = 0;
  virtual bool IsReadOnly(const FlightCall& call) = 0;
  virtual std::string NewSessionId() = 0;
  virtual void CloseSession(const FlightCall& call) = 0;
  virtual std::string Database(const FlightCall& call) = 0;
  virtual void Use(const FlightCall& call, const std::string& database) = 0;

  /// Returns a query as soon as its columns are known, and any other statement when it has finished.
  virtual Answer Query(const FlightCall& call, const Command& command) = 0;
  /// A ticket gives its rows once. Dropping them before their end stops the query.
  virtual Rows Fetch(const FlightCall& call, const std::string& ticket) = 0;
  /// False if the statement has finished.
  virtual bool Cancel(const FlightCall& call, const std::string& ticket) = 0;
  /// Returns how many rows were written. `parameters` may be null.
  virtual int64_t Update(const FlightCall& call, const Command& command, const Rows* parameters) = 0;
  virtual int64_t Ingest(const FlightCall& call, const Ingestion& ingestion, const Rows& rows) = 0;

  virtual Signature Describe(const FlightCall& call, const Command& command) = 0;
  /// Returns a handle.
  virtual std::string Prepare(const FlightCall& call, const Command& command) = 0;
  /// Sets the parameters of later calls of Query.
  virtual void Bind(const FlightCall& call, const std::string& prepared, const Rows* parameters) = 0;
  virtual void ClosePrepared(const FlightCall& call, const std::string& prepared) = 0;

  virtual std::string Begin(const FlightCall& call) = 0;
  virtual void End(const FlightCall& call, const std::string& transaction, bool commit) = 0;

  virtual std::vector<std::string> Databases(const FlightCall& call) = 0;
  /// A view's columns are found only if `with_views_columns`.
  virtual std::vector<TableInfo> Tables(const FlightCall& call, const TableFilter& wanted, bool with_views_columns) = 0;
};

}  // namespace moulin::server::flight
