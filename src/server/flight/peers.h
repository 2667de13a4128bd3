#pragma once

#include <map>
#include <string>

namespace moulin::server::flight {

/// The connections by which one client has called. gRPC does not say when one ends, so the kernel is asked.
class Peers {
 public:
  /// `peer` is as gRPC spells it.
  void Add(const std::string& peer);
  /// Whether it has had connections, and all of them have ended.
  bool AreGone();

 private:
  /// To each one's socket, once that has been looked for.
  std::map<std::string, int> sockets_;
  bool has_had_any_ = false;
};

}  // namespace moulin::server::flight
