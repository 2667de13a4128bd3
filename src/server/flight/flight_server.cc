#include "server/flight/flight_server.h"

#include "common/format.h"
#include "common/os/module.h"
#include "common/os/text_file.h"
#include "server/background/log.h"
#include "server/flight/entry.h"
#include "server/flight/lake_service.h"

namespace moulin::server {

FlightServer::FlightServer(const table::Lake& lake, const Access& access, SessionCount& sessions,
                           const Address& address, bool required)
    : service_(std::make_unique<flight::LakeService>(lake, access, sessions)) {
  const std::optional<Tls>& tls = access.GetTls();
  const std::string scheme = tls ? "grpc+tls://" : "grpc://";
  const auto listen = reinterpret_cast<decltype(&MoulinListenFlight)>(ModuleSymbol("flight", "MoulinListenFlight"));
  listener_.reset(listen(*service_, {scheme + address.ToString(), tls ? ReadTextFile(tls->certificate_file) : "",
                                     tls ? ReadTextFile(tls->key_file) : "", access.GetLimits()}));
  if (listener_) {
    Log(Severity::kInfo, "Flight SQL on " + scheme + Address{address.host, listener_->Port()}.ToString());
    return;
  }
  const std::string problem =
      Formatted("cannot listen on {} for Flight SQL; it may be in use, so name another address with --flight",
                address.ToString());
  if (required) throw UnavailableError("{}", problem);
  Log(Severity::kWarning, problem + ". Going on without Flight SQL");
  service_.reset();
}

FlightServer::~FlightServer() {
  if (service_) service_->Stop();
}

}  // namespace moulin::server
