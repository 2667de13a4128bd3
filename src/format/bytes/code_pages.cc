#include "format/bytes/code_pages.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "format/bytes/characters.h"

namespace moulin::format {
namespace {

bool IsAccented(char byte) { return static_cast<unsigned char>(byte) >= 0xC0 && byte != '\xD7' && byte != '\xF7'; }
bool IsOneOf(char byte, std::string_view bytes) { return bytes.find(byte) != std::string_view::npos; }

/// Whether Windows-1252 makes of this byte what no Western word has in that place.
bool IsOutOfPlace(char before, char byte, char after) {
  constexpr std::string_view kUnassigned = "\x81\x8D\x8F\x90\x9D";
  // ‚ ƒ „ † ‡ ˆ ‰ ˜ ¢ £ ¤ ¥ ¦ ¨ ¯ ± ³ ¸ ¹ ¾ ¿, which are letters in the code pages of Central Europe, DOS and the Mac.
  constexpr std::string_view kSigns =
      "\x82\x83\x84\x86\x87\x88\x89\x98\xA2\xA3\xA4\xA5\xA6\xA8\xAF\xB1\xB3\xB8\xB9\xBE\xBF";
  constexpr std::string_view kRareCapitals = "\x8A\x8C\x8E\x9F";
  if (IsOneOf(byte, kUnassigned)) return true;
  if (IsOneOf(byte, kRareCapitals)) return before >= 'a' && before <= 'z';
  if (!IsOneOf(byte, kSigns)) return false;
  if (IsLetter(before) || IsAccented(before)) return IsLetter(after) || IsAccented(after);
  // These three may open a sentence.
  return !IsOneOf(byte, "\x82\x84\xBF") && (IsAccented(after) || IsOneOf(after, kSigns) || after == '\xAB');
}

}  // namespace

std::unique_ptr<Transcoder> Transcoder::From(const std::string& encoding) {
  // No name means the locale's encoding, and a slash starts a wish to drop what is invalid.
  if (encoding.empty() || encoding.find('/') != std::string::npos) return nullptr;
  iconv_t state = iconv_open("UTF-8", encoding.c_str());
  return std::unique_ptr<Transcoder>(std::bit_cast<intptr_t>(state) == -1 ? nullptr : new Transcoder(state));
}

Transcoder::~Transcoder() { iconv_close(static_cast<iconv_t>(state_)); }

size_t Transcoder::Append(std::string_view bytes, std::string& text) {
  std::array<char, 16 << 10> buffer{};
  char* in = const_cast<char*>(bytes.data());
  size_t left = bytes.size();
  while (left > 0) {
    char* out = buffer.data();
    size_t room = buffer.size();
    const bool stopped = iconv(static_cast<iconv_t>(state_), &in, &left, &out, &room) == SIZE_MAX;
    const int reason = stopped ? errno : 0;
    text.append(buffer.data(), out);
    if (reason == EINVAL) break;
    if (reason != EILSEQ) continue;
    text += '\xFF';
    ++in;
    --left;
  }
  return bytes.size() - left;
}

bool LooksWestern(std::string_view text) {
  const auto at = [&](size_t i) { return i < text.size() ? text[i] : ' '; };
  size_t high = 0;
  size_t foreign = 0;
  for (size_t end = 0; end < text.size(); ++end) {
    const size_t start = end;
    while (IsHigh(at(end))) ++end;
    const std::string_view run = text.substr(start, end - start);
    high += run.size();
    if (run.size() >= 2 && run.find_first_not_of(run.front()) == std::string_view::npos) continue;  // Such as €€€.
    const bool is_word = run.size() >= 2 && !IsLetter(at(start - 1)) && !IsLetter(at(end)) && IsAccented(run.front()) &&
                         run.find('\xA0') == std::string_view::npos;
    if (is_word || (run.size() >= 4 && run.find('\xA0') == std::string_view::npos)) {
      foreign += run.size();
      continue;
    }
    // Only a few of a language's letters turn into signs, so each counts for more.
    for (size_t i = start; i < end; ++i) foreign += IsOutOfPlace(at(i - 1), text[i], at(i + 1)) ? 4 : 0;
  }
  return foreign * 4 <= high;
}

}  // namespace moulin::format
