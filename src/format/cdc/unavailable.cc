#include "format/cdc/unavailable.h"

#include <algorithm>

#include "common/format.h"
#include "common/text/text.h"
#include "format/bytes/characters.h"
#include "format/values/json_parser.h"

namespace moulin::format {

bool IsUnavailable(const Cell& value) {
  constexpr std::string_view kAsBytes = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";
  constexpr std::string_view kAsHex = "5f5f646562657a69756d5f756e617661696c61626c655f76616c7565";
  constexpr std::string_view kAsUuid = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";
  constexpr size_t kLongestMark = 1000;
  static const std::string kAsMap = Formatted(R"({{"{0}":"{0}"}})", kUnavailable);
  static const std::vector<std::string> kNested = [&] {
    std::string numbers;
    for (const char c : kUnavailable) numbers += Formatted("{}{:d}", numbers.empty() ? '[' : ',', c);
    std::vector<std::string> marks = {kAsMap, numbers + ']'};
    for (const std::string_view text : {kUnavailable, kAsBytes, kAsUuid}) marks.push_back('[' + QuoteJson(text) + ']');
    return marks;
  }();
  const std::string_view text = value.Text();
  if (value.kind == CellKind::kString)
    return text == kUnavailable || text == kAsBytes || text == kAsHex || text == kAsMap;
  if (value.kind != CellKind::kJson || text.size() < kUnavailable.size() || text.size() > kLongestMark) return false;
  std::string compact(text);
  std::erase_if(compact, IsSpace);
  return std::ranges::count(kNested, compact) > 0;
}

}  // namespace moulin::format
