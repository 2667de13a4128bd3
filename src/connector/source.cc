#include "connector/source.h"

#include <algorithm>

namespace moulin::connector {
namespace {

std::map<std::string, SourceType>& RegisteredSources() {
  static std::map<std::string, SourceType> types;
  return types;
}

/// Runs `stage` in a transaction and commits it. If the rows that it staged are refused together, so that it is not
/// known which is at fault, returns why.
std::optional<std::string> TryBatch(const table::Lake& lake, const std::function<void(table::Transaction&)>& stage) {
  bool staged = false;
  try {
    table::RunTransaction(lake, [&](table::Transaction& transaction) {
      staged = false;
      stage(transaction);
      staged = true;
    });
  } catch (const load::BatchError& error) {
    return error.what();
  } catch (const InputError& error) {
    if (!staged) throw;
    return error.what();
  }
  return std::nullopt;
}

std::vector<load::LoadOutcome> StageNext(table::Transaction& transaction, BatchReader& reader, Pipe pipe) {
  const std::string before = pipe.Encoded().definition;
  StagedChanges staged = reader.Stage(transaction, pipe);
  // A statement that drops the pipe has read its checkpoints, and has to see from the record that they have moved.
  const auto is_own = [&](const CheckpointMove& move) { return move.checkpoint.owner == pipe.record.id; };
  if (std::ranges::any_of(staged.checkpoints, is_own)) ++pipe.state.checkpoints_moved;
  if (staged.job) {
    NoteBatch(transaction, pipe, *staged.job);
  } else if (!staged.checkpoints.empty() || pipe.Encoded().definition != before) {
    SavePipe(transaction, pipe);
  }
  MoveOnCommit(transaction, std::move(staged.checkpoints));
  return std::move(staged.outcomes);
}

}  // namespace

bool RegisterSource(const SourceType& type) {
  RegisteredSources().emplace(type.name, type);
  return true;
}

const std::map<std::string, SourceType>& SourceTypes() { return RegisteredSources(); }

const SourceType& SourceNamed(const std::string& name) {
  const auto found = SourceTypes().find(name);
  if (found == SourceTypes().end()) throw InputError("this Moulin has no source of type '{}'; use a newer one", name);
  return found->second;
}

std::vector<load::LoadOutcome> CommitBatches(const PipeRun& run, BatchReader& reader) {
  std::vector<load::LoadOutcome> all;
  while (reader.Next()) {
    std::optional<std::vector<load::LoadOutcome>> outcomes;
    const std::optional<std::string> refusal = TryBatch(run.lake, [&](table::Transaction& transaction) {
      outcomes.reset();
      std::optional<Pipe> pipe = FindRunningPipe(transaction, run.pipe, run.asked_for);
      if (!pipe) return reader.Stopped(transaction);
      outcomes = StageNext(transaction, reader, std::move(*pipe));
    });
    if (refusal) {
      reader.Refused(*refusal);
      continue;
    }
    if (!outcomes) break;
    reader.Committed();
    std::ranges::move(*outcomes, std::back_inserter(all));
  }
  return all;
}

void RetryTimer::Tried(Deadline start) {
  const Deadline now = std::chrono::steady_clock::now();
  next_ = now + std::clamp<Deadline::duration>(100 * (now - start), std::chrono::seconds(5), std::chrono::hours(1));
}

}  // namespace moulin::connector
