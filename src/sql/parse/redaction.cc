#include "sql/parse/redaction.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "common/format.h"
#include "common/text/secrets.h"
#include "common/text/text.h"
#include "common/text/utf8.h"
#include "sql/parse/lexer.h"

namespace moulin::sql {
namespace {

constexpr std::array kLoginWords = {"WITH", "LOGIN", "NOLOGIN", "ENCRYPTED", "PASSWORD", "NULL"};

bool IsQuoted(const Token& token) { return token.kind == TokenKind::kString || token.kind == TokenKind::kQuotedName; }

/// Where in a statement a token is.
struct Place {
  /// Moves on to `token`, which `next` follows.
  void Pass(const Token& token, const Token& next) {
    const std::string text = IsQuoted(token) ? "" : Lower(token.text);
    if (text == "select" || text == "from" || text == "table" || text == "update") in_query = true;
    if (text == ";") *this = {};
    if (kafka_depth > 0 && (text == "(" || text == ")")) kafka_depth += text == "(" ? 1 : -1;
    if (kafka_depth == 1 && text == ")") kafka_depth = 0;
    in_kafka_map = kafka_depth > 0 && (in_kafka_map || text == "map" || text == "{");
    map_commas = in_kafka_map ? map_commas + (text == "," ? 1 : 0) : 0;
    if (kafka_depth == 0 && text.find("kafka") != std::string::npos && next.text == "(") kafka_depth = 1;
  }

  bool in_query = false;
  /// Above zero from the name of read_kafka to its closing bracket.
  int kafka_depth = 0;
  bool in_kafka_map = false;
  int map_commas = 0;
};

/// Whether a URL may have a password.
bool HasLogin(const std::string& url) {
  const size_t start = url.find("://");
  const size_t at = url.rfind('@');
  return start != std::string::npos &&
         (IsSecretName(url) || (at != std::string::npos && url.find(':', start + 1) < at));
}

/// How many tokens at the start of a statement say which user it creates or alters. Zero for any other statement.
size_t LoginHeadOf(const std::vector<Token>& tokens) {
  const auto says = [&](size_t at, std::string_view word) {
    return at < tokens.size() && EqualsIgnoreCase(tokens[at].text, word);
  };
  const size_t noun = says(1, "OR") ? 3 : 1;
  if ((!says(0, "CREATE") && !says(0, "ALTER")) || (!says(noun, "USER") && !says(noun, "ROLE"))) return 0;
  // IF EXISTS, or IF NOT EXISTS.
  const size_t head = noun + 2 + (!says(noun + 1, "IF") ? 0 : says(noun + 2, "NOT") ? 3 : 2);
  return says(head, "RENAME") ? 0 : head;
}

std::vector<Token> SecretsOf(std::string_view sql) {
  const std::vector<Token> tokens = Lex(sql);
  std::vector<Token> secrets;
  // However it was mistyped, all but the keywords may be the password.
  if (const size_t head = LoginHeadOf(tokens); head > 0) {
    for (const Token& token : tokens | std::views::drop(head)) {
      const bool is_keyword = token.kind == TokenKind::kWord && std::ranges::count(kLoginWords, Upper(token.text)) > 0;
      if (!is_keyword && token.kind != TokenKind::kEnd && token.text != ";") secrets.push_back(token);
    }
    return secrets;
  }
  Place place;
  for (size_t i = 0; i + 2 < tokens.size(); ++i) {
    place.Pass(tokens[i], tokens[i + 1]);
    const bool is_login = EqualsIgnoreCase(tokens[i].text, "URL") && HasLogin(tokens[i + 2].text);
    if (!IsSecretName(tokens[i].text) && !is_login) continue;
    const std::string sign = tokens[i + 1].kind == TokenKind::kSymbol ? tokens[i + 1].text : "";
    const size_t at = i + (sign.empty() ? 1 : 2);
    const Token& value = tokens[at];
    const bool is_setting = !place.in_query && (sign.empty() ? IsQuoted(value) : sign == "=");
    const bool is_entry = place.in_kafka_map && ((sign == "," && place.map_commas % 2 == 0) || sign == ":");
    if ((!is_setting && !is_entry) || value.kind == TokenKind::kSymbol || value.kind == TokenKind::kEnd ||
        IsReference(value.text))
      continue;
    secrets.push_back(value);
  }
  return secrets;
}

constexpr std::string_view kSpaces = " \t\r\n";

/// That of `scheme://user:password@host`, even if it has an unescaped `@` or `/`.
void HideUrlPasswords(std::string& text) {
  std::string shown;
  size_t done = 0;
  for (size_t end = 0, start = 0; (start = text.find("://", end)) != std::string::npos;) {
    start += 3;
    end = std::min(text.find_first_of(kSpaces, start), text.size());
    const std::string_view url = std::string_view(text).substr(start, end - start);
    const size_t colon = url.find(':');
    const size_t at = url.rfind('@');
    if (at == std::string::npos || colon > at || IsReference(url.substr(colon + 1, at - colon - 1))) continue;
    shown.append(text, done, start + colon + 1 - done).append(kHiddenSecret);
    done = start + at;
  }
  text = shown + text.substr(done);
}

/// Whether it is like `host=h password=p`, or `https://h?token=t`.
bool HasSecretSetting(std::string_view text) {
  for (size_t sign = 0; (sign = text.find('=')) != std::string::npos; text.remove_prefix(sign + 1)) {
    const std::string_view before = Trim(text.substr(0, sign));
    if (IsSecretName(before.substr(before.find_last_of(" \t\r\n/?&;") + 1))) return true;
  }
  return false;
}

std::string WithHidden(std::string_view sql, const std::vector<Token>& secrets) {
  std::string text;
  size_t done = 0;
  for (const Token& secret : secrets) {
    if (secret.begin < done) continue;
    text.append(sql, done, secret.begin - done).append(QuoteString(kHiddenSecret));
    done = secret.end;
  }
  return text.append(sql, done);
}

bool HasErasure(const std::vector<Token>& tokens) {
  for (size_t i = 0; i < tokens.size(); ++i) {
    const bool starts = i == 0 || tokens[i - 1].text == ";" || EqualsIgnoreCase(tokens[i - 1].text, "EXPLAIN");
    const bool has_from = i + 1 < tokens.size() && EqualsIgnoreCase(tokens[i + 1].text, "FROM");
    if (tokens[i].kind == TokenKind::kWord && EqualsIgnoreCase(tokens[i].text, "ERASE") && (starts || has_from))
      return true;
  }
  return false;
}

/// Up to its WHERE, which leaves the table's name.
std::string ErasureHead(std::string_view sql, const std::vector<Token>& tokens) {
  const auto where = std::ranges::find_if(tokens, [](const Token& one) { return EqualsIgnoreCase(one.text, "WHERE"); });
  return where == tokens.end() ? "ERASE ..." : Abridged(WithoutConstants(sql.substr(0, where->end))) + " ...";
}

}  // namespace

bool HoldsSecrets(std::string_view sql) { return !SecretsOf(sql).empty(); }

std::string Redacted(std::string_view sql) { return WithHidden(sql, SecretsOf(sql)); }

std::string WithPasswordsHidden(std::string_view text) {
  std::vector<Token> secrets = Lex(text);
  std::erase_if(secrets, [&](const Token& token) {
    if (token.kind == TokenKind::kUnclosed) return !HasSecretSetting(text.substr(token.begin));
    return !IsQuoted(token) || !HasSecretSetting(token.text);
  });
  std::string shown = WithHidden(text, secrets);
  HideUrlPasswords(shown);
  return shown;
}

bool HasErasure(std::string_view sql) { return HasErasure(Lex(sql)); }

std::string WithoutConstants(std::string_view sql) {
  std::string text;
  size_t done = 0;
  for (const Token& token : Lex(sql)) {
    const std::string_view gap = sql.substr(done, token.begin - done);
    text += Trim(gap).empty() ? gap : " ";
    if (token.kind == TokenKind::kUnclosed) return text + "?";
    const bool is_constant = token.kind == TokenKind::kString || token.kind == TokenKind::kNumber;
    text += is_constant ? "?" : sql.substr(token.begin, token.end - token.begin);
    done = token.end;
  }
  return text;
}

std::string Abridged(std::string_view whole) {
  constexpr size_t kMostBytes = 4096;
  const std::string text = WithPasswordsHidden(whole.substr(0, kStatementHeadBytes));
  if (text.size() <= kMostBytes) return ValidUtf8(text);
  size_t end = kMostBytes;
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;
  return ValidUtf8(text.substr(0, end)) + " ...";
}

std::string AbridgedStatement(std::string_view sql) {
  const std::string_view start = sql.substr(0, kStatementHeadBytes);
  const std::vector<Token> tokens = Lex(start);
  // Where a quote is missing or of the wrong kind, any name may be a value.
  if (HasErasure(tokens)) return ErasureHead(start, tokens);
  const bool is_unclear = std::ranges::count(tokens, TokenKind::kUnclosed, &Token::kind) > 0 && MayShowSecrets(start);
  return is_unclear ? Formatted("{} {}", Abridged(tokens.front().kind == TokenKind::kWord ? tokens.front().text : ""),
                                kHiddenSecret)
                    : Abridged(Redacted(start));
}

bool MayShowSecrets(std::string_view sql) {
  if (LoginHeadOf(Lex(sql)) > 0 || WithPasswordsHidden(sql) != sql) return true;
  // Where a quote is out of place, any token may be part of a secret.
  return (IsSecretName(sql) || HasLogin(std::string(sql)) || Lower(sql).find("identified") != std::string::npos) &&
         (HoldsSecrets(sql) || std::ranges::count(Lex(sql), TokenKind::kUnclosed, &Token::kind) > 0);
}

}  // namespace moulin::sql
