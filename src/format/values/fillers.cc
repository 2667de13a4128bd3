#include "format/values/fillers.h"

#include "format/bytes/characters.h"

namespace moulin::format {

bool LooksLikeFiller(const Cell& value) {
  std::string_view text = value.Text();
  if (text == "false" || text == "[]" || text == "{}" || text == "AA==" || text == "P0Y0M0DT0H0M0S") return true;
  if (value.kind == CellKind::kJson) return text.starts_with(R"({"scale":)") && text.ends_with(R"("value":"AA=="})");
  Consume(text, "1970-01-01");
  return text.find_first_not_of(std::string_view("0.:+-TZ \0", 9)) == std::string_view::npos;
}

}  // namespace moulin::format
