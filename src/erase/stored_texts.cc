#include "erase/stored_texts.h"

#include "catalog/json_encoding.h"

namespace moulin::erase {
namespace {

using nlohmann::json;

/// The members in which the catalog's JSON keeps messages.
constexpr std::array kMessageMembers = {"error", "invalid_reason", "outage", "reason"};

std::string& TextAt(const catalog::RowLayout& layout, catalog::RowValues& row, std::string_view column) {
  return std::get<std::string>(row.at(layout.Place(column)));
}

void HideInMessages(const Traces& traces, json& value) {
  if (!value.is_structured()) return;
  for (const auto& [name, member] : value.items()) {
    if (member.is_string() && std::ranges::count(kMessageMembers, name) > 0)
      member = traces.Hidden(member.get_ref<const std::string&>());
    HideInMessages(traces, member);
  }
}

void HideInJson(catalog::Writer& writer, const catalog::RowLayout& layout, std::string_view column,
                const Traces& traces) {
  writer.Rewrite(layout, "", {}, [&](catalog::RowValues& row) {
    std::string& text = TextAt(layout, row, column);
    if (std::ranges::none_of(kMessageMembers, [&](const char* name) { return text.find(name) != std::string::npos; }))
      return;
    const json stored = json::parse(text, nullptr, false);
    json hidden = stored;
    HideInMessages(traces, hidden);
    if (!stored.is_discarded() && hidden != stored) text = hidden.dump();
  });
}

}  // namespace

int64_t StoredTexts::Erase(catalog::Writer& writer) const {
  int64_t changed = 0;
  const auto erase = [&](std::string& statement, std::string& error) {
    if (!names_table(statement) && !traces.AreIn(statement) && !traces.AreIn(error)) return;
    const std::pair before(statement, error);
    statement = traces.Hidden(without_constants(statement));
    if (!error.empty()) error = kErased;
    changed += before.first != statement || before.second != error ? 1 : 0;
  };
  writer.Rewrite(catalog::kJobRows, "", {}, [&](catalog::RowValues& row) {
    erase(TextAt(catalog::kJobRows, row, "statement"), TextAt(catalog::kJobRows, row, "error"));
  });
  writer.Rewrite(catalog::kQueryRows, "", {}, [&](catalog::RowValues& row) {
    std::string& body = TextAt(catalog::kQueryRows, row, "body");
    auto queries = catalog::FromJson<json>(body, "the history of queries");
    for (json& query : queries)
      erase(query.at("text").get_ref<std::string&>(), query.at("error").get_ref<std::string&>());
    body = queries.dump();
  });
  writer.Rewrite(catalog::kLoadRows, "WHERE length(error) > 0", {}, [&](catalog::RowValues& row) {
    std::string& error = TextAt(catalog::kLoadRows, row, "error");
    error = traces.Hidden(error);
  });
  writer.Rewrite(catalog::kLoadErrorRows, "", {}, [&](catalog::RowValues& row) {
    std::string& error = TextAt(catalog::kLoadErrorRows, row, "error");
    error = traces.Hidden(error);
  });
  HideInJson(writer, catalog::kEventRows, "body", traces);
  HideInJson(writer, catalog::kStateRows, "body", traces);
  HideInJson(writer, catalog::kObjectRows, "definition", traces);
  return changed;
}

}  // namespace moulin::erase
