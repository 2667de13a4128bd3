#include "server/http.h"

#include <atomic>

#include "common/format.h"
#include "common/scope_exit.h"
#include "common/text/text.h"
#include "common/threads/cancellation.h"
#include "server/access/tls.h"
#include "server/dashboard/routes.h"
#include "server/http_connection.h"
#include "server/optimizing.h"
#include "server/rest/login.h"
#include "server/rest/routes.h"

namespace moulin::server {
namespace {

using httplib::Request;
using httplib::Response;
using httplib::StatusCode;

constexpr const char* kHealthPath = "/healthz";
constexpr const char* kJson = "application/json";
constexpr int kThreads = 256;
/// The other threads are left for /healthz, and for saying no.
constexpr int kCatalogCalls = 64;
constexpr int kDashboardCalls = 32;
constexpr int kLoginCalls = 32;

/// The rights of the request that this thread serves, once it has been admitted.
thread_local std::optional<sql::SessionRights> admitted;

void Answer(Response& response, const rest::RestResponse& answer) {
  response.status = answer.status;
  if (!answer.body.empty()) response.set_content(answer.body, kJson);
}

void Refuse(Response& response, int status, const std::string& message) {
  Answer(response, rest::Failure(status, message));
}

/// Calls of one kind, of which only so many are served at once.
class Calls {
 public:
  explicit Calls(int most) : most_(most) {}

  void Serve(Response& response, const std::function<void()>& answer) {
    const ScopeExit leave([this] { --count_; });
    if (++count_ <= most_) return answer();
    response.set_header("Retry-After", "1");
    Refuse(response, StatusCode::TooManyRequests_429,
           Formatted("{} calls are under way, and this one was not begun; try again", most_));
  }

 private:
  int most_;
  std::atomic<int> count_ = 0;
};

/// A Host header without its port or brackets.
std::string HostName(const std::string& header) {
  return header.starts_with('[') ? header.substr(1, header.find(']') - 1) : header.substr(0, header.find(':'));
}

/// Whether a browser sent the request for a page of another server.
bool IsCrossOrigin(const Request& request) {
  const std::string site = request.get_header_value("Sec-Fetch-Site", "none");
  if (site != "none" && site != "same-origin") return true;
  const std::string origin = Lower(request.get_header_value("Origin"));
  const std::string host = Lower(request.get_header_value("Host"));
  return request.has_header("Origin") && origin != "http://" + host && origin != "https://" + host;
}

/// Leaves httplib nothing to interpret: the catalog and the dashboard have their own routes, and answer whole.
void Simplify(Request& request) {
  if (request.path != kHealthPath) request.path = "/";
  request.headers.erase("Content-Type");
  request.ranges.clear();
}

/// Without its body, which may not have been read yet.
dashboard::PageRequest PageRequestOf(const Request& request) {
  return {.method = request.method,
          .target = request.target,
          .host = request.get_header_value("Host"),
          .authorization = request.get_header_value("Authorization"),
          .cookies = request.get_header_value("Cookie"),
          .is_secure = request.get_header_value("Origin").starts_with("https://")};
}

bool IsAnyLogin(const Request& request) {
  return rest::IsLogin(request.method, request.target) ||
         (request.method == "POST" && dashboard::IsLogin(request.target));
}

}  // namespace

class HttpServer::Service final : public httplib::Server {
 public:
  Service(const dashboard::Site& site, const Address& address, Optimizing& optimizing)
      : lake_(site.lake), access_(site.access), site_(site), routes_(lake_), optimizing_(optimizing) {
    new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
    set_payload_max_length(access_.GetLimits().request_bytes);
    set_tcp_nodelay(true);
    set_pre_routing_handler([this](const Request& request, Response& response) {
      try {
        if (Admit(request, response)) return HandlerResponse::Unhandled;
      } catch (const Error& error) {
        Refuse(response, StatusCode::ServiceUnavailable_503, error.what());
      }
      return HandlerResponse::Handled;
    });
    set_error_handler([this](const Request& /*request*/, Response& response) { Explain(response); });
    Get(kHealthPath, [this](const Request& /*request*/, Response& response) { AnswerHealth(response); });
    const Handler route = [this](const Request& request, Response& response) { Route(request, response); };
    Get("/", route).Post("/", route).Put("/", route).Patch("/", route).Delete("/", route).Options("/", route);
    Bind(address);
  }

  int Port() const { return port_; }

  void Stop() {
    stopping_.request_stop();
    stop();
  }

 private:
  void Bind(const Address& address) {
    // The library's default, SO_REUSEPORT, would let a second server share the port in silence.
    set_socket_options([](socket_t socket) {
      const int on = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    });
    if (address.port == 0) {
      port_ = bind_to_any_port(address.host);
    } else if (bind_to_port(address.host, address.port)) {
      port_ = address.port;
    }
    if (port_ <= 0) {
      throw UnavailableError("cannot listen on {}, which may be in use; choose another with --http HOST:PORT",
                             address.ToString());
    }
    // The library lets only five connections wait.
    ::listen(svr_sock_, SOMAXCONN);
  }

  // A connection carries one request. So the rest of one that was refused is never read as another, and no client
  // sends a commit on a connection that is just being closed as idle.
  bool process_and_close_socket(socket_t socket) override {
    const CancelScope scope(stopping_.get_token());
    HttpConnection connection(socket, tls_.get(), access_.GetLimits().request_time);
    admitted.reset();
    bool closed = false;
    if (process_request(connection, "", 0, "", 0, true, closed, Simplify)) return true;
    if (!connection.TakeLateness()) return false;
    const std::string message =
        Formatted("the request did not arrive within {} ms (--request-timeout)", access_.GetLimits().request_time);
    const std::string body = rest::Failure(StatusCode::RequestTimeout_408, message).body;
    const std::string answer = Formatted(
        "HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Type: {}\r\nContent-Length: {}\r\n\r\n{}", kJson,
        body.size(), body);
    return connection.write(answer.data(), answer.size()) > 0;
  }

  /// Runs before the body is read. False if it has refused the request.
  bool Admit(const Request& request, Response& response) const {
    // A page can point a name of its own at this machine. With logins that gains it nothing, and any name will do.
    if (!IsLoopback(HostName(request.get_header_value("Host", "localhost"))) && access_.IsOpen()) {
      Refuse(response, StatusCode::Forbidden_403,
             "a server without tokens or users answers only as localhost or 127.0.0.1");
      return false;
    }
    const bool reads = request.method == "GET" || request.method == "HEAD";
    // A link, as in an alert, may open the page, whose own files tell nothing of the lake.
    const bool is_link =
        reads && dashboard::IsPublic(request.target) && request.get_header_value("Sec-Fetch-Dest") == "document";
    if (IsCrossOrigin(request) && !is_link) {
      Refuse(response, StatusCode::Forbidden_403, "requests from other sites' pages are refused");
      return false;
    }
    const bool is_for_anyone = reads && (request.path == kHealthPath || dashboard::IsPublic(request.target));
    try {
      if (!is_for_anyone && !IsAnyLogin(request)) {
        admitted = dashboard::Serves(request.target) ? dashboard::Authorize(site_, PageRequestOf(request))
                                                     : access_.Authorize(request.get_header_value("Authorization"));
      }
    } catch (const UnauthenticatedError& error) {
      // Never Basic, for which a browser would ask for a password, and go on sending it after a logout.
      response.set_header("WWW-Authenticate", "Bearer");
      Refuse(response, StatusCode::Unauthorized_401, error.what());
      return false;
    }
    const uint64_t length = request.get_header_value_u64("Content-Length");
    // Or anyone could have a body held in memory.
    const bool needless =
        (is_for_anyone || request.path == kHealthPath) && (length > 0 || request.has_header("Transfer-Encoding"));
    const bool is_large_login =
        IsAnyLogin(request) && (length > rest::kMostLoginBytes || request.has_header("Transfer-Encoding") ||
                                request.has_header("Content-Encoding"));
    if (length <= payload_max_length_ && !needless && !is_large_login) return true;
    response.status = needless ? StatusCode::BadRequest_400 : StatusCode::PayloadTooLarge_413;
    return false;
  }

  /// Gives a body to an error that has only its status.
  void Explain(Response& response) const {
    if (!response.body.empty()) return;
    std::string message = httplib::status_message(response.status);
    if (response.status == StatusCode::BadRequest_400) message = "the request is not well-formed HTTP";
    if (response.status == StatusCode::UnsupportedMediaType_415) message = "a body's Content-Encoding is zstd or none";
    if (response.status == StatusCode::PayloadTooLarge_413)
      message = Formatted("the body is over {} bytes (--max-request-size)", payload_max_length_);
    Refuse(response, response.status, message);
  }

  void AnswerHealth(Response& response) const {
    try {
      lake_.Catalog().Snapshot();
      response.set_content("ok\n", "text/plain");
    } catch (const Error&) {
      response.status = StatusCode::ServiceUnavailable_503;
      response.set_content("the catalog cannot be read\n", "text/plain");
    }
  }

  void Route(const Request& request, Response& response) {
    if (rest::IsLogin(request.method, request.target)) {
      login_calls_.Serve(response, [&] {
        Answer(response, rest::LogIn(access_, request.target, request.body, request.get_header_value("Authorization")));
      });
    } else if (dashboard::IsLogin(request.target)) {
      login_calls_.Serve(response, [&] { AnswerDashboard(request, response); });
    } else if (dashboard::IsPublic(request.target)) {
      AnswerDashboard(request, response);
    } else if (dashboard::Serves(request.target)) {
      dashboard_calls_.Serve(response, [&] { AnswerDashboard(request, response); });
    } else {
      catalog_calls_.Serve(response, [&] { AnswerCatalog(request, response); });
    }
  }

  void AnswerDashboard(const Request& request, Response& response) const {
    dashboard::PageRequest asked = PageRequestOf(request);
    asked.body = request.body;
    asked.rights = admitted;
    asked.abandoned = [&] { return stopping_.stop_requested() || request.is_connection_closed(); };
    dashboard::PageResponse answer = dashboard::Handle(site_, asked);
    response.status = answer.status;
    if (!answer.cookie.empty()) response.set_header("Set-Cookie", answer.cookie);
    response.set_content(std::move(answer.body), answer.content_type);
    response.set_header("Content-Security-Policy", dashboard::kContentSecurityPolicy);
    response.set_header("X-Frame-Options", "DENY");
    response.set_header("X-Content-Type-Options", "nosniff");
    response.set_header("Cache-Control", "no-store");
  }

  void AnswerCatalog(const Request& request, Response& response) {
    const rest::RestRequest asked{.method = request.method,
                                  .target = request.target,
                                  .body = request.body,
                                  .client = request.get_header_value(rest::kClientHeader),
                                  .agent = request.get_header_value("User-Agent"),
                                  .rights = admitted.value()};
    Answer(response, asked.target.starts_with("/optimizer/") ? optimizing_.Handle(asked) : routes_.Handle(asked));
  }

  const table::Lake& lake_;
  const Access& access_;
  dashboard::Site site_;
  rest::Routes routes_;
  Optimizing& optimizing_;
  TlsContext tls_ = access_.GetTls() ? LoadTls(*access_.GetTls()) : nullptr;
  Calls catalog_calls_{kCatalogCalls};
  Calls dashboard_calls_{kDashboardCalls};
  Calls login_calls_{kLoginCalls};
  std::stop_source stopping_;
  int port_ = 0;
};

HttpServer::HttpServer(const dashboard::Site& site, const Address& address, Optimizing& optimizing)
    : service_(std::make_unique<Service>(site, address, optimizing)),
      thread_([this] { service_->listen_after_bind(); }) {
  service_->wait_until_ready();
}

HttpServer::~HttpServer() { service_->Stop(); }

int HttpServer::Port() const { return service_->Port(); }

}  // namespace moulin::server
