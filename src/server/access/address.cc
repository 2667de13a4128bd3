#include "server/access/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <sys/socket.h>

#include <array>

#include "common/error.h"
#include "common/text/properties.h"
#include "common/text/text.h"

namespace moulin::server {

Address Address::Parse(const std::string& text) {
  const size_t colon = text.rfind(':');
  std::string host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (colon == std::string::npos || host.empty())
    throw InputError("an address is HOST:PORT, such as 127.0.0.1:8181, not '{}'", text);
  return {host, static_cast<int>(ParseNumber("the port", text.substr(colon + 1), 0, UINT16_MAX))};
}

std::string Address::ToString() const {
  return host.find(':') == std::string::npos ? Formatted("{}:{}", host, port) : Formatted("[{}]:{}", host, port);
}

std::optional<Address> PeerOf(int socket) {
  sockaddr_storage address = {};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (getpeername(socket, generic, &size) != 0 || (address.ss_family != AF_INET && address.ss_family != AF_INET6) ||
      getnameinfo(generic, size, host.data(), host.size(), port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV) !=
          0) {
    return std::nullopt;
  }
  constexpr std::string_view kIpv4InIpv6 = "::ffff:";
  std::string_view name = host.data();
  if (name.starts_with(kIpv4InIpv6)) name.remove_prefix(kIpv4InIpv6.size());
  return Address{std::string(name), std::stoi(port.data())};
}

bool IsLoopback(const std::string& host) {
  in_addr v4 = {};
  if (inet_pton(AF_INET, host.c_str(), &v4) == 1) return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  in6_addr v6 = {};
  if (inet_pton(AF_INET6, host.c_str(), &v6) == 1) return IN6_IS_ADDR_LOOPBACK(&v6);
  return EqualsIgnoreCase(host, "localhost");
}

}  // namespace moulin::server
