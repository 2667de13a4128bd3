#include "load/ledger/load_problems.h"

#include "catalog/json_encoding.h"
#include "load/table_state.h"

namespace moulin::table {

NLOHMANN_JSON_SERIALIZE_ENUM(ProblemKind, {{ProblemKind::kFileFailed, "file-failed"},
                                           {ProblemKind::kFileSkipped, "file-skipped"},
                                           {ProblemKind::kRowsRejected, "rows-rejected"},
                                           {ProblemKind::kRowsErased, "rows-erased"}})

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

void NoteErasedRows(catalog::Writer& writer, ObjectId table, int64_t rows, Millis now) {
  const std::string name = "erased";
  auto problems = LoadProblems(writer, table);
  LoadProblem& problem =
      problems.try_emplace(name, LoadProblem{.kind = table::ProblemKind::kRowsErased, .since = now}).first->second;
  problem.rows += rows;
  PutLoadProblem(writer, table, name, problem);
}

void DeleteLoadProblem(catalog::Writer& writer, ObjectId table, const std::string& name) {
  writer.DeleteState(ProblemsKind(table), name);
}

}  // namespace moulin::load
