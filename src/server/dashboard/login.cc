#include "server/dashboard/login.h"

#include <filesystem>

#include "common/os/installation.h"
#include "common/text/text.h"
#include "iceberg/json/json_writer.h"
#include "server/access/browser_logins.h"
#include "server/rest/call.h"
#include "table/commit/transaction.h"

namespace moulin::server::dashboard {
namespace {

/// Browsers share cookies among all ports of a host, where servers of several lakes may be.
std::string CookieName(const PageRequest& request) {
  const auto port = ParseInteger(std::string_view(request.host).substr(request.host.rfind(':') + 1));
  return Formatted("moulin-login-{}", port.value_or(0));
}

/// It has no Path, and so is sent only to the folder of the login, wherever a proxy has put that.
std::string CookieWith(const PageRequest& request, const std::string& ticket) {
  return Formatted("{}={}; HttpOnly; SameSite=Strict{}{}", CookieName(request), ticket,
                   request.is_secure ? "; Secure" : "", ticket.empty() ? "; Max-Age=0" : "");
}

}  // namespace

std::string TicketOf(const PageRequest& request) {
  const std::string start = CookieName(request) + "=";
  for (const std::string& cookie : Split(request.cookies, ';')) {
    if (cookie.starts_with(start)) return cookie.substr(start.size());
  }
  return "";
}

PageResponse LogIn(const Site& site, const PageRequest& request) {
  Properties form;
  try {
    form = rest::QueryOf(request.body);
  } catch (const InputError&) {
    // Its message would quote the password.
    throw InputError("the form is not UTF-8 text once it is decoded");
  }
  const BrowserLogins logins(site.lake, site.access);
  const std::string ticket = logins.Begin(PropertyOr(form, "user"), PropertyOr(form, "password"));
  logins.End(TicketOf(request));
  return {.body = "{}", .cookie = CookieWith(request, ticket)};
}

PageResponse LogOut(const Site& site, const PageRequest& request) {
  BrowserLogins(site.lake, site.access).End(TicketOf(request));
  return {.body = "{}", .cookie = CookieWith(request, "")};
}

PageResponse Visitor(const Site& site, const sql::SessionRights& rights) {
  iceberg::JsonWriter out;
  out.BeginObject().Key("user").String(ValidUtf8(rights.user)).Key("id").String(std::to_string(rights.role.value));
  out.Key("has_login").Bool(!site.access.IsOpen()).Key("read_only").Bool(rights.read_only);
  table::Transaction transaction(site.lake);
  const bool is_admin = !rights.read_only && sql::Grants(transaction, rights.role).IsAdmin();
  out.Key("is_admin").Bool(is_admin);
  if (is_admin) {
    // The URL of a catalog in PostgreSQL may hold its password.
    if (site.lake_location.find("://") == std::string::npos)
      out.Key("lake_folder")
          .String(ValidUtf8(std::filesystem::absolute(site.lake_location).lexically_normal().string()));
    out.Key("program").String(ValidUtf8((ProgramFolder() / "moulin").string())).Key("roots").BeginArray();
    for (const std::string& root : rights.roots) out.String(ValidUtf8(root));
    out.EndArray();
  }
  return {.body = out.EndObject().Finish()};
}

}  // namespace moulin::server::dashboard
