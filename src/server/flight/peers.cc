#include "server/flight/peers.h"

#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <filesystem>

#include "common/text/text.h"
#include "server/access/address.h"
#include "storage/url.h"

namespace moulin::server::flight {
namespace {

constexpr int kNotLookedFor = -1;

/// Whether `socket` is open, and has its other end at `peer`.
bool LeadsTo(int socket, const std::string& peer) {
  sockaddr_storage address = {};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (getpeername(socket, generic, &size) != 0 || getnameinfo(generic, size, host.data(), host.size(), port.data(),
                                                              port.size(), NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return false;
  }
  constexpr std::string_view kIpv4InIpv6 = "::ffff:";
  std::string_view name = host.data();
  if (name.starts_with(kIpv4InIpv6)) name.remove_prefix(kIpv4InIpv6.size());
  return Address{std::string(name), std::stoi(port.data())}.ToString() == peer;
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
