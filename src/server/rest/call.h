#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/error.h"
#include "iceberg/json/json_reader.h"
#include "iceberg/json/json_writer.h"
#include "server/rest/routes.h"

namespace moulin::server::rest {

/// A request that has found its route.
struct RestCall {
  const table::Lake& lake;
  Shown& shown;
  const RestRequest& request;
  /// The namespace and the table of its path, as far as it has them.
  catalog::Name name;
  Properties query;

  iceberg::JsonValue Body() const { return iceberg::JsonValue::Parse(request.body); }
  sql::Grants GrantsIn(table::Transaction& transaction) const { return {transaction, request.rights.role}; }
};

struct Route {
  std::string method;
  /// After `/v1/`, with `{namespace}` and `{table}` where names go.
  std::string path;
  std::function<RestResponse(const RestCall&)> handle;
  /// Whether a read-only client may call it, though its method is not GET or HEAD.
  bool harmless = false;
  /// Whether its caller works with a table's files, by their paths.
  bool uses_paths = false;
};

std::vector<Route> NamespaceRoutes();
std::vector<Route> TableRoutes();

/// An error for which the protocol has a status and a type of its own. Send it as it is. Some clients
/// look for the words that Iceberg's own catalogs use, so its message starts with those.
class Refusal : public Error {
 public:
  Refusal(int status, const std::string& type, const std::string& message)
      : Error("{}", message), response_(Failure(status, message, type)) {}

  const RestResponse& Get() const { return response_; }

 private:
  RestResponse response_;
};

/// The fields of a URL's query, or of a form.
Properties QueryOf(std::string_view text);
/// The one level of a namespace in a body.
std::string DatabaseIn(const iceberg::JsonValue& levels);
/// Throws Refusal if there is none.
catalog::ObjectRecord GetDatabase(catalog::Reader& snapshot, const std::string& name);

/// The page of `names` that the call asks for, as an array under `key`.
RestResponse Page(const RestCall& call, std::vector<std::string> names, std::string_view key,
                  const std::function<void(const std::string&, iceberg::JsonWriter&)>& write);

}  // namespace moulin::server::rest
