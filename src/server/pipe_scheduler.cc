#include "server/pipe_scheduler.h"

#include <algorithm>
#include <atomic>

#include "common/error.h"
#include "common/scope_exit.h"
#include "common/text/text.h"
#include "common/threads/cancellation.h"
#include "compute/cluster.h"
#include "compute/servers.h"
#include "connector/run_summary.h"
#include "pipe/assignment.h"
#include "server/background/log.h"
#include "sql/pipes/pipe_runner.h"

namespace moulin::server {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

constexpr int kLeastRunsAtOnce = 8;

void Report(const std::string& pipe, const std::vector<load::LoadOutcome>& outcomes) {
  for (const load::LoadOutcome& outcome : outcomes) {
    if (outcome.error.empty()) continue;
    Log(Severity::kWarning, Formatted("pipe {}: {} {}: {}", pipe,
                                      outcome.status == load::kUndecided ? "will retry" : NameOf(outcome.status),
                                      outcome.name, outcome.error));
  }
  if (std::ranges::count(outcomes, load::kLoaded, &load::LoadOutcome::status) == 0) return;
  Log(Severity::kInfo, Formatted("pipe {}: loaded {}", pipe, connector::RunSummary(outcomes)));
}

}  // namespace

/// Runs a pipe with the options that it had at the start.
class PipeScheduler::Worker {
 public:
  /// `runs` is null if the pipe's cluster bounds it.
  Worker(const table::Lake& lake, connector::Pipe pipe, std::counting_semaphore<>* runs)
      : pipe_(std::move(pipe)),
        runs_(runs),
        runner_(lake, pipe_.record.id),
        thread_([this](const std::stop_token& stop) {
          const CancelScope scope(stop);
          Work();
          ended_ = true;
        }) {}

  bool Runs(const connector::Pipe& pipe) const {
    return pipe.record.id == pipe_.record.id && pipe.state.options == pipe_.state.options && !retired_.stop_requested();
  }
  /// A run that is under way goes on.
  void Retire() { retired_.request_stop(); }
  void Cancel() { thread_.request_stop(); }
  bool Ended() const { return ended_; }

 private:
  void Work() {
    const Millis interval = std::min(pipe_.Options().interval, 365 * kDay);
    for (int outages = 0; !retired_.stop_requested() && !Cancelled();) {
      const Deadline start = steady_clock::now();
      const Deadline due = start + milliseconds(interval);
      try {
        RunOnce();
        outages = 0;
        last_fault_.clear();
        Rest([&] { runner_.Wait(due); });
      } catch (const CancelledError&) {
        return;
      } catch (const InputError& error) {
        if (std::exchange(last_fault_, error.what()) != error.what()) {
          Log(Severity::kError, Formatted("pipe {}: {}", pipe_.Name(), error.what()));
        }
        // It may fail for days, so it takes a tenth of the time at most.
        Rest([&] { SleepUntil(std::max(due, start + (10 * (steady_clock::now() - start)))); });
      } catch (const std::exception& error) {
        Log(Severity::kError, Formatted("pipe {}: {}", pipe_.Name(), columnar::MessageOf(error)));
        Rest([&] { SleepUntil(std::max(due, steady_clock::now() + milliseconds(Backoff(++outages)))); });
      }
    }
  }

  /// Retiring cuts the wait between two runs short.
  void Rest(const std::function<void()>& wait) const {
    const CancelScope scope(retired_.get_token());
    try {
      wait();
    } catch (const CancelledError&) {
      // The loop ends.
    }
  }

  void RunOnce() {
    while (runs_ != nullptr && !runs_->try_acquire_for(milliseconds(100))) CheckCancelled();
    const ScopeExit release([this] {
      if (runs_ != nullptr) runs_->release();
    });
    Report(pipe_.Name(), runner_.Run(false));
  }

  connector::Pipe pipe_;
  std::counting_semaphore<>* runs_;
  sql::PipeRunner runner_;
  std::string last_fault_;
  std::atomic<bool> ended_ = false;
  std::stop_source retired_;
  std::jthread thread_;
};

PipeScheduler::PipeScheduler(const table::Lake& lake, const std::string& cluster)
    : lake_(lake), runs_(std::max(kLeastRunsAtOnce, lake.Engine().Threads())) {
  table::Transaction transaction(lake);
  self_ = std::make_unique<compute::ServerInfo>(
      compute::ServerInfo::OfThisProcess(lake, cluster.empty() ? "" : compute::GetCluster(transaction, cluster).name));
  presence_ = Announce(lake, *self_);
  OwnPipes();
  constexpr Millis kLookForPipes = 250;
  finder_.emplace("pipes", kLookForPipes, [this] { FindPipes(); });
}

PipeScheduler::~PipeScheduler() {
  finder_.reset();
  presence_.reset();
  for (Worker& worker : workers_) worker.Cancel();
}

const std::string& PipeScheduler::ServerId() const { return self_->id; }

optimize::Share PipeScheduler::OptimizingShare() const {
  const std::scoped_lock lock(share_mutex_);
  return share_;
}

std::vector<connector::Pipe> PipeScheduler::OwnPipes() {
  const std::vector<compute::ServerInfo> servers = compute::LiveServers(lake_);
  const int64_t index = std::ranges::find(servers, self_->id, &compute::ServerInfo::id) - servers.begin();
  if (index == std::ssize(servers)) {
    Log(Severity::kWarning, "this server's lease ran out, so its pipes fell to any others; it joins them again");
    presence_.reset();
    presence_ = Announce(lake_, *self_);
    return {};
  }
  {
    const std::scoped_lock lock(share_mutex_);
    share_ = {{}, static_cast<size_t>(index)};
    for (const compute::ServerInfo& server : servers) share_.clusters.push_back(server.cluster);
  }
  return std::move(pipe::AssignPipes(servers, lake_.Catalog().Snapshot()->Objects(catalog::ObjectKind::kPipe))[index]);
}

void PipeScheduler::FindPipes() {
  std::vector<connector::Pipe> wanted = OwnPipes();
  std::erase_if(wanted, [&](const connector::Pipe& pipe) {
    const Millis delay = pipe.Options().initial_delay;
    return delay > 0 && lake_.Now() - pipe.record.created_at < delay;
  });
  workers_.remove_if([](const Worker& worker) { return worker.Ended(); });
  for (Worker& worker : workers_) {
    if (std::erase_if(wanted, [&](const connector::Pipe& pipe) { return worker.Runs(pipe); }) == 0) worker.Retire();
  }
  for (const connector::Pipe& pipe : wanted) {
    workers_.emplace_back(lake_, pipe, pipe.Options().cluster == compute::kDefaultCluster ? &runs_ : nullptr);
  }
}

}  // namespace moulin::server
