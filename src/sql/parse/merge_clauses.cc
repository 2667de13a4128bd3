#include "sql/parse/merge_clauses.h"

#include <set>

#include "common/error.h"

namespace moulin::sql {
namespace {

/// Empty if no clause starts here.
std::string_view TakeKindOfClause(Tokens& tokens) {
  if (tokens.Accept("WHEN MATCHED")) return "WHEN MATCHED";
  if (tokens.Accept("WHEN NOT MATCHED BY SOURCE")) return "WHEN NOT MATCHED BY SOURCE";
  if (tokens.Accept("WHEN NOT MATCHED BY TARGET") || tokens.Accept("WHEN NOT MATCHED")) return "WHEN NOT MATCHED";
  return "";
}

}  // namespace

void CheckClausesAreReachable(Tokens& tokens) {
  const size_t start = tokens.Position();
  std::set<std::string_view> unconditional;
  // A CASE may test a column that is called `matched`.
  int open_cases = 0;
  while (!tokens.AtEnd() && !tokens.Sees(")")) {
    if (const std::string_view kind = open_cases == 0 ? TakeKindOfClause(tokens) : ""; !kind.empty()) {
      if (unconditional.contains(kind)) {
        throw InputError(
            "this MERGE has an unreachable {0} clause: the first clause that fits a row applies, and an earlier {0} "
            "has no condition. Put the clause without a condition last",
            kind);
      }
      if (tokens.Sees("THEN")) unconditional.insert(kind);
      continue;
    }
    if (tokens.Sees("CASE")) ++open_cases;
    if (tokens.Sees("END") && open_cases > 0) --open_cases;
    // After a dot, a keyword is a name.
    if (tokens.Accept(".") && !tokens.SeesName()) continue;
    tokens.SkipNested();
  }
  tokens.Seek(start);
}

}  // namespace moulin::sql
