#include "volume/connection.h"

#include "catalog/json_encoding.h"
#include "common/text/secrets.h"
#include "common/text/text.h"

namespace moulin::volume {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(StorageConnection, type, settings, comment, creator)

namespace {

using catalog::ObjectKind;

}  // namespace

StorageConnection StorageConnection::From(const catalog::ObjectRecord& record) {
  try {
    return catalog::FromJson<StorageConnection>(record.definition, "");
  } catch (const CorruptError&) {
    // The parser's message quotes the text.
    throw CorruptError("the catalog's record of connection {} cannot be read; create it again", record.name.name);
  }
}

std::string StorageConnection::Encoded() const { return catalog::ToJson(*this); }

StorageConnection GetConnection(table::Transaction& transaction, const std::string& name) {
  return StorageConnection::From(transaction.GetObjects().Get(ObjectKind::kConnection, {"", name}));
}

Properties WithSecrets(Properties settings) {
  for (auto& [name, value] : settings) value = Dereferenced(name, value);
  return settings;
}

}  // namespace moulin::volume
