#include "server/rest/login.h"

#include "common/text/text.h"
#include "server/rest/call.h"

namespace moulin::server::rest {
namespace {

RestResponse LoginFailure(int status, std::string_view error, const std::string& description) {
  iceberg::JsonWriter out;
  out.BeginObject().Key("error").String(error).Key("error_description").String(ValidUtf8(description));
  return {status, out.EndObject().Finish()};
}

/// The bearer token for the client. One that gave a server's token as its secret gets that back.
std::string IssueToken(const Access& access, const Properties& form, const std::string& authorization) {
  if (access.IsOpen()) return "open";
  // Clients renew a token by trading it for the next.
  const std::string old = PropertyOr(form, "subject_token");
  std::string secret = old.empty() ? PropertyOr(form, "client_secret") : old;
  const sql::SessionRights rights = !old.empty()      ? access.Authorize("Bearer " + old)
                                    : !secret.empty() ? access.LogIn(PropertyOr(form, "client_id"), secret)
                                                      : access.Authorize(authorization);
  if (rights.role != sql::kAdmin) return access.TokenFor(rights);
  if (secret.empty())
    throw UnauthenticatedError("a server's token needs no login; send it as Authorization: Bearer TOKEN");
  return secret;
}

}  // namespace

bool IsLogin(const std::string& method, const std::string& target) {
  return method == "POST" && target.substr(0, target.find('?')) == "/v1/oauth/tokens";
}

RestResponse LogIn(const Access& access, const std::string& target, const std::string& form,
                   const std::string& authorization) {
  constexpr std::string_view kOauth = "urn:ietf:params:oauth:";
  Properties fields;
  try {
    fields = QueryOf(form);
    // ClickHouse sends them in the URL.
    if (const size_t mark = target.find('?'); mark != std::string::npos) fields.merge(QueryOf(target.substr(mark + 1)));
  } catch (const InputError&) {
    // Its message would quote the password.
    return LoginFailure(400, "invalid_request", "the form is not UTF-8 text once it is decoded");
  }
  const std::string grant = PropertyOr(fields, "grant_type");
  if (grant != "client_credentials" && grant != Formatted("{}grant-type:token-exchange", kOauth))
    return LoginFailure(400, "unsupported_grant_type", "the grant_type is client_credentials");
  try {
    iceberg::JsonWriter out;
    out.BeginObject()
        .Key("access_token")
        .String(IssueToken(access, fields, authorization))
        .Key("token_type")
        .String("bearer");
    return {200,
            out.Key("issued_token_type").String(Formatted("{}token-type:access_token", kOauth)).EndObject().Finish()};
  } catch (const UnauthenticatedError& error) {
    return LoginFailure(401, "invalid_client", error.what());
  } catch (const Error& error) {
    return LoginFailure(503, "temporarily_unavailable", error.what());
  }
}

}  // namespace moulin::server::rest
