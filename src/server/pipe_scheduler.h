#pragma once

#include <list>
#include <mutex>
#include <optional>
#include <semaphore>
#include <string>

#include "optimize/service/scheduler.h"
#include "server/background/repeater.h"
#include "table/lake/lake.h"

namespace moulin::compute {
struct ServerInfo;
}
namespace moulin::connector {
struct Pipe;
}

namespace moulin::server {

/// Shares the lake's pipes with its other live servers, and runs each of its own on a thread, which sleeps until the
/// pipe is due or has events. It notices by itself when pipes or servers come, change or go.
class PipeScheduler {
 public:
  /// If `cluster` is not empty it takes only that one's pipes, and throws InputError if there is no such cluster.
  PipeScheduler(const table::Lake& lake, const std::string& cluster);
  ~PipeScheduler();

  /// As the server has announced itself.
  const std::string& ServerId() const;
  /// This server's place among the live ones. Safe on any thread.
  optimize::Share OptimizingShare() const;

 private:
  class Worker;

  /// The running pipes that fall to this server now.
  std::vector<connector::Pipe> OwnPipes();
  void FindPipes();

  const table::Lake& lake_;
  std::unique_ptr<compute::ServerInfo> self_;
  std::unique_ptr<catalog::Lease> presence_;
  mutable std::mutex share_mutex_;
  /// Nothing, until it knows of the others.
  optimize::Share share_ = {{}, SIZE_MAX};
  /// Bounds the runs under way in a DEFAULT cluster that has no size, and so their memory.
  std::counting_semaphore<> runs_;
  std::list<Worker> workers_;
  std::optional<Repeater> finder_;
};

}  // namespace moulin::server
