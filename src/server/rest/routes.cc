#include "server/rest/routes.h"

#include <algorithm>
#include <ranges>

#include "common/format.h"
#include "common/text/text.h"
#include "common/text/utf8.h"
#include "server/background/log.h"
#include "server/rest/call.h"
#include "server/rest/engines.h"
#include "server/rest/shown.h"
#include "storage/url.h"

namespace moulin::server::rest {
namespace {

const std::vector<Route>& AllRoutes();

RestResponse Config(const RestCall& call) {
  const std::string client = NewClientName(PropertyOr(call.query, "warehouse"));
  iceberg::JsonWriter out;
  out.BeginObject().Key("defaults").BeginObject().EndObject();
  out.Key("overrides").BeginObject().Key(Formatted("header.{}", kClientHeader)).String(client).EndObject();
  out.Key("endpoints").BeginArray();
  for (const Route& route : AllRoutes()) {
    if (route.path != "config") out.String(Formatted("{} /v1/{{prefix}}/{}", route.method, route.path));
  }
  return {200, out.EndArray().EndObject().Finish()};
}

const std::vector<Route>& AllRoutes() {
  static const std::vector<Route> kAll = [] {
    std::vector<Route> all = {{"GET", "config", Config}};
    for (const auto group : {NamespaceRoutes, TableRoutes}) std::ranges::move(group(), std::back_inserter(all));
    return all;
  }();
  return kAll;
}

/// Java writes a space as a plus sign in paths too.
std::string Decoded(std::string_view text) {
  std::string decoded = storage::FormDecoded(std::string(text));
  if (!IsUtf8(decoded) || decoded.find('\0') != std::string::npos) {
    throw InputError("'{}' is not UTF-8 text once it is decoded", text);
  }
  return decoded;
}

std::vector<std::string_view> Pieces(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (const auto piece : std::views::split(text, separator)) pieces.emplace_back(piece.begin(), piece.end());
  return pieces;
}

/// The names in `path`, if it is the route's.
std::optional<catalog::Name> Match(const Route& route, std::string_view path) {
  const std::string pattern = "/v1/" + route.path;
  const std::vector<std::string_view> wanted = Pieces(pattern, '/');
  const std::vector<std::string_view> given = Pieces(path, '/');
  if (wanted.size() != given.size()) return std::nullopt;
  catalog::Name name;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i].starts_with('{')) {
      (wanted[i] == "{namespace}" ? name.db : name.name) = Decoded(given[i]);
    } else if (wanted[i] != given[i]) {
      return std::nullopt;
    }
  }
  return name;
}

bool Reads(const RestRequest& request) { return request.method == "GET" || request.method == "HEAD"; }

RestResponse Dispatch(const table::Lake& lake, Shown& shown, const RestRequest& request) {
  const std::string_view target = request.target;
  const std::string_view path = target.substr(0, target.find('?'));
  bool known = false;
  for (const Route& route : AllRoutes()) {
    const std::optional<catalog::Name> name = Match(route, path);
    known = known || name;
    if (!name || route.method != request.method) continue;
    if (!Reads(request) && !route.harmless) request.rights.CheckWrite(Formatted("{} {}", request.method, path));
    if (route.uses_paths) lake.CheckPathsLeadNowhereElse();
    const table::Lake own = lake.As(request.rights.role);
    return route.handle({own, shown, request, *name, QueryOf(target.substr(std::min(path.size() + 1, target.size())))});
  }
  return Failure(known ? 405 : 404,
                 Formatted("this catalog has no {} {}; GET /v1/config lists what it has", request.method, path));
}

std::string TypeOf(int status) {
  switch (status) {
    case 401:
      return "NotAuthorizedException";
    case 403:
      return "ForbiddenException";
    case 404:
      return "NotFoundException";
    case 409:
      return "CommitFailedException";
    case 500:
      return "ServiceFailureException";
    case 503:
      return "ServiceUnavailableException";
    default:
      return "BadRequestException";
  }
}

}  // namespace

Properties QueryOf(std::string_view text) {
  Properties query;
  for (const std::string_view pair : Pieces(text, '&')) {
    const size_t equals = std::min(pair.find('='), pair.size());
    query[Decoded(pair.substr(0, equals))] = Decoded(pair.substr(std::min(equals + 1, pair.size())));
  }
  return query;
}

Routes::Routes(const table::Lake& lake) : lake_(lake), shown_(std::make_unique<Shown>(lake)) {}
Routes::~Routes() = default;

RestResponse Routes::Handle(const RestRequest& request) {
  const auto fault = [&](int status, const std::string& message, const std::string& type = "") {
    Log(Severity::kError, Formatted("{} {}: {}", request.method, request.target, message));
    return Failure(status, message, type);
  };
  try {
    return Dispatch(lake_, *shown_, request);
  } catch (const Refusal& refusal) {
    return refusal.Get();
  } catch (const sql::ForbiddenError& error) {
    return Failure(403, error.what());
  } catch (const InputError& error) {
    return Failure(400, error.what());
  } catch (const ConflictError& error) {
    return Failure(409, std::string("Cannot commit: ") + error.what());
  } catch (const CorruptError& error) {
    // It is most likely the body or a file that it names, and a 500 would say that the commit may have landed.
    return request.method == "POST" ? Failure(400, error.what()) : fault(500, error.what());
  } catch (const UnavailableError& error) {
    return fault(503, error.what());
  } catch (const CancelledError&) {
    return Failure(503, "the server is stopping, and nothing was committed");
  } catch (const UnknownOutcomeError& error) {
    return fault(500, error.what(), "CommitStateUnknownException");
  } catch (const std::exception& error) {
    return fault(500, columnar::MessageOf(error));
  }
}

RestResponse Failure(int status, const std::string& message, const std::string& type) {
  iceberg::JsonWriter out;
  out.BeginObject().Key("error").BeginObject().Key("message").String(ValidUtf8(message));
  out.Key("type").String(type.empty() ? TypeOf(status) : type).Key("code").Number(status);
  return {status, out.EndObject().EndObject().Finish()};
}

}  // namespace moulin::server::rest
