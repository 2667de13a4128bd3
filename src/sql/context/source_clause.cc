#include "sql/context/source_clause.h"

#include <duckdb/parser/parser.hpp>

#include "common/format.h"
#include "common/text/text.h"
#include "format/file_reader.h"
#include "source/mirror/model/selection.h"
#include "sql/access/confinement.h"
#include "sql/access/pipe_grants.h"
#include "sql/context/columns.h"
#include "sql/context/dialect.h"
#include "sql/context/kafka_clause.h"
#include "sql/parse/redaction.h"

namespace moulin::sql {
namespace {

/// False if the next tokens are none of FILES, SUBDIRECTORY and REGEXP.
bool TakeChoice(Tokens& tokens, volume::FileChoice& choice) {
  if (!tokens.Sees("FILES") && !tokens.Sees("SUBDIRECTORY") && !tokens.Sees("REGEXP")) return false;
  if (!choice.All()) tokens.Fail("only one of FILES, SUBDIRECTORY and REGEXP");
  const std::string kind = Upper(tokens.Take().text);
  tokens.Accept("=");
  if (kind == "FILES") {
    tokens.List([&] { choice.files.push_back(tokens.String()); });
  } else {
    (kind == "REGEXP" ? choice.regexp : choice.subdirectory) = tokens.String();
  }
  if (choice.All()) throw InputError("{} is empty; leave it out to take every file", kind);
  return true;
}

/// `(SELECT ... FROM source ...)`. The first source in it is the one that is loaded.
void TakeQuery(Tokens& tokens, Context& context, load::Copy& copy) {
  const size_t open = tokens.Position();
  tokens.SkipNested();
  const size_t close = tokens.Position() - 1;
  tokens.Seek(open + 1);
  const bool all_columns = tokens.Accept("SELECT * FROM") && SeesSource(tokens);
  for (bool after_from = tokens.Position() > open + 1; !after_from || !SeesSource(tokens); tokens.Take()) {
    if (tokens.Position() >= close) {
      throw InputError("a COPY's SELECT reads a VOLUME or a Kafka topic; for other rows, use INSERT INTO ... SELECT");
    }
    after_from = tokens.Sees("FROM") || tokens.Sees("JOIN") || tokens.Sees(",");
  }
  const std::string before = tokens.TextSince(open + 1);
  copy.source = TakeSource(tokens, context);
  const std::string alias = DefaultAlias(tokens, copy.source);
  const size_t rest = tokens.Position();
  tokens.Seek(close);
  if (!all_columns || rest != close) {
    copy.query = Formatted("{} {}(){} {}", before, load::kSourceRows, alias, tokens.TextSince(rest));
    if (HoldsSecrets(copy.query)) throw InputError("give the secrets of a second topic as '${{VARIABLE}}'");
    context.WithDuckDb([&] { duckdb::Parser().ParseQuery(Translate(context, copy.query).sql); });
  }
  tokens.Expect(")");
}

void TakeCopyOptions(Tokens& tokens, Context& context, load::Copy& copy) {
  while (!tokens.AtEnd()) {
    if (copy.source.IsVolume() && TakeChoice(tokens, copy.source.choice)) continue;
    const std::string option = KnownName("COPY option", tokens.Name(), {"PURGE", "ON_ERROR", "SCHEMA_EVOLUTION"});
    tokens.Accept("=");
    const std::string value = tokens.Value();
    if (option == "PURGE") {
      copy.purge = ParseBool(option, value);
    } else if (option == "ON_ERROR") {
      copy.continue_on_error = ParseChoice(option, value, {"ABORT", "CONTINUE"}) == "CONTINUE";
    } else {
      copy.schema_evolution = ParseBool(option, value);
    }
  }
  if (copy.schema_evolution && !copy.columns.empty()) {
    throw InputError("SCHEMA_EVOLUTION fills whatever columns arrive; leave out the list of columns");
  }
  if (copy.purge && !copy.source.IsVolume())
    throw InputError("PURGE deletes files, and a topic has none; leave it out");
  if (copy.source.IsVolume()) CheckVolume(context.State(), Privilege::kSelect, copy.source.volume, copy.source.choice);
  NeedToCopy(context.GetGrants(), context.Transaction(), copy);
}

/// And not a table that is named `database`.
bool SeesDatabase(const Tokens& tokens) {
  return tokens.Sees("DATABASE") && !tokens.Sees("DATABASE FROM") && tokens.Peek(1).kind != TokenKind::kSymbol;
}

/// `{POSTGRES | MYSQL} connection [TABLES (...)] [EXCLUDE (...)]`
load::Origin TakeMirror(Tokens& tokens, Context& context) {
  RefuseIfConfined(context.Rights(), "mirroring a database");
  load::Origin source{.type = Lower(tokens.Take().text)};
  mirror::MirrorClause clause{tokens.Name()};
  while (!tokens.AtEnd()) {
    if (!tokens.Sees("TABLES") && !tokens.Sees("EXCLUDE")) tokens.Fail("TABLES or EXCLUDE");
    std::vector<std::string>& names = EqualsIgnoreCase(tokens.Take().text, "TABLES") ? clause.tables : clause.exclude;
    tokens.List([&] { names.push_back(tokens.String()); });
    if (names.empty()) tokens.Fail("a name in the list before this");
  }
  source.address = clause.Encoded();
  return source;
}

load::Copy TakeDatabaseCopy(Tokens& tokens, Context& context, load::Copy copy) {
  tokens.Expect("DATABASE");
  copy.table.db = tokens.DottedName().back();
  tokens.Expect("FROM");
  if (tokens.Sees("POSTGRES") || tokens.Sees("MYSQL")) {
    copy.source = TakeMirror(tokens, context);
    return copy;
  }
  if (!SeesSource(tokens)) tokens.Fail("POSTGRES, MYSQL, KAFKA connection TOPIC or VOLUME v USING");
  copy.source = TakeSource(tokens, context);
  if (!format::IsChangeFormat(copy.source.format) || !copy.source.format.declared.empty()) {
    throw InputError(
        "COPY INTO DATABASE takes changes that name their tables and columns: USING DEBEZIUM_JSON, DEBEZIUM_AVRO, "
        "CANAL_JSON or MAXWELL_JSON");
  }
  copy.schema_evolution = true;
  TakeCopyOptions(tokens, context, copy);
  if (copy.continue_on_error) throw InputError("COPY INTO DATABASE passes over no change, so leave ON_ERROR out");
  return copy;
}

}  // namespace

std::string DefaultAlias(const Tokens& tokens, const load::Origin& source) {
  const auto category = duckdb::Parser::IsKeyword(Lower(tokens.Peek().text));
  const bool reserved =
      tokens.Peek().kind == TokenKind::kWord &&
      (category == duckdb::KeywordCategory::KEYWORD_RESERVED || category == duckdb::KeywordCategory::KEYWORD_TYPE_FUNC);
  const bool aliased = tokens.Sees("AS") || (tokens.SeesName() && !reserved);
  return aliased || !source.IsVolume() ? "" : " AS " + QuoteName(source.volume.name);
}

bool SeesExport(Tokens& tokens) {
  const size_t start = tokens.Position();
  const bool into = tokens.Accept("COPY INTO");
  const bool volume = tokens.Sees("VOLUME") && !tokens.Sees("VOLUME FROM") && tokens.Peek(1).kind != TokenKind::kSymbol;
  const bool sees = into && (volume || SeesKafka(tokens));
  tokens.Seek(start);
  return sees;
}

bool SeesSource(Tokens& tokens) {
  if (SeesKafka(tokens)) return true;
  const size_t start = tokens.Position();
  bool source = tokens.Accept("VOLUME") && tokens.SeesName();
  if (source) {
    while (tokens.Take().kind != TokenKind::kSymbol && tokens.Sees(".") && tokens.Peek(1).kind != TokenKind::kEnd)
      tokens.Take();
    if (tokens.Sees("(")) tokens.SkipNested();
    source = tokens.Accept("USING") && tokens.SeesName() && !tokens.Sees("SAMPLE");
  }
  tokens.Seek(start);
  return source;
}

load::Origin TakeSource(Tokens& tokens, Context& context) {
  if (SeesKafka(tokens)) return TakeKafkaSource(tokens, context);
  if (!tokens.Accept("VOLUME")) tokens.Fail("VOLUME, KAFKA connection TOPIC, read_kafka or (SELECT ...)");
  load::Origin source{context.TakeName(tokens)};
  table::Definition declared;
  if (tokens.Sees("(")) {
    tokens.List([&] {
      const std::string name = tokens.Name();
      if (iceberg::FindField(source.format.declared, name) != nullptr) throw InputError("'{}' is declared twice", name);
      source.format.declared.push_back(TakeColumn(tokens, context, name, declared).field);
    });
  }
  tokens.Expect("USING");
  source.format.name = tokens.Name();
  while (tokens.Sees("OPTIONS") || TakeChoice(tokens, source.choice)) {
    if (tokens.Accept("OPTIONS")) source.format.options.merge(tokens.PropertyList());
  }
  source.format = format::CheckFormat(std::move(source.format));
  return source;
}

load::Copy TakeCopy(Tokens& tokens, Context& context) {
  load::Copy copy;
  tokens.Expect("COPY");
  copy.overwrite = tokens.Accept("OVERWRITE");
  if (!tokens.Accept("INTO") && !copy.overwrite) tokens.Fail("INTO or OVERWRITE");
  if (SeesDatabase(tokens)) return TakeDatabaseCopy(tokens, context, std::move(copy));
  tokens.Accept("TABLE");
  copy.table = context.TakeName(tokens);
  if (tokens.Sees("(")) copy.columns = tokens.NameList();
  tokens.Expect("FROM");
  if (tokens.Sees("(")) {
    TakeQuery(tokens, context, copy);
  } else {
    copy.source = TakeSource(tokens, context);
  }
  TakeCopyOptions(tokens, context, copy);
  return copy;
}

Listing ListingOf(const std::vector<load::LoadOutcome>& outcomes) {
  Listing listing("file text, status text, rows_loaded long, rows_rejected long, first_error text");
  for (const load::LoadOutcome& outcome : outcomes) {
    if (outcome.status == load::kUndecided) continue;
    listing.Add(
        {outcome.name, NameOf(outcome.status), outcome.rows_loaded, outcome.rows_rejected, TextOrNull(outcome.error)});
  }
  return listing;
}

}  // namespace moulin::sql
