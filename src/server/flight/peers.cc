#include "server/flight/peers.h"

#include <filesystem>

#include "common/text/text.h"
#include "server/access/address.h"
#include "storage/url.h"

namespace moulin::server::flight {
namespace {

constexpr int kNotLookedFor = -1;

/// Whether `socket` is open, and has its other end at `peer`.
bool LeadsTo(int socket, const std::string& peer) {
  const std::optional<Address> address = PeerOf(socket);
  return address && address->ToString() == peer;
}

}  // namespace

void Peers::Add(const std::string& peer) {
  // Like "ipv6:%5B::1%5D:4711". A link-local address is spelled otherwise by the kernel, and so is not watched.
  const std::string address = storage::FormDecoded(peer.substr(peer.find(':') + 1));
  if (!peer.starts_with("ipv") || address.find('%') != std::string::npos) return;
  sockets_.emplace(address, kNotLookedFor);
  has_had_any_ = true;
  constexpr size_t kMostPeers = 64;
  if (sockets_.size() > kMostPeers) AreGone();
}

bool Peers::AreGone() {
  for (auto& [peer, socket] : sockets_) {
    if (socket != kNotLookedFor) continue;
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", error)) {
      const auto open = static_cast<int>(ParseInteger(entry.path().filename().string()).value_or(kNotLookedFor));
      if (LeadsTo(open, peer)) socket = open;
    }
    if (error) return false;
  }
  std::erase_if(sockets_, [](const auto& entry) { return !LeadsTo(entry.second, entry.first); });
  return has_had_any_ && sockets_.empty();
}

}  // namespace moulin::server::flight
