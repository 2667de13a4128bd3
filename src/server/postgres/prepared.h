#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "server/postgres/client.h"
#include "server/postgres/copy/result_writer.h"

namespace moulin::server::postgres {

/// The columns that a client has been told of, and decodes rows by.
struct ToldColumns {
  std::vector<SentColumn> columns;
  /// If so, another type means that a table has changed. If not, values are cast to the type that was told.
  bool are_sure = false;
};

/// A statement that has been parsed. It is bound anew each time that it runs, so it reads the snapshot and meets the
/// grants of that time.
class Prepared {
 public:
  /// `types` are the parameters', with zero for one that is to be found out.
  explicit Prepared(const sql::Statement& statement, std::vector<uint32_t> types = {});

  const ClientCommand& GetCommand() const { return command_; }
  const std::string& AsSent() const { return sql_.as_sent; }
  size_t Bytes() const { return (2 * sql_.text.size()) + sql_.as_sent.size() + (4 * types_.size()); }
  bool CommitsItself() const { return commits_itself_; }
  /// What the session runs for it. Its text is empty if there is nothing.
  sql::Statement Sql(PostgresClient& client) const;

  /// Text where nothing tells one.
  std::vector<uint32_t> ParameterTypes(PostgresClient& client);
  /// Binds it to find them, in text format.
  ToldColumns Columns(PostgresClient& client);
  /// Absent if it has no parameters. Throws InputError for values that do not suit them.
  std::optional<sql::GivenRows> Bind(PostgresClient& client, const BindRequest& request);

  /// Whether the types of its columns cannot depend on the values of its parameters.
  bool HasFixedTypes() const { return std::ranges::count(types_, 0U) == 0; }

  /// As of the last Describe, of it or of a portal of it.
  std::optional<ToldColumns> told;

 private:
  /// Where a `$n` stands in the text.
  struct Use {
    size_t begin = 0;
    size_t end = 0;
    size_t index = 0;
    /// Whether it is all that `ANY(...)` has, which DuckDB finds no type for.
    bool is_list = false;
  };

  void FindUses();
  /// In the query as the client wrote it, which still has PostgreSQL's own types.
  void FindCasts(const std::string& query);
  /// With each parameter that has a type cast to it, and a constant in the place of those in `as_constant`.
  sql::Description Describe(PostgresClient& client, const std::set<size_t>& as_constant);

  ClientCommand command_;
  sql::Statement sql_;
  bool commits_itself_ = false;
  std::vector<Use> uses_;
  /// As the client or a cast gave them.
  std::vector<uint32_t> types_;
  /// For those without, as the statement implies them.
  std::map<size_t, uint32_t> implied_;
  bool has_implied_ = false;
};

/// For a statement's result.
std::vector<SentColumn> ColumnsOf(const sql::Heading& heading);

}  // namespace moulin::server::postgres
