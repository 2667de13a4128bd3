#include "pipe/connections.h"
#include "common/format.h"
#include "common/text/secrets.h"
#include "common/text/text.h"
#include "sql/statements/show.h"
#include "sql/statements/statements.h"
#include "volume/connection.h"

namespace moulin::sql {
namespace {

using catalog::ObjectKind;

/// Parses `key = 'value' ...`. Any token here may be a piece of a secret, so its errors quote none but keys.
class SettingsParser {
 public:
  explicit SettingsParser(Tokens& tokens) : tokens_(tokens) {}

  volume::StorageConnection Take() {
    while (!tokens_.AtEnd()) {
      if (tokens_.Accept(",")) continue;
      if (!tokens_.Accept("PROPERTIES") && !tokens_.Accept("WITH PROPERTIES") && !tokens_.Accept("WITH")) {
        TakeSetting();
        continue;
      }
      tokens_.Accept("=");
      if (!tokens_.Accept("(")) Fail("'('");
      while (!tokens_.Accept(")")) {
        if (!tokens_.Accept(",")) TakeSetting();
      }
    }
    if (connection_.type.empty()) throw InputError("a connection needs a TYPE: S3, OSS, COS, KAFKA, POSTGRES or MYSQL");
    return std::move(connection_);
  }

 private:
  [[noreturn]] void Fail(std::string_view expected) const {
    throw InputError("syntax error in CREATE CONNECTION, after {}: expected {}", after_, expected);
  }

  bool SeesString() const {
    return tokens_.Peek().kind == TokenKind::kString || tokens_.Peek().kind == TokenKind::kQuotedName;
  }

  std::string TakeKey() {
    const bool quoted = SeesString();
    if (!quoted && !tokens_.SeesName()) Fail("KEY = 'value'");
    std::string key = tokens_.Take().text;
    while (!quoted && tokens_.Sees(".") && tokens_.Peek(1).kind == TokenKind::kWord) {
      key += tokens_.Take().text;
      key += tokens_.Take().text;
    }
    const bool needs_no_sign = EqualsIgnoreCase(key, "TYPE") || EqualsIgnoreCase(key, "COMMENT");
    if (!tokens_.Accept("=") && !needs_no_sign) Fail("KEY = 'value'");
    return key;
  }

  /// A list such as ['a:9092', 'b:9092'] is joined with commas.
  std::string TakeValue(const std::string& key) {
    if (tokens_.Accept("[")) {
      std::vector<std::string> items;
      while (!tokens_.Accept("]")) {
        if (!SeesString()) Fail("strings in quotes, and then ']'");
        items.push_back(tokens_.Take().text);
        tokens_.Accept(",");
      }
      return Join(items, ",");
    }
    const bool bare = tokens_.SeesName() || tokens_.Peek().kind == TokenKind::kNumber;
    if (!SeesString() && (!bare || IsSecretName(key))) Fail("a value in quotes");
    return tokens_.Take().text;
  }

  void TakeSetting() {
    const std::string key = TakeKey();
    after_ = OnOneLine(key);
    std::string value = TakeValue(key);
    after_ = "the value of " + after_;
    if (EqualsIgnoreCase(key, "TYPE")) {
      connection_.type = std::move(value);
    } else if (EqualsIgnoreCase(key, "COMMENT")) {
      connection_.comment = std::move(value);
    } else if (!connection_.settings.emplace(key, std::move(value)).second) {
      throw InputError("the connection key {} is given twice", key);
    }
  }

  Tokens& tokens_;
  volume::StorageConnection connection_;
  std::string after_ = "its name";
};

/// Connections are in no database, but a script may name the workspace.
catalog::Name TakeConnectionName(Tokens& tokens) { return {"", tokens.DottedName().back()}; }

StatementResult CreateConnection(Tokens& tokens, Context& context, IfExists if_exists) {
  const catalog::Name name = TakeConnectionName(tokens);
  volume::StorageConnection connection = SettingsParser(tokens).Take();
  connection.creator = UserName(context);
  if (if_exists == IfExists::kKeep && context.Objects().Find(ObjectKind::kConnection, name)) return {};
  pipe::CreateConnection(context.Transaction(), name.name, std::move(connection), if_exists == IfExists::kReplace);
  return {};
}

StatementResult DropConnection(Tokens& tokens, Context& context) {
  const bool if_exists = tokens.Accept("IF EXISTS");
  const catalog::Name name = TakeConnectionName(tokens);
  if (!if_exists || context.Objects().Find(ObjectKind::kConnection, name)) {
    pipe::DropConnection(context.Transaction(), name.name);
  }
  return {};
}

StatementResult ShowConnections(Tokens& tokens, Context& context) {
  Listing listing("name text, category text, type text, enabled text, created_time time, comment text");
  for (const catalog::ObjectRecord& record : ShownObjects(tokens, context, ObjectKind::kConnection)) {
    const volume::StorageConnection connection = volume::StorageConnection::From(record);
    listing.Add(
        {record.name.name, "STORAGE", connection.type, "ENABLED", record.created_at, TextOrNull(connection.comment)});
  }
  return {listing};
}

StatementResult ShowCreateConnection(Tokens& tokens, Context& context) {
  const catalog::ObjectRecord record = context.Objects().Get(ObjectKind::kConnection, TakeConnectionName(tokens));
  const volume::StorageConnection connection = volume::StorageConnection::From(record);
  std::string sql = Formatted("CREATE STORAGE CONNECTION {} TYPE {}", SqlName(record.name.name), connection.type);
  for (const auto& [key, value] : connection.settings) {
    sql += Formatted(" {} = {}", key == Upper(key) ? key : QuoteString(key), QuoteString(Masked(key, value)));
  }
  if (!connection.comment.empty()) sql += " COMMENT = " + QuoteString(connection.comment);
  return CreateStatement(sql);
}

StatementResult DescribeConnection(Tokens& tokens, Context& context) {
  if (tokens.AtEnd()) return {.for_duckdb = true};
  if (tokens.Peek(1).kind != TokenKind::kEnd) tokens.Accept("EXTENDED");
  const catalog::ObjectRecord record = context.Objects().Get(ObjectKind::kConnection, TakeConnectionName(tokens));
  const volume::StorageConnection connection = volume::StorageConnection::From(record);
  std::vector<std::pair<std::string, std::string>> rows = {{"comment", connection.comment}, {"type", connection.type}};
  for (const auto& [key, value] : connection.settings) rows.emplace_back(Lower(key), Masked(key, value));
  return Described(record, connection.creator, rows);
}

}  // namespace

std::vector<Syntax> ConnectionSyntax() {
  std::vector<Syntax> syntax;
  for (const std::string object : {"CONNECTION", "STORAGE CONNECTION"}) {
    std::ranges::move(CreateForms(object, Right::kLocal, CreateConnection), std::back_inserter(syntax));
    syntax.insert(syntax.end(), {{"DROP " + object, DropConnection, Right::kLocal},
                                 {"SHOW " + object + "S", ShowConnections, Right::kAdminRead},
                                 {"SHOW CREATE " + object, ShowCreateConnection, Right::kAdminRead},
                                 {"DESC " + object, DescribeConnection, Right::kAdminRead},
                                 {"DESCRIBE " + object, DescribeConnection, Right::kAdminRead}});
  }
  return syntax;
}

}  // namespace moulin::sql
