#pragma once

#include <functional>
#include <memory>

#include "optimize/service/scheduler.h"
#include "table/lake/lake.h"

namespace moulin::server {

/// Refreshes this server's share of the lake's dynamic tables, each when it is due.
class Refresher {
 public:
  /// `share` tells the server's place among the live ones, and is called on any thread.
  Refresher(const table::Lake& lake, std::function<optimize::Share()> share);
  /// Cancels the refreshes that are under way.
  ~Refresher();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace moulin::server
