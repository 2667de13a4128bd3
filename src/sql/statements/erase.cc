#include "common/text/text.h"
#include "erase/erasure.h"
#include "sql/context/row_condition.h"
#include "sql/dynamic/refresh_session.h"
#include "sql/parse/redaction.h"
#include "sql/statements/statements.h"

namespace moulin::sql {
namespace {

std::vector<std::string> LiteralsIn(const std::string& condition) {
  std::vector<std::string> literals;
  for (Token& token : Lex(condition)) {
    if (token.kind == TokenKind::kString || token.kind == TokenKind::kNumber) literals.push_back(std::move(token.text));
  }
  return literals;
}

bool IsSeen(const Context& context, ObjectId id) {
  catalog::Reader& snapshot = context.Transaction().Snapshot();
  if (const auto table = snapshot.FindTable(id)) return context.GetGrants().Sees(*table);
  const auto object = snapshot.FindObject(id);
  return object ? context.GetGrants().Sees(*object) : id == ObjectId() || context.GetGrants().IsAdmin();
}

Listing ListingOfErasure(const Context& context, const std::vector<erase::Outcome>& outcomes) {
  Listing listing = ErasureListing();
  for (const erase::Outcome& outcome : outcomes) {
    if (IsSeen(context, outcome.object)) {
      listing.Add(
          {outcome.place, TextOrNull(outcome.name), outcome.present, outcome.stored, TextOrNull(outcome.to_do)});
    } else if (!outcome.is_private) {
      listing.Add({outcome.place, "(another user's)", std::nullopt, std::nullopt, TextOrNull(outcome.to_do)});
    }
  }
  return listing;
}

StatementResult Erase(Tokens& tokens, Context& context, bool only_counts) {
  const catalog::Name name = context.TakeName(tokens);
  const std::string alias =
      tokens.Accept("AS") || (tokens.SeesName() && tokens.Peek(1).kind != TokenKind::kEnd && !tokens.Sees("WHERE"))
          ? tokens.Name()
          : name.name;
  if (!tokens.Accept("WHERE")) tokens.Fail("WHERE, and which rows are to be erased");
  const std::string condition =
      tokens.Expression({"GROUP", "HAVING", "QUALIFY", "WINDOW", "ORDER", "LIMIT", "OFFSET", "FETCH", "UNION",
                         "INTERSECT", "EXCEPT", "USING", "TABLESAMPLE", "RETURNING"});
  BeginOwnCommits(tokens, context, "ERASE");
  const auto test_for = [&](const table::Table& table) { return TestOfCondition(context, condition, alias, table); };
  erase::ErasureRequest request{.test_for = test_for,
                                .literals = LiteralsIn(condition),
                                .open_session = OpenRefreshSession,
                                .hooks = context.Hooks(),
                                .without_constants = WithoutConstants};
  context.InScratchTransaction([&] {
    const catalog::TableRecord record = context.GetTable(name, Privilege::kOwn)->record;
    request.table = record.id;
    request.owns_database = context.GetGrants().Has(
        Privilege::kOwn, context.Objects().Get(catalog::ObjectKind::kDatabase, {"", record.name.db}));
    if (!context.GetGrants().IsAdmin()) request.user = context.Rights().role;
  });
  erase::Erasure erasure(context.Lake(), std::move(request));
  context.InScratchTransaction([&] { only_counts ? erasure.Count() : erasure.Commit(); });
  if (!only_counts) erasure.Finish();
  StatementResult result;
  context.InScratchTransaction([&] { result.rows = ListingOfErasure(context, erasure.Outcomes()); });
  return result;
}

}  // namespace

Listing ErasureListing() { return Listing("place text, name text, present_rows long, stored_rows long, to_do text"); }

std::vector<Syntax> EraseSyntax() {
  const auto form = [](const std::string& phrase, bool only_counts) {
    return Syntax{phrase,
                  [=](Tokens& tokens, Context& context) {
                    tokens.Expect("FROM");
                    return Erase(tokens, context, only_counts);
                  },
                  Right::kWrite, true};
  };
  return {form("ERASE", false), form("EXPLAIN ERASE", true)};
}

}  // namespace moulin::sql
