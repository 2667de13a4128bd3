#include "server/flight/modules/gate.h"

#include <arrow/flight/server_middleware.h>

#include <ranges>

#include "common/format.h"
#include "common/text/base64.h"
#include "common/text/text.h"

namespace moulin::server::flight {
namespace {

constexpr const char* kName = "moulin";
constexpr std::string_view kCookie = "arrow_flight_session_id=";
/// Then the session, a `~` and the client's own authorization in base64.
constexpr std::string_view kSessionBearer = "Bearer moulin-session~";

class Pass final : public af::ServerMiddleware {
 public:
  std::string name() const override { return kName; }
  void SendingHeaders(af::AddCallHeaders* /*headers*/) override {}
  void CallCompleted(const arrow::Status& /*status*/) override {}

  FlightCall call;
};

auto Values(const af::ServerCallContext& context, std::string_view header) {
  const auto [first, last] = context.incoming_headers().equal_range(header);
  return std::ranges::subrange(first, last) | std::views::values;
}

void ReadHeaders(const af::ServerCallContext& context, FlightCall& call) {
  for (std::string_view value : Values(context, "authorization")) {
    call.authorization = value;
    if (!value.starts_with(kSessionBearer)) continue;
    value.remove_prefix(kSessionBearer.size());
    call.session = value.substr(0, value.find('~'));
    call.authorization = FromBase64(value.substr(std::min(call.session.size() + 1, value.size()))).value_or("");
    break;
  }
  for (const std::string_view value : Values(context, "cookie")) {
    for (const std::string& cookie : Split(value, ';')) {
      if (cookie.starts_with(kCookie)) call.session = cookie.substr(kCookie.size());
    }
  }
  for (const std::string_view value : Values(context, kConsoleHeader)) call.console = value;
}

class Gate final : public af::ServerMiddlewareFactory {
 public:
  explicit Gate(FlightService& service) : service_(service) {}

  arrow::Status StartCall(const af::CallInfo& info, const af::ServerCallContext& context,
                          std::shared_ptr<af::ServerMiddleware>* middleware) override {
    return Caught([&] {
      constexpr size_t kLongestId = 100;
      const auto pass = std::make_shared<Pass>();
      FlightCall& call = pass->call;
      ReadHeaders(context, call);
      service_.Authorize(call.authorization);
      if (call.session.size() > kLongestId) throw InputError("the session's id is not one that a server gave");
      call.peer = context.peer();
      call.cancelled = [&context] { return context.is_cancelled(); };
      call.resumes = !call.session.empty() && info.method != af::FlightMethod::Handshake;
      if (!call.resumes) call.session = service_.NewSessionId();
      if (!call.resumes && info.method != af::FlightMethod::DoGet) {
        context.AddHeader("set-cookie", Formatted("{}{}", kCookie, call.session));
        context.AddHeader("authorization", Formatted("{}{}~{}", kSessionBearer, call.session,
                                                     ToBase64(service_.BearerFor(call.authorization))));
      }
      *middleware = pass;
      return arrow::Status::OK();
    });
  }

 private:
  FlightService& service_;
};

}  // namespace

void AddGate(af::FlightServerOptions& options, FlightService& service) {
  options.middleware.emplace_back(kName, std::make_shared<Gate>(service));
  // Without a handler, a handshake is refused even though the gate has accepted it.
  options.auth_handler = std::make_shared<af::NoOpAuthHandler>();
}

const FlightCall& CallOf(const af::ServerCallContext& context) {
  return static_cast<const Pass*>(context.GetMiddleware(kName))->call;
}

void ExpireCookie(const af::ServerCallContext& context) {
  context.AddHeader("set-cookie", Formatted("{}{}; Max-Age=0", kCookie, CallOf(context).session));
}

}  // namespace moulin::server::flight
