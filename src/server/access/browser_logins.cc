#include "server/access/browser_logins.h"

#include <algorithm>
#include <cctype>

#include "catalog/writer.h"
#include "common/text/base64.h"
#include "iceberg/json/json_reader.h"
#include "iceberg/json/json_writer.h"

namespace moulin::server {
namespace {

constexpr const char* kLoginsKind = "browser-logins";

struct StoredLogin {
  ObjectId role;
  /// By Access::Seal, with the ticket as its key. So it tells nothing to one who has only the catalog.
  std::string seal;

  static StoredLogin From(const catalog::StateRecord& record) {
    const iceberg::JsonValue body = iceberg::JsonValue::Parse(record.body);
    return {ObjectId(body.FindLong("role").value_or(0)), std::string(body.FindString("seal").value_or(""))};
  }

  std::string Body() const {
    iceberg::JsonWriter out;
    return out.BeginObject().Key("role").Number(role.value).Key("seal").String(seal).EndObject().Finish();
  }
};

std::string NewTicket() {
  std::string ticket = ToBase64(sql::RandomBytes(36));
  std::erase_if(ticket, [](unsigned char c) { return std::isalnum(c) == 0; });
  return ticket;
}

std::string DigestOfTicket(const std::string& ticket) { return ToBase64(sql::Sha256(ticket)); }

std::optional<catalog::StateRecord> FindLogin(const table::Lake& lake, const std::string& ticket) {
  const std::vector<catalog::StateRecord> logins = lake.Catalog().Snapshot()->States(kLoginsKind);
  const auto found = std::ranges::find(logins, DigestOfTicket(ticket), &catalog::StateRecord::name);
  return found == logins.end() ? std::nullopt : std::optional(*found);
}

/// Ends the logins that are too old, and as many of the role's as leaves room for one more.
void MakeRoomForLogin(catalog::Writer& writer, ObjectId role, Millis now) {
  std::vector<catalog::StateRecord> logins = writer.States(kLoginsKind);
  std::ranges::sort(logins, std::greater(), &catalog::StateRecord::at);
  size_t own = 0;
  for (const catalog::StateRecord& login : logins) {
    const bool is_surplus = StoredLogin::From(login).role == role && ++own >= BrowserLogins::kMostAtOnce;
    if (is_surplus || now - login.at > BrowserLogins::kLifetime) writer.DeleteState(kLoginsKind, login.name);
  }
}

}  // namespace

std::string BrowserLogins::Begin(const std::string& user, const std::string& password) const {
  const ObjectId role = access_.LogIn(user, password).role;
  std::string ticket = NewTicket();
  const StoredLogin login{role, access_.Seal(role, password, ticket)};
  lake_.Catalog().Commit([&](catalog::Writer& writer) {
    MakeRoomForLogin(writer, role, lake_.Now());
    writer.PutState(kLoginsKind, {DigestOfTicket(ticket), lake_.Now(), login.Body()});
  });
  return ticket;
}

sql::SessionRights BrowserLogins::RightsOf(const std::string& ticket) const {
  const std::optional<catalog::StateRecord> record = FindLogin(lake_, ticket);
  if (record && lake_.Now() - record->at <= kLifetime) {
    const StoredLogin login = StoredLogin::From(*record);
    if (const auto rights = access_.Unseal(login.role, login.seal, ticket)) return *rights;
  }
  throw UnauthenticatedError("the login has ended; log in again");
}

void BrowserLogins::End(const std::string& ticket) const {
  const std::optional<catalog::StateRecord> record = FindLogin(lake_, ticket);
  if (record) lake_.Catalog().Commit([&](catalog::Writer& writer) { writer.DeleteState(kLoginsKind, record->name); });
}

}  // namespace moulin::server
