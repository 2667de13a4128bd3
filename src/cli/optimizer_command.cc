#include "cli/optimizer_command.h"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <filesystem>

#include "cli/remote.h"
#include "cli/service_client.h"
#include "cli/signals.h"
#include "common/error.h"
#include "common/os/file_descriptor.h"
#include "common/os/installation.h"
#include "common/threads/cancellation.h"
#include "optimize/tasks/merge.h"
#include "server/background/log.h"
#include "server/background/repeater.h"

namespace moulin::cli {
namespace {

using optimize::OptimizerMessage;
using server::Log;
using server::Severity;

constexpr Millis kCallTime = 10 * kSecond;
/// The answer comes once the service has committed.
constexpr Millis kHandInTime = 10 * kMinute;

struct OptimizerOptions {
  RemoteOptions service;
  std::string cluster = "DEFAULT";
  std::string idle_exit;
};

std::string OwnName() {
  std::array<char, 128> host{};
  gethostname(host.data(), host.size() - 1);
  // Containers may share a host's name and a process id.
  return Formatted("{}:{}-{}", host.data(), getpid(), NewUuid().substr(0, 4));
}

/// An empty lake of its own on the service's warehouse, through which an optimizer reads and writes files.
class Workshop {
 public:
  Workshop(table::LakeOptions options, const std::string& warehouse) {
    std::string pattern = std::filesystem::temp_directory_path() / "moulin-optimizer-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) ThrowSystemError("create", pattern);
    folder_.reset(new std::filesystem::path(pattern));
    options.location = pattern;
    options.warehouse = warehouse;
    lake_.emplace(options);
  }

  const table::Lake& Get() const { return lake_->Get(); }

 private:
  struct Remove {
    void operator()(std::filesystem::path* folder) const {
      std::error_code ignored;
      std::filesystem::remove_all(*std::unique_ptr<std::filesystem::path>(folder), ignored);
    }
  };

  std::unique_ptr<std::filesystem::path, Remove> folder_;
  std::optional<table::OpenedLake> lake_;
};

class Optimizer {
 public:
  Optimizer(const OptimizerOptions& options, table::LakeOptions lake)
      : service_(options.service.url, Token(options.service),
                 options.service.ca_file.empty() ? FromEnvironment("SSL_CERT_FILE") : options.service.ca_file),
        self_{OwnName(), options.cluster},
        lake_options_(std::move(lake)) {}

  void Run(Millis idle_exit) {
    constexpr Millis kPause = 250;
    Log(Severity::kInfo, Formatted("optimizer {} works for {}", self_.optimizer, self_.group));
    Millis busy_at = SystemClock().Now();
    for (int outages = 0; !Interrupted() && SystemClock().Now() - busy_at < idle_exit;) {
      try {
        const ServiceClient::Answer answer = service_.Post("poll", self_, kCallTime);
        outages = 0;
        if (answer.status == 200) {
          Work(optimize::RemoteTask::Decode(answer.body));
          busy_at = SystemClock().Now();
        } else {
          Pause(kPause);
        }
      } catch (const UnavailableError& error) {
        Log(Severity::kWarning, error.what());
        Pause(std::min(server::Backoff(++outages), kCallTime));
      }
    }
    try {
      service_.Post("leave", self_, kSecond);
    } catch (const UnavailableError&) {
      // The service drops a silent optimizer by itself.
    }
  }

 private:
  void Work(const optimize::RemoteTask& task) {
    OptimizerMessage message = self_;
    message.task = task.task;
    try {
      message.error = optimize::ResultOf([&] {
                        if (!workshop_) workshop_.emplace(lake_options_, task.warehouse);
                        message.written = Write(workshop_->Get(), task, message);
                        return optimize::TaskResult();
                      }).error;
    } catch (const CancelledError&) {
      return Log(Severity::kWarning, Formatted("table {}: {} given up", task.table.name.ToString(), NameOf(task.kind)));
    }
    // It is sent once. If it does not arrive, the files are orphans and the task is tried again.
    const bool taken = service_.Post("hand-in", message, kHandInTime).status != 410;
    // Once the task has been taken back no lease holds its files, so a failure to read them means nothing.
    const std::string end = !taken ? "came too late" : message.error.empty() ? "handed in" : "failed: " + message.error;
    Log(taken && message.error.empty() ? Severity::kInfo : Severity::kWarning,
        Formatted("table {}: {} {}", task.table.name.ToString(), NameOf(task.kind), end));
  }

  table::Folded Write(const table::Lake& lake, const optimize::RemoteTask& task, const OptimizerMessage& sign) const {
    std::stop_source taken_back;
    const CancelScope scope(taken_back.get_token());
    const server::Repeater heart("heartbeat", std::min(task.heartbeat, kSecond), [&] {
      if (service_.Post("heartbeat", sign, kCallTime).status == 410) taken_back.request_stop();
    });
    table::NewFiles files(lake);
    table::Folded written = optimize::WriteMerge(lake, files, lake.Load(task.table), task.kind);
    files.Sync();
    // From here on they are the service's to keep or delete.
    files.KeepIfLanded([] {});
    return written;
  }

  ServiceClient service_;
  const OptimizerMessage self_;
  const table::LakeOptions lake_options_;
  std::optional<Workshop> workshop_;
};

}  // namespace

void AddOptimizer(CLI::App& app, const table::LakeOptions& lake, std::function<int()>& command) {
  const auto options = std::make_shared<OptimizerOptions>();
  CLI::App* optimizer = app.add_subcommand("optimizer", "Write folds and rewrites for a server, until stopped");
  optimizer->add_option("--service", options->service.url, "The server's HTTP address")->type_name("URL")->required();
  optimizer->add_option("--vcluster", options->cluster, "Take the tables of this self-optimizing.group")
      ->type_name("NAME")
      ->capture_default_str();
  optimizer->add_option("--idle-exit", options->idle_exit, "End after this long without work")->type_name("TIME");
  optimizer->add_option("--token-file", options->service.token_file, "Holds the token; by default MOULIN_TOKEN does")
      ->type_name("FILE");
  optimizer->add_option("--ca-file", options->service.ca_file, "PEM certificates to trust")->check(CLI::ExistingFile);
  optimizer->callback([&command, &lake, options] {
    command = [&lake, options] {
      const Millis idle_exit =
          options->idle_exit.empty() ? INT64_MAX : ParseDuration("--idle-exit", options->idle_exit, kSecond);
      const SignalScope signals;
      Optimizer(*options, lake).Run(idle_exit);
      return 0;
    };
  });
}

}  // namespace moulin::cli
