#include "format/values/name_index.h"

#include <algorithm>
#include <memory>
#include <utf8proc_wrapper.hpp>

#include "common/text/text.h"
#include "common/text/utf8.h"
#include "format/bytes/characters.h"

namespace moulin::format {
namespace {

/// In lower case, and with each accent joined to its letter, which a Mac may have kept apart.
std::string Folded(std::string_view name) {
  name = Strip(name);
  if (std::ranges::all_of(name, [](char c) { return static_cast<unsigned char>(c) < 0x80; })) return Lower(name);
  if (!IsUtf8(name) || name.find('\0') != std::string_view::npos) return Lower(name);
  const std::unique_ptr<char, decltype(&std::free)> joined(
      duckdb::Utf8Proc::Normalize(std::string(name).c_str(), name.size()), std::free);
  if (!joined) return Lower(name);
  std::string folded;
  for (std::string_view rest = joined.get(); const auto code = FirstCodePoint(rest); rest.remove_prefix(code->size)) {
    folded += ToUtf8(duckdb::Utf8Proc::CodepointToLower(static_cast<int32_t>(code->value)));
  }
  return folded;
}

}  // namespace

NameIndex::NameIndex(const std::vector<iceberg::Field>& fields) {
  for (const iceberg::Field& field : fields) Add(field.name);
}

size_t NameIndex::Add(std::string_view name) {
  exact_.emplace(name, names_.size());
  folded_.emplace(Folded(name), names_.size());
  names_.emplace_back(name);
  return names_.size() - 1;
}

std::optional<size_t> NameIndex::Find(std::string_view name) const {
  if (const auto found = exact_.find(std::string(name)); found != exact_.end()) return found->second;
  if (const auto found = folded_.find(Folded(name)); found != folded_.end()) return found->second;
  return std::nullopt;
}

}  // namespace moulin::format
