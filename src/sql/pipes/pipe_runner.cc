#include "sql/pipes/pipe_runner.h"

#include "catalog/sql_name.h"
#include "common/text/text.h"
#include "common/threads/cancellation.h"
#include "compute/cluster.h"
#include "compute/jobs.h"
#include "sink/files/file_sink.h"
#include "source/files/file_loading.h"
#include "source/files/file_source.h"
#include "source/kafka/kafka.h"
#include "sql/context/context.h"
#include "sql/pipes/table_sink.h"

namespace moulin::sql {
namespace {

using connector::PipeKind;
using load::LoadOutcome;

/// A pipe that reads a stream, in runs that each give a count of rows.
class StreamFeed final : public connector::ChangeSource {
 public:
  StreamFeed(std::string stream, std::function<int64_t(const connector::PipeRun&)> run)
      : stream_(std::move(stream)), run_(std::move(run)) {}

  std::vector<LoadOutcome> Run(const connector::PipeRun& run) override {
    const int64_t rows = run_(run);
    if (rows == 0) return {};
    return {{.name = stream_, .status = load::kLoaded, .rows_loaded = rows}};
  }

 private:
  std::string stream_;
  std::function<int64_t(const connector::PipeRun&)> run_;
};

std::unique_ptr<connector::ChangeSource> NewFeed(const connector::PipeState& state,
                                                 const std::unique_ptr<Context>& context) {
  switch (state.kind) {
    case PipeKind::kFilesToTable:
      return source::NewFileFeed();
    case PipeKind::kKafkaToTable:
      return kafka::NewKafkaSourceFeed();
    case PipeKind::kStreamToKafka:
      return kafka::NewKafkaTargetFeed();
    case PipeKind::kStreamToFiles:
      return std::make_unique<StreamFeed>(
          state.input.name, [](const connector::PipeRun& run) { return sink::ExportChanges(run.lake, run.pipe); });
    case PipeKind::kStreamToTable:
      break;
  }
  return std::make_unique<StreamFeed>(
      state.input.name, [&context](const connector::PipeRun& run) { return RunStatementOnStream(*context, run); });
}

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
void NotePass(const table::Lake& lake, ObjectId id, const std::string& outage) {
  Amend(lake, id, [&](table::Transaction& transaction, connector::Pipe& pipe) {
    const size_t ended =
        std::erase_if(pipe.state.blocks, [](const connector::Block& block) { return block.place.empty(); });
    if (SetOutage(pipe.state, outage, lake.Now()) || ended > 0) SavePipe(transaction, pipe);
  });
}

/// After a run that no choice of input would have let through.
void NoteFault(const table::Lake& lake, ObjectId id, const std::string& error) {
  Amend(lake, id, [&](table::Transaction& transaction, connector::Pipe& pipe) {
    const bool waits = !pipe.state.options.contains(connector::kMostFailuresOption);
    const bool is_back = SetOutage(pipe.state, "", 0);
    if (!waits || SetBlock(pipe, {.reason = error}, lake.Now()) || is_back) {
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

}  // namespace

PipeRunner::PipeRunner(const table::Lake& lake, ObjectId pipe) : lake_(lake), id_(pipe) {}
PipeRunner::~PipeRunner() = default;

std::optional<connector::Pipe> PipeRunner::Look() {
  table::Transaction transaction(lake_);
  std::optional<connector::Pipe> pipe = connector::FindPipe(transaction, id_);
  if (!pipe) return pipe;
  columnar::Engine& engine = EngineOf(lake_.Engine(), compute::GetCluster(transaction, pipe->Options().cluster));
  if (context_ && &cluster_lake_->Engine() == &engine) return pipe;
  feed_.reset();
  context_.reset();
  context_ = std::make_unique<Context>(cluster_lake_.emplace(lake_.On(engine)),
                                       SessionRights{.confined = pipe->state.confined, .roots = pipe->state.roots});
  RestoreSession(*context_, pipe->state);
  return pipe;
}

std::vector<LoadOutcome> PipeRunner::RunFeed(const connector::Pipe& pipe, bool asked_for, const Progress& progress) {
  if (!feed_) feed_ = NewFeed(pipe.state, context_);
  load::LoadHooks hooks = context_->Hooks();
  hooks.progress = progress;
  const ThreadBudget::Place place(cluster_lake_->Engine().Budget());
  try {
    return feed_->Run({*cluster_lake_, id_, asked_for, hooks});
  } catch (const duckdb::Exception& error) {
    context_->State().Throw(duckdb::ErrorData(error));
  }
}

std::vector<LoadOutcome> PipeRunner::Run(bool asked_for, const Progress& progress) {
  const auto held = connector::TakePipeLock(lake_, id_, asked_for);
  const std::optional<connector::Pipe> pipe = held ? Look() : std::nullopt;
  if (!pipe || (!pipe->Runs() && !asked_for)) return {};
  if (!pipe->state.invalid_reason.empty()) {
    throw InputError("pipe {0} is INVALID: {1}. Mend that, then run ALTER PIPE {0} SET PIPE_EXECUTION_PAUSED = false",
                     AsSql(pipe->record.name), pipe->state.invalid_reason);
  }
  const Millis start = lake_.Now();
  try {
    std::vector<LoadOutcome> outcomes = RunFeed(*pipe, asked_for, progress);
    const auto unread = std::ranges::find(outcomes, load::kUndecided, &LoadOutcome::status);
    if (unread != outcomes.end() || !pipe->state.outage.empty() || BlockAt(*pipe, "") != nullptr) {
      NotePass(lake_, id_, unread == outcomes.end() ? "" : unread->error);
    }
    return outcomes;
  } catch (const InputError& error) {
    NoteFault(lake_, id_, error.what());
    throw;
  } catch (const CancelledError&) {
    throw;
  } catch (const Error& error) {
    // An outage is shown, but counts as no failure.
    compute::RecordFailedJob(lake_, JobOf(*pipe, start), error.what());
    if (dynamic_cast<const ConflictError*>(&error) == nullptr) NoteOutage(lake_, id_, error.what());
    throw;
  }
}

std::string PipeRunner::Skip(const std::optional<std::string>& place) {
  const auto held = connector::TakePipeLock(lake_, id_, true);
  const std::optional<connector::Pipe> pipe = Look();
  if (!pipe) throw InputError("the pipe has been dropped");
  if (!pipe->Loads()) {
    throw InputError(
        "pipe {} reads a stream, and passes none of its changes; to give some up, drop it, ACK them with ALTER STREAM, "
        "and create it again",
        pipe->Name());
  }
  const load::LoadHooks hooks = context_->Hooks();
  if (pipe->state.kind == PipeKind::kKafkaToTable) return kafka::SkipInKafka({*cluster_lake_, id_, true, hooks}, place);
  std::string skipped;
  table::RunTransaction(lake_, [&](table::Transaction& transaction) {
    if (const auto now = connector::FindPipe(transaction, id_)) skipped = source::SkipFile(transaction, *now, place);
  });
  return skipped;
}

void PipeRunner::Wait(Deadline due) { return feed_ ? feed_->Wait(due) : SleepUntil(due); }

}  // namespace moulin::sql
