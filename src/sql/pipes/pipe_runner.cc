#include "sql/pipes/pipe_runner.h"

#include "compute/cluster.h"
#include "pipe/run.h"
#include "sql/context/context.h"
#include "sql/pipes/table_sink.h"

namespace moulin::sql {

PipeRunner::PipeRunner(const table::Lake& lake, ObjectId pipe) : lake_(lake), id_(pipe) {}
PipeRunner::~PipeRunner() = default;

std::optional<connector::Pipe> PipeRunner::Look() {
  table::Transaction transaction(lake_);
  std::optional<connector::Pipe> pipe = connector::FindPipe(transaction, id_);
  if (!pipe) return pipe;
  columnar::Engine& engine = EngineOf(lake_.Engine(), compute::GetCluster(transaction, pipe->Options().cluster));
  if (source_ && &cluster_lake_->Engine() == &engine) return pipe;
  source_.reset();
  context_.reset();
  context_ = std::make_unique<Context>(cluster_lake_.emplace(lake_.On(engine)),
                                       SessionRights{.confined = pipe->state.confined, .roots = pipe->state.roots});
  RestoreSession(*context_, pipe->state);
  source_ = SourceOf(pipe->state).open(*pipe);
  return pipe;
}

std::vector<load::LoadOutcome> PipeRunner::Run(bool asked_for, const Progress& progress) {
  const auto held = connector::TakePipeLock(lake_, id_, asked_for);
  const std::optional<connector::Pipe> pipe = held ? Look() : std::nullopt;
  if (!pipe || (!pipe->Runs() && !asked_for)) return {};
  return pipe::RunPipe(*pipe, *source_, {*cluster_lake_, id_, asked_for, {context_.get(), progress}});
}

std::string PipeRunner::Skip(const std::optional<std::string>& place) {
  const auto held = connector::TakePipeLock(lake_, id_, true);
  if (!Look()) throw InputError("the pipe has been dropped");
  return source_->Skip({*cluster_lake_, id_, true, {context_.get()}}, place);
}

void PipeRunner::Wait(Deadline due) { return source_ ? source_->Wait(due) : SleepUntil(due); }

}  // namespace moulin::sql
