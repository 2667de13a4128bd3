#include "server/postgres/copy/copy_format.h"

#include <map>

#include "common/text/text.h"
#include "server/postgres/values/literals.h"

namespace moulin::server::postgres {
namespace {

class OptionsParser {
 public:
  explicit OptionsParser(sql::Tokens& tokens) : tokens_(tokens) {}

  CopyFormat Take() {
    tokens_.Accept("WITH");
    if (tokens_.Sees("(")) {
      tokens_.List([&] { TakeOption(true); });
    } else {
      while (!tokens_.AtEnd()) TakeOption(false);
    }
    tokens_.ExpectEnd();
    const bool is_csv = format_.kind == CopyFormat::Kind::kCsv;
    format_.delimiter = Character("DELIMITER", is_csv ? ',' : '\t');
    format_.quote = Character("QUOTE", '"');
    format_.escape = Character("ESCAPE", format_.quote);
    format_.null = PropertyOr(texts_, "NULL", is_csv ? "" : "\\N");
    Check(is_csv);
    return format_;
  }

 private:
  void TakeOption(bool is_listed) {
    std::string name = Upper(tokens_.Name());
    if (name == "FORCE") name += tokens_.Accept("NOT NULL") ? "_NOT_NULL" : "_" + Upper(tokens_.Name());
    const bool has_value = is_listed && !tokens_.Sees(",") && !tokens_.Sees(")");
    if (name == "FORMAT" || name == "CSV" || name == "BINARY") {
      const std::string kind =
          ParseChoice("FORMAT", name == "FORMAT" ? tokens_.Value() : name, {"text", "csv", "binary"});
      format_.kind = kind == "text"  ? CopyFormat::Kind::kText
                     : kind == "csv" ? CopyFormat::Kind::kCsv
                                     : CopyFormat::Kind::kBinary;
    } else if (name == "HEADER") {
      const std::string value = has_value ? tokens_.Value() : "true";
      using enum CopyFormat::Header;
      format_.header = EqualsIgnoreCase(value, "match") ? kMatch : ParseBoolean(value) ? kThere : kNone;
    } else if (name == "FORCE_QUOTE" || name == "FORCE_NOT_NULL" || name == "FORCE_NULL") {
      (name == "FORCE_QUOTE"  ? format_.force_quote
       : name == "FORCE_NULL" ? format_.force_null
                              : format_.force_not_null) = TakeColumns();
    } else if (name == "FREEZE") {
      // It is about PostgreSQL's own storage.
      if (has_value) tokens_.Value();
    } else {
      name = KnownName("option of COPY", name, {"DELIMITER", "NULL", "QUOTE", "ESCAPE", "ENCODING"});
      tokens_.Accept("AS");
      texts_[name] = tokens_.Value();
    }
  }

  CopyFormat::Columns TakeColumns() {
    if (tokens_.Accept("*")) return {.are_all = true};
    if (tokens_.Sees("(")) return {tokens_.NameList()};
    CopyFormat::Columns columns{{tokens_.Name()}};
    while (tokens_.Accept(",")) columns.names.push_back(tokens_.Name());
    return columns;
  }

  char Character(const std::string& name, char usual) const {
    const std::string text = PropertyOr(texts_, name, std::string(1, usual));
    if (text.size() != 1 || text == "\n" || text == "\r")
      Refuse(name + " is one character of one byte, and no line's end");
    return text[0];
  }

  void Check(bool is_csv) const {
    const std::string encoding = Upper(PropertyOr(texts_, "ENCODING", "UTF8"));
    if (encoding != "UTF8" && encoding != "UTF-8")
      Refuse("the ENCODING is UTF8; convert the file, or load it from a volume");
    if (!is_csv && (texts_.contains("QUOTE") || texts_.contains("ESCAPE")))
      Refuse("QUOTE and ESCAPE are for FORMAT csv");
    const bool has_text_options =
        texts_.contains("DELIMITER") || texts_.contains("NULL") || format_.header != CopyFormat::Header::kNone;
    if (format_.kind == CopyFormat::Kind::kBinary && has_text_options)
      Refuse("FORMAT binary has no DELIMITER, NULL or HEADER");
    const std::string_view reserved =
        is_csv ? std::string_view(&format_.quote, 1) : "\\.abcdefghijklmnopqrstuvwxyz0123456789";
    if (reserved.find(format_.delimiter) != std::string_view::npos) Refuse("this DELIMITER would have two meanings");
    if (format_.null.find_first_of(std::string{format_.delimiter, '\n', '\r', is_csv ? format_.quote : '\n'}) !=
        std::string::npos)
      Refuse("the NULL has no delimiter, quote or line's end in it");
  }

  [[noreturn]] static void Refuse(const std::string& rule) {
    throw InputError(sql_state::kBadParameter, "in COPY, {}", rule);
  }

  sql::Tokens& tokens_;
  CopyFormat format_;
  Properties texts_;
};

}  // namespace

std::vector<bool> CopyFormat::Columns::Among(const std::vector<std::string>& all) const {
  std::vector<bool> are(all.size(), are_all);
  for (const std::string& name : names)
    are[std::ranges::find(all, KnownName("column", name, all)) - all.begin()] = true;
  return are;
}

CopyFormat CopyFormat::Take(sql::Tokens& tokens) { return OptionsParser(tokens).Take(); }

}  // namespace moulin::server::postgres
