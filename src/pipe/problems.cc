#include "pipe/problems.h"

#include "catalog/sql_name.h"
#include "common/text/text.h"
#include "connector/pipe.h"
#include "load/ledger/ledger.h"
#include "load/ledger/load_problems.h"
#include "volume/volume.h"

namespace moulin::pipe {
namespace {

using table::Problem;
using table::ProblemKind;

/// Shorter ones are part of any network's life.
constexpr Millis kLongOutage = kMinute;

void AddProblemsOf(const connector::Pipe& pipe, Millis now, std::vector<Problem>& problems) {
  const catalog::Name& name = pipe.record.name;
  const connector::PipeState& state = pipe.state;
  if (!state.invalid_reason.empty()) {
    const table::Fix resume = connector::ResumeFix(name);
    problems.push_back({ProblemKind::kPipeInvalid,
                        name,
                        std::max(state.invalid_since, pipe.record.modified_at),
                        state.invalid_reason,
                        "mend that, then run " + resume.statement,
                        {resume}});
  }
  for (const connector::Block& block : state.blocks) {
    problems.push_back({ProblemKind::kPipeBlocked, name, block.since, block.reason, connector::RemedyFor(block, name),
                        connector::FixesFor(block, name)});
  }
  if (pipe.Runs() && !state.outage.empty() && now - state.outage_since >= kLongOutage) {
    problems.push_back({ProblemKind::kOutage,
                        name,
                        state.outage_since,
                        state.outage,
                        "restore what it cannot reach; the pipe then goes on by itself",
                        {connector::RetryFix(name)}});
  }
}

/// The pipe that brings a file to a table. Null if a COPY did, or the pipe has been dropped.
const connector::Pipe* FindLoader(table::Transaction& transaction, const std::vector<connector::Pipe>& pipes,
                                  ObjectId table, const std::string& url) {
  for (const connector::Pipe& pipe : pipes) {
    if (!pipe.Loads() || pipe.state.table != table || pipe.state.input.name.empty()) continue;
    if (!transaction.GetObjects().Find(catalog::ObjectKind::kVolume, pipe.state.input)) continue;
    if (url.starts_with(ValidUtf8(volume::GetVolume(transaction, pipe.state.input).location) + "/")) return &pipe;
  }
  return nullptr;
}

Problem Shown(const load::LoadProblem& problem, const catalog::Name& table, const connector::Pipe* loader) {
  const std::string name = QuoteString(AsSql(table));
  const table::Fix dismiss{
      "Dismiss the table's errors", Formatted("CALL dismiss_errors({})", name),
      Formatted("All rejected rows and all failed or skipped files of {} are given up.", table.ToString())};
  if (problem.kind == ProblemKind::kRowsErased) {
    return {problem.kind,
            table,
            problem.since,
            Formatted("ERASE took {} that the mirrored database still had", Counted(problem.rows, "row")),
            "delete them there, then run " + dismiss.statement,
            {{"They are deleted there", dismiss.statement}}};
  }
  if (problem.kind == ProblemKind::kRowsRejected && problem.rows == 0) {
    return {problem.kind,
            table,
            problem.since,
            problem.error,
            "have the source send its rows again, then run " + dismiss.statement,
            {dismiss}};
  }
  if (problem.kind == ProblemKind::kRowsRejected) {
    const table::Fix retry{"Retry the rows", Formatted("CALL retry_errors({})", name)};
    return {problem.kind,
            table,
            problem.since,
            Formatted("{} of {} {} not loaded; the first: {}", Counted(problem.rows, "row"), problem.place,
                      problem.rows == 1 ? "was" : "were", problem.error),
            Formatted("see load_errors({}); alter the table and run {}, or give them up with {}", name, retry.statement,
                      dismiss.statement),
            {retry, dismiss}};
  }
  const table::Fix give_up = loader != nullptr ? connector::SkipFileFix(loader->record.name, problem.place) : dismiss;
  return {problem.kind,
          table,
          problem.since,
          Formatted("{} was not loaded: {}", problem.place, problem.error),
          Formatted("{}, or give it up with {}{}",
                    problem.kind == ProblemKind::kFileFailed ? "mend the file"
                                                             : "deliver the rows that are still wanted in a new file",
                    loader != nullptr ? give_up.statement + " or " : "", dismiss.statement),
          {give_up}};
}

/// Those of a pipe that fills a database.
void AddSkippedFiles(table::Transaction& transaction, const connector::Pipe& pipe, std::vector<Problem>& problems) {
  const auto database = transaction.GetObjects().Find(catalog::ObjectKind::kDatabase, {"", pipe.state.output.db});
  if (!database) return;
  for (const auto& [name, problem] : load::LoadProblems(transaction.Snapshot(), database->id)) {
    if (BlockAt(pipe, problem.place) != nullptr) continue;
    problems.push_back(
        {problem.kind,
         pipe.record.name,
         problem.since,
         Formatted("{} was not loaded: {}", problem.place, problem.error),
         Formatted("deliver the changes that are still wanted in a new file, and run ALTER PIPE {} SKIP {}",
                   AsSql(pipe.record.name), QuoteString(problem.place)),
         {connector::SkipFileFix(pipe.record.name, problem.place)}});
  }
}

}  // namespace

std::vector<Problem> ProblemsOfLoading(table::Transaction& transaction) {
  std::vector<Problem> problems;
  std::set<std::pair<ObjectId, std::string>> waited_at;
  const std::vector<connector::Pipe> pipes = connector::AllPipes(transaction);
  for (const connector::Pipe& pipe : pipes) {
    AddProblemsOf(pipe, transaction.GetObjects().Now(), problems);
    if (const auto own = SourceOf(pipe.state).problems)
      std::ranges::move(own(transaction, pipe), std::back_inserter(problems));
    for (const connector::Block& block : pipe.state.blocks) waited_at.emplace(pipe.state.table, block.place);
    if (pipe.LoadsDatabase() && !pipe.state.input.name.empty()) AddSkippedFiles(transaction, pipe, problems);
  }
  for (const catalog::TableRecord& table : transaction.Tables()) {
    for (const auto& [name, problem] : load::LoadProblems(transaction.Snapshot(), table.id)) {
      if (problem.kind == ProblemKind::kFileFailed && waited_at.contains({table.id, problem.place})) continue;
      problems.push_back(Shown(problem, table.name, FindLoader(transaction, pipes, table.id, problem.place)));
    }
  }
  return problems;
}

void DismissErrors(table::Transaction& transaction, ObjectId table) {
  transaction.OnCommit([table](catalog::Writer& writer, table::CommitInfo& info) {
    std::set<std::string> waited_at;
    for (catalog::ObjectRecord& record : writer.Objects(catalog::ObjectKind::kPipe)) {
      for (const connector::Block& block : connector::Pipe::From(std::move(record)).state.blocks)
        waited_at.insert(block.place);
    }
    load::DismissAll(writer, table, waited_at, info.time);
  });
}

}  // namespace moulin::pipe
