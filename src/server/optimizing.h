#pragma once

#include <functional>
#include <string>

#include "optimize/service/dispatcher.h"
#include "optimize/service/scheduler.h"
#include "optimize/service/threads.h"
#include "server/background/repeater.h"
#include "server/rest/routes.h"

namespace moulin::server {

/// The optimizing service at work in a server: its scheduler, its threads, and the routes of optimizer processes.
class Optimizing {
 public:
  /// `server` is the id that this one has announced.
  Optimizing(const table::Lake& lake, const optimize::QueueOptions& options, const std::string& server,
             const std::function<optimize::Share()>& share);

  /// Answers a request under `/optimizer/`. Never throws. Safe on any thread.
  rest::RestResponse Handle(const rest::RestRequest& request);

 private:
  rest::RestResponse Route(const rest::RestRequest& request);

  const table::Lake& lake_;
  optimize::Queue queue_;
  optimize::Scheduler service_;
  optimize::Dispatcher dispatcher_;
  optimize::Threads threads_;
  Repeater scheduling_;
  Repeater deleting_;
};

}  // namespace moulin::server
