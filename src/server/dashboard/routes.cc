#include "server/dashboard/routes.h"

#include "common/format.h"
#include "common/text/text.h"
#include "iceberg/json/json_writer.h"
#include "server/access/browser_logins.h"
#include "server/dashboard/login.h"
#include "server/dashboard/metrics.h"
#include "server/dashboard/page_files.h"
#include "server/dashboard/script.h"
#include "server/rest/routes.h"

namespace moulin::server::dashboard {
namespace {

constexpr std::string_view kFolder = "/dashboard/";
constexpr std::string_view kSqlPath = "/dashboard/sql";
constexpr std::string_view kVisitorPath = "/dashboard/visitor";
constexpr std::string_view kLoginPath = "/dashboard/login";
constexpr std::string_view kLogoutPath = "/dashboard/logout";
constexpr std::string_view kMetricsPath = "/metrics";
constexpr size_t kMostScriptBytes = 256 << 10;
constexpr ScriptLimits kConsoleLimits = {.rows = 10'000, .bytes = 8 << 20, .time = kMinute};

std::string_view PathOf(std::string_view target) { return target.substr(0, target.find('?')); }

PageResponse Failure(int status, const std::string& message) { return {status, rest::Failure(status, message).body}; }

struct Fault {
  int status;
  std::string message;
};

Fault FaultOf(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const UnauthenticatedError& error) {
    return {401, error.what()};
  } catch (const sql::ForbiddenError& error) {
    return {403, error.what()};
  } catch (const InputError& error) {
    return {400, error.what()};
  } catch (const ConflictError& error) {
    return {409, error.what()};
  } catch (const UnavailableError& error) {
    return {503, error.what()};
  } catch (const CancelledError& error) {
    return {503, error.what()};
  } catch (const std::exception& error) {
    return {500, columnar::MessageOf(error)};
  }
}

void Write(const Result& result, iceberg::JsonWriter& out) {
  out.BeginObject().Key("columns").BeginArray();
  for (size_t i = 0; i < result.names.size(); ++i) {
    out.BeginObject().Key("name").String(ValidUtf8(result.names[i]));
    out.Key("type").String(ValidUtf8(result.types.at(i))).EndObject();
  }
  out.EndArray().Key("rows").BeginArray();
  for (const auto& row : result.rows) {
    out.BeginArray();
    for (const std::optional<std::string>& value : row) {
      if (value) {
        out.String(ValidUtf8(*value));
      } else {
        out.Raw("null");
      }
    }
    out.EndArray();
  }
  out.EndArray().Key("truncated").Bool(result.truncated).Key("note").String(ValidUtf8(result.note)).EndObject();
}

PageResponse Sql(const table::Lake& lake, const Limits& limits, const PageRequest& request) {
  if (request.body.size() > kMostScriptBytes)
    return Failure(413, Formatted("the SQL is over {} bytes; send it with `moulin sql`", kMostScriptBytes));
  ScriptLimits script_limits = kConsoleLimits;
  script_limits.time = std::min(script_limits.time, limits.statement_time);
  sql::SessionRights rights = request.rights.value();
  rights.client = "dashboard";
  rights.polls = true;
  const ScriptOutcome outcome = RunScript(lake, rights, request.body, script_limits, request.abandoned);

  // The statements before one that failed have had their effect, so an error comes with their results.
  const Fault fault = outcome.failure ? FaultOf(outcome.failure) : Fault{200};
  iceberg::JsonWriter out;
  out.BeginObject().Key("results").BeginArray();
  for (const Result& result : outcome.results) Write(result, out);
  out.EndArray().Key("now").Number(lake.Now()).Key("read_only").Bool(rights.read_only);
  out.Key("user").String(ValidUtf8(rights.user));
  if (outcome.failure) {
    out.Key("error").BeginObject().Key("message").String(ValidUtf8(fault.message));
    out.Key("code").Number(fault.status);
    if (const std::optional<sql::Statement>& failed = outcome.failed) {
      out.Key("statement").BeginObject().Key("line").Number(failed->line).Key("column").Number(failed->column);
      out.Key("bytes").Number(std::ssize(failed->text)).EndObject();
    }
    out.EndObject();
  }
  return {fault.status, out.EndObject().Finish()};
}

PageResponse PageFile(std::string_view name) {
  static const std::map<std::string_view, std::string> kTypes = {
      {".html", "text/html"}, {".css", "text/css"}, {".js", "text/javascript"}, {".svg", "image/svg+xml"}};
  const auto file = PageFiles().find(name);
  if (file == PageFiles().end()) return Failure(404, Formatted("the dashboard has no file '{}'", name));
  return {200, std::string(file->second), kTypes.at(name.substr(name.rfind('.'))) + "; charset=utf-8"};
}

PageResponse Dispatch(const Site& site, const PageRequest& request) {
  const std::string_view path = PathOf(request.target);
  const std::string_view wanted = path == kSqlPath || IsLogin(path) ? "POST" : "GET";
  if ((request.method == "HEAD" ? "GET" : request.method) != wanted)
    return Failure(405, Formatted("{} takes {}", path, wanted));
  if (path == kLoginPath) return LogIn(site, request);
  if (path == kLogoutPath) return LogOut(site, request);
  if (path == kVisitorPath) return Visitor(site, request.rights.value());
  if (path == kSqlPath) return Sql(site.lake, site.access.GetLimits(), request);
  if (path == kMetricsPath)
    return {200, Metrics(site.lake, request.rights.value(), request.abandoned),
            "text/plain; version=0.0.4; charset=utf-8"};
  return PageFile(path == "/" ? "index.html" : path.substr(kFolder.size()));
}

}  // namespace

bool Serves(std::string_view target) {
  const std::string_view path = PathOf(target);
  return path == "/" || path == kMetricsPath || path.starts_with(kFolder);
}

bool IsLogin(std::string_view target) { return PathOf(target) == kLoginPath || PathOf(target) == kLogoutPath; }

bool IsPublic(std::string_view target) {
  const std::string_view path = PathOf(target);
  return path == "/" || IsLogin(path) ||
         (path.starts_with(kFolder) && PageFiles().contains(path.substr(kFolder.size())));
}

sql::SessionRights Authorize(const Site& site, const PageRequest& request) {
  const std::string ticket = TicketOf(request);
  if (ticket.empty() || site.access.IsOpen()) return site.access.Authorize(request.authorization);
  return BrowserLogins(site.lake, site.access).RightsOf(ticket);
}

PageResponse Handle(const Site& site, const PageRequest& request) {
  try {
    return Dispatch(site, request);
  } catch (const std::exception&) {
    const Fault fault = FaultOf(std::current_exception());
    // A scrape that fails is never the scraper's fault.
    return Failure(IsLogin(request.target) ? fault.status : std::max(fault.status, 500), fault.message);
  }
}

}  // namespace moulin::server::dashboard
