#include "source/files/name_order.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <vector>

#include "format/bytes/characters.h"

namespace moulin::source {
namespace {

using format::IsDigit;
using storage::ObjectInfo;

/// A run of letters and digits, or any one other byte. Empty at the end.
std::string_view WordAt(std::string_view name, size_t at) {
  name.remove_prefix(at);
  const auto* const end = std::ranges::find_if_not(name, [](char c) { return IsDigit(c) || format::IsLetter(c); });
  return name.substr(0, std::max<size_t>(end - name.begin(), 1));
}

std::string_view TakeNumber(std::string_view& text) {
  std::string_view digits(text.begin(), std::ranges::find_if_not(text, IsDigit));
  text.remove_prefix(digits.size());
  while (format::Consume(digits, "0")) continue;
  return digits;
}

bool IsNaturallyBefore(std::string_view a, std::string_view b) {
  while (!a.empty() && !b.empty()) {
    if (IsDigit(a.front()) && IsDigit(b.front())) {
      const std::string_view first = TakeNumber(a);
      const std::string_view second = TakeNumber(b);
      if (first != second) return std::pair(first.size(), first) < std::pair(second.size(), second);
      continue;
    }
    if (a.front() != b.front()) return a < b;
    a.remove_prefix(1);
    b.remove_prefix(1);
  }
  return a.empty() && !b.empty();
}

/// The files that have one word at some place.
struct Group {
  std::string_view word;
  std::span<const ObjectInfo*> files;
};

/// `groups` are in the order of their words' bytes.
std::vector<Group> InOrder(const std::vector<Group>& groups) {
  std::vector<Group> sorted = groups;
  std::ranges::stable_sort(sorted, IsNaturallyBefore, &Group::word);
  // The places that the words of a length have got are dealt out among them again.
  std::map<size_t, size_t> next_of_length;
  for (Group& group : sorted) {
    size_t& next = next_of_length[group.word.size()];
    while (groups[next].word.size() != group.word.size()) ++next;
    group = groups[next++];
  }
  return sorted;
}

/// The names all have the same `at` bytes first.
void Arrange(std::span<const ObjectInfo*> files, size_t at, std::vector<const ObjectInfo*>& sorted) {
  const auto word = [&](const ObjectInfo* file) { return WordAt(file->url, at); };
  const auto differs = [&](const ObjectInfo* file) { return word(file) != word(files.front()); };
  for (; files.size() == 1 || std::ranges::none_of(files, differs); at += word(files.front()).size()) {
    if (files.size() > 1 && !word(files.front()).empty()) continue;
    sorted.insert(sorted.end(), files.begin(), files.end());
    return;
  }
  std::ranges::stable_sort(files, {}, word);
  std::vector<Group> groups;
  while (!files.empty()) {
    const size_t count = std::ranges::find_if(files, differs) - files.begin();
    groups.push_back({word(files.front()), files.first(count)});
    files = files.subspan(count);
  }
  for (const Group& group : InOrder(groups)) Arrange(group.files, at + group.word.size(), sorted);
}

}  // namespace

void SortByName(std::span<ObjectInfo> files) {
  if (files.size() < 2) return;
  std::vector<ObjectInfo> given(std::make_move_iterator(files.begin()), std::make_move_iterator(files.end()));
  std::vector<const ObjectInfo*> all(given.size());
  std::iota(all.begin(), all.end(), given.data());
  std::vector<const ObjectInfo*> sorted;
  Arrange(all, 0, sorted);
  for (size_t i = 0; i < files.size(); ++i) files[i] = std::move(given[sorted[i] - given.data()]);
}

}  // namespace moulin::source
