#include "load/ledger/load_problems.h"

#include "catalog/json_encoding.h"
#include "load/table_state.h"

namespace moulin::table {

NLOHMANN_JSON_SERIALIZE_ENUM(ProblemKind, {{ProblemKind::kFileFailed, "file-failed"},
                                           {ProblemKind::kFileSkipped, "file-skipped"},
                                           {ProblemKind::kRowsRejected, "rows-rejected"}})

}  // namespace moulin::table

namespace moulin::load {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(LoadProblem, kind, place, error, rows, conditions, since)

namespace {

std::string ProblemsKind(ObjectId table) { return StateKind(table, "problems"); }

}  // namespace

std::string FileProblemName(const std::string& url) { return "file/" + Fingerprint(url); }
std::string RowsProblemName(const std::string& url) { return "rows/" + Fingerprint(url); }

std::map<std::string, LoadProblem> LoadProblems(catalog::Reader& reader, ObjectId table) {
  std::map<std::string, LoadProblem> problems;
  for (const catalog::StateRecord& state : reader.States(ProblemsKind(table))) {
    problems[state.name] = catalog::FromJson<LoadProblem>(state.body, "a load's problem");
  }
  return problems;
}

void PutLoadProblem(catalog::Writer& writer, ObjectId table, const std::string& name, const LoadProblem& problem) {
  writer.PutState(ProblemsKind(table), {name, problem.since, catalog::ToJson(problem)});
}

void DeleteLoadProblem(catalog::Writer& writer, ObjectId table, const std::string& name) {
  writer.DeleteState(ProblemsKind(table), name);
}

}  // namespace moulin::load
