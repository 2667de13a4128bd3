#include "sql/pipes/pipe_runner.h"

#include <algorithm>

#include "compute/cluster.h"
#include "pipe/connections.h"
#include "pipe/run.h"
#include "sql/access/pipe_grants.h"
#include "sql/context/context.h"
#include "sql/pipes/table_sink.h"
#include "stream/stream.h"

namespace moulin::sql {

namespace {

std::optional<catalog::Versions> InputsOf(catalog::Reader& snapshot, const connector::Pipe& pipe) {
  if (!pipe.state.blocks.empty() || !pipe.state.outage.empty()) return std::nullopt;
  catalog::Versions versions = {{pipe.record.id, pipe.record.version}};
  std::vector<ObjectId> ids = pipe.state.named;
  ids.push_back(pipe.state.table);
  if (const auto kind = SourceOf(pipe.state).reads) {
    const auto input = snapshot.FindObject(*kind, pipe.state.input);
    if (!input) return std::nullopt;
    ids.push_back(input->id);
  }
  if (const std::string name = pipe::ConnectionOf(pipe); !name.empty()) {
    if (const auto connection = snapshot.FindObject(catalog::ObjectKind::kConnection, {"", name}))
      ids.push_back(connection->id);
  }
  for (const ObjectId id : ids) {
    if (const auto table = snapshot.FindTable(id)) versions[id] = table->version;
    const auto object = snapshot.FindObject(id);
    if (object) versions[id] = object->version;
    if (!object || object->kind != catalog::ObjectKind::kStream) continue;
    const stream::StreamState state = stream::Stream::From(*object).state;
    const auto table = snapshot.FindTable(state.table);
    if (!table || state.offsets.ReadThrough().value_or(TxnId()) < table->last_txn) return std::nullopt;
    versions[table->id] = table->version;
  }
  return versions;
}

}  // namespace

PipeRunner::PipeRunner(const table::Lake& lake, ObjectId pipe) : lake_(lake), id_(pipe) {}
PipeRunner::~PipeRunner() = default;

std::optional<connector::Pipe> PipeRunner::Look() {
  table::Transaction transaction(lake_);
  std::optional<connector::Pipe> pipe = connector::FindPipe(transaction, id_);
  if (!pipe) return pipe;
  inputs_ = InputsOf(transaction.Snapshot(), *pipe);
  columnar::Engine& engine = EngineOf(lake_.Engine(), compute::GetCluster(transaction, pipe->Options().cluster));
  if (source_ && &cluster_lake_->Engine() == &engine && cluster_lake_->Role() == pipe->record.role) return pipe;
  source_.reset();
  context_.reset();
  context_ = std::make_unique<Context>(
      cluster_lake_.emplace(lake_.On(engine).As(pipe->record.role)),
      SessionRights{.confined = pipe->state.confined, .roots = pipe->state.roots, .role = pipe->record.role});
  RestoreSession(*context_, pipe->state);
  source_ = SourceOf(pipe->state).open(*pipe);
  return pipe;
}

std::vector<load::LoadOutcome> PipeRunner::Run(bool asked_for, const Progress& progress) {
  found_nothing_ = false;
  const auto held = connector::TakePipeLock(lake_, id_, asked_for);
  const std::optional<connector::Pipe> pipe = held ? Look() : std::nullopt;
  if (!pipe || (!pipe->Runs() && !asked_for)) return {};
  const auto admit = [&] {
    if (pipe->record.role == kAdmin) return;
    context_->InScratchTransaction([&] { NeedToRun(context_->GetGrants(), context_->Transaction(), *pipe); });
  };
  auto outcomes =
      pipe::RunPipe(*pipe, *source_, {*cluster_lake_, id_, asked_for, {context_.get(), progress}, tell}, admit);
  found_nothing_ = outcomes.empty() && inputs_;
  return outcomes;
}

std::string PipeRunner::Skip(const std::optional<std::string>& place) {
  const auto held = connector::TakePipeLock(lake_, id_, true);
  if (!Look()) throw InputError("the pipe has been dropped");
  return source_->Skip({*cluster_lake_, id_, true, {context_.get()}}, place);
}

void PipeRunner::Resync(const std::optional<std::string>& table) {
  const auto held = connector::TakePipeLock(lake_, id_, true);
  if (!Look()) throw InputError("the pipe has been dropped");
  source_->Resync({*cluster_lake_, id_, true, {context_.get()}}, table);
}

Deadline PipeRunner::NextRun(Deadline due, const std::function<void()>& wake) {
  return source_ ? source_->NextRun(due, wake) : due;
}

bool PipeRunner::IsQuiet(const catalog::Versions& versions) {
  const auto is_same = [&](const auto& input) {
    const auto found = versions.find(input.first);
    return found != versions.end() && found->second == input.second;
  };
  return found_nothing_ && inputs_ && std::ranges::all_of(*inputs_, is_same) && source_->IsQuiet(*cluster_lake_);
}

}  // namespace moulin::sql
