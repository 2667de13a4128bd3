#include "kafka/topics.h"

#include <algorithm>
#include <cctype>

#include "catalog/json_encoding.h"
#include "common/text/text.h"
#include "kafka/window.h"
#include "volume/connection.h"

namespace moulin::kafka {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Bound, offsets, time)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Topics, names, connection, settings, start, end)

namespace {

bool IsTopicName(const std::string& name) {
  constexpr size_t kLongest = 249;
  const auto legal = [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-'; };
  return !name.empty() && name.size() <= kLongest && name != "." && name != ".." && std::ranges::all_of(name, legal);
}

}  // namespace

std::string Topics::Encoded() const {
  if (names.empty()) throw InputError("the Kafka topic is empty; name one");
  for (const std::string& name : names) {
    if (!IsTopicName(name)) {
      throw InputError("{} cannot be a Kafka topic, whose name is up to 249 letters, digits, '.', '_' and '-'",
                       QuoteString(ValidUtf8(name)));
    }
    if (std::ranges::count(names, name) > 1) throw InputError("the topic '{}' is named twice", name);
  }
  CheckBound(start);
  CheckBound(end);
  return catalog::ToJson(*this);
}

Topics Topics::From(const std::string& encoded) {
  try {
    return catalog::FromJson<Topics>(encoded, "");
  } catch (const CorruptError&) {
    // The parser's message quotes the text, which may hold a password.
    throw CorruptError("the catalog's record of a pipe's Kafka topic cannot be read; create the pipe again");
  }
}

Properties Topics::Settings(table::Transaction& transaction) const {
  if (connection.empty()) return settings;
  volume::StorageConnection found = volume::GetConnection(transaction, connection);
  if (found.type != "KAFKA") {
    throw InputError("connection {} is of TYPE {}; a topic needs one of TYPE KAFKA", connection, found.type);
  }
  return std::move(found.settings);
}

}  // namespace moulin::kafka
