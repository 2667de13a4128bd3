#include "pipe/run.h"

#include <algorithm>
#include <duckdb/common/exception.hpp>

#include "catalog/sql_name.h"
#include "common/text/text.h"
#include "common/threads/parallel.h"
#include "compute/jobs.h"

namespace moulin::pipe {
namespace {

void Amend(const table::Lake& lake, ObjectId id,
           const std::function<void(table::Transaction&, connector::Pipe&)>& amend) {
  table::RunTransaction(lake, [&](table::Transaction& transaction) {
    if (auto pipe = connector::FindPipe(transaction, id)) amend(transaction, *pipe);
  });
}

/// False if that changes nothing worth a commit.
bool SetOutage(connector::PipeState& state, const std::string& outage, Millis now) {
  if (state.outage.empty() == outage.empty()) return false;
  state.outage = ValidUtf8(outage);
  state.outage_since = outage.empty() ? 0 : now;
  return true;
}

/// After a run that came to its end, though with an `outage` of some file.
void NoteRun(const table::Lake& lake, ObjectId id, const std::string& outage) {
  Amend(lake, id, [&](table::Transaction& transaction, connector::Pipe& pipe) {
    const size_t ended =
        std::erase_if(pipe.state.blocks, [](const connector::Block& block) { return block.place.empty(); });
    if (SetOutage(pipe.state, outage, lake.Now()) || ended > 0) SavePipe(transaction, pipe);
  });
}

/// After a run that no choice of input would have let through.
void NoteFault(const table::Lake& lake, ObjectId id, const InputError& fault) {
  using enum connector::BlockKind;
  const std::string error = fault.what();
  const connector::BlockKind kind =
      dynamic_cast<const connector::LostLogError*>(&fault) != nullptr ? kLostLog : kStatement;
  Amend(lake, id, [&](table::Transaction& transaction, connector::Pipe& pipe) {
    const bool waits = !pipe.state.options.contains(connector::kMostFailuresOption);
    const bool is_back = SetOutage(pipe.state, "", 0);
    if (!waits || SetBlock(pipe, {.kind = kind, .reason = error}, lake.Now()) || is_back) {
      NoteBatch(transaction, pipe, {.error = error, .waits = waits});
    }
  });
}

void NoteOutage(const table::Lake& lake, ObjectId id, const std::string& error) {
  try {
    Amend(lake, id, [&](table::Transaction& transaction, connector::Pipe& pipe) {
      if (SetOutage(pipe.state, error, lake.Now())) SavePipe(transaction, pipe);
    });
  } catch (const Error&) {
    // The catalog is what is out of reach.
  }
}

/// For a pipe that was created before its table. False while there is still none.
bool MakeTable(const connector::PipeRun& run) {
  bool is_there = false;
  table::RunTransaction(run.lake, [&](table::Transaction& transaction) {
    std::optional<connector::Pipe> pipe = connector::FindRunningPipe(transaction, run.pipe, run.asked_for);
    is_there = pipe && pipe->state.table != ObjectId();
    if (!pipe || is_there) return;
    const load::Copy copy = CopyOf(transaction, *pipe);
    is_there =
        transaction.FindTable(copy.table) || SourceOf(pipe->state).create_table(transaction, copy, &*pipe, run.hooks);
    if (!is_there) return;
    pipe->state.table = transaction.GetTable(copy.table)->record.id;
    SavePipe(transaction, *pipe);
  });
  return is_there;
}

std::vector<load::LoadOutcome> CommitWhatIsNew(const connector::Pipe& pipe, connector::ChangeSource& source,
                                               const connector::PipeRun& run) {
  const ThreadBudget::Place place(run.lake.Engine().Budget());
  try {
    if (pipe.state.schema_evolution && !pipe.LoadsDatabase() && pipe.state.table == ObjectId() && !MakeTable(run))
      return {};
    const std::unique_ptr<connector::BatchReader> reader = source.Read(run);
    return reader ? CommitBatches(run, *reader) : std::vector<load::LoadOutcome>();
  } catch (const duckdb::Exception& error) {
    run.hooks.sql->Throw(error);
    throw;
  }
}

}  // namespace

std::vector<load::LoadOutcome> RunPipe(const connector::Pipe& pipe, connector::ChangeSource& source,
                                       const connector::PipeRun& run, const std::function<void()>& admit) {
  if (!pipe.state.invalid_reason.empty()) {
    throw InputError("pipe {0} is INVALID: {1}. Mend that, then run ALTER PIPE {0} SET PIPE_EXECUTION_PAUSED = false",
                     AsSql(pipe.record.name), pipe.state.invalid_reason);
  }
  const Millis start = run.lake.Now();
  try {
    if (admit) admit();
    std::vector<load::LoadOutcome> outcomes = CommitWhatIsNew(pipe, source, run);
    const auto unread = std::ranges::find(outcomes, load::kUndecided, &load::LoadOutcome::status);
    if (unread != outcomes.end() || !pipe.state.outage.empty() || BlockAt(pipe, "") != nullptr) {
      NoteRun(run.lake, run.pipe, unread == outcomes.end() ? "" : unread->error);
    }
    return outcomes;
  } catch (const InputError& error) {
    NoteFault(run.lake, run.pipe, error);
    if (dynamic_cast<const connector::LostLogError*>(&error) != nullptr)
      throw InputError("{}; {}", error.what(),
                       connector::RemedyFor({connector::BlockKind::kLostLog}, pipe.record.name));
    throw;
  } catch (const CancelledError&) {
    throw;
  } catch (const Error& error) {
    // An outage is shown, but counts as no failure.
    compute::RecordFailedJob(run.lake, JobOf(pipe, start), error.what());
    if (dynamic_cast<const ConflictError*>(&error) == nullptr) NoteOutage(run.lake, run.pipe, error.what());
    throw;
  }
}

}  // namespace moulin::pipe
