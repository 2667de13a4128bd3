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

using Hide = std::function<std::string(const std::string&)>;

void HideInMessages(const Hide& hide, json& value) {
  if (!value.is_structured()) return;
  for (const auto& [name, member] : value.items()) {
    if (member.is_string() && std::ranges::count(kMessageMembers, name) > 0)
      member = hide(member.get_ref<const std::string&>());
    HideInMessages(hide, member);
  }
}

void HideInJson(catalog::Writer& writer, const catalog::RowLayout& layout, std::string_view column, const Hide& hide) {
  writer.Rewrite(layout, "", {}, [&](catalog::RowValues& row) {
    std::string& text = TextAt(layout, row, column);
    if (std::ranges::none_of(kMessageMembers, [&](const char* name) { return text.find(name) != std::string::npos; }))
      return;
    const json stored = json::parse(text, nullptr, false);
    json hidden = stored;
    HideInMessages(hide, hidden);
    if (!stored.is_discarded() && hidden != stored) text = hidden.dump();
  });
}

}  // namespace

void StoredTexts::AddName(const catalog::Name& name) {
  full_names.Add(name.db == catalog::kDefaultDatabase ? name.name : name.ToString(), Strength::kLikely);
  bare_names.Add(name.name, Strength::kLikely);
}

int64_t StoredTexts::Erase(catalog::Writer& writer) const {
  const Hide hide = [&](const std::string& text) {
    return traces.Hidden(text, user ? Strength::kTelling : Strength::kLikely);
  };
  int64_t changed = 0;
  const auto erase = [&](int64_t role, std::string& statement, std::string& error) {
    const bool is_named = bare_names.AreIn(statement);
    const bool has_trace = traces.AreIn(statement) || traces.AreIn(error);
    const bool is_anothers = user && user->value != role;
    if (is_anothers ? !full_names.AreIn(statement) && !(is_named && has_trace) : !is_named && !has_trace) return;
    const std::pair before(statement, error);
    // One in the wrong quotes is a name.
    statement = traces.Hidden(without_constants(statement), Strength::kTelling);
    if (!error.empty()) error = kErased;
    changed += before.first != statement || before.second != error ? 1 : 0;
  };
  writer.Rewrite(catalog::kJobRows, "", {}, [&](catalog::RowValues& row) {
    erase(std::get<int64_t>(row.at(catalog::kJobRows.Place("role_id"))), TextAt(catalog::kJobRows, row, "statement"),
          TextAt(catalog::kJobRows, row, "error"));
  });
  writer.Rewrite(catalog::kQueryRows, "", {}, [&](catalog::RowValues& row) {
    std::string& body = TextAt(catalog::kQueryRows, row, "body");
    auto queries = catalog::FromJson<json>(body, "the history of queries");
    for (json& query : queries)
      erase(query.at("role"), query.at("text").get_ref<std::string&>(), query.at("error").get_ref<std::string&>());
    body = queries.dump();
  });
  writer.Rewrite(catalog::kLoadRows, "WHERE length(error) > 0", {}, [&](catalog::RowValues& row) {
    std::string& error = TextAt(catalog::kLoadRows, row, "error");
    error = hide(error);
  });
  writer.Rewrite(catalog::kLoadErrorRows, "", {}, [&](catalog::RowValues& row) {
    std::string& error = TextAt(catalog::kLoadErrorRows, row, "error");
    error = hide(error);
  });
  HideInJson(writer, catalog::kEventRows, "body", hide);
  HideInJson(writer, catalog::kStateRows, "body", hide);
  HideInJson(writer, catalog::kObjectRows, "definition", hide);
  return changed;
}

}  // namespace moulin::erase
