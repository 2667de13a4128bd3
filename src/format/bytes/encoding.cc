#include "format/bytes/encoding.h"

#include <algorithm>
#include <array>
#include <map>

#include "common/error.h"
#include "common/text/text.h"
#include "common/text/utf8.h"
#include "format/bytes/characters.h"
#include "format/bytes/code_pages.h"

namespace moulin::format {
namespace {

using namespace std::string_view_literals;
using Kind = Encoding::Kind;

constexpr char kInvalidByte = '\xFF';
/// Databases let a few zero bytes into text. More at the start of a file mean that it is not text.
constexpr int kStrayZeros = 3;

/// What Windows-1252 has from 0x80, where Latin-1 has control characters.
constexpr std::u32string_view kWindowsSigns = U"€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8DŽ\x8F\x90‘’“”•–—˜™š›œ\x9DžŸ";
static_assert(kWindowsSigns.size() == 32);

bool IsAscii(std::string_view text) {
  char all = 0;
  for (const char byte : text) all |= byte;
  return !IsHigh(all);
}

void RefuseOtherKinds(std::string_view head) {
  if (head.starts_with("PAR1\x15")) throw InputError("this is a Parquet file; load it with USING PARQUET");
  if (head.starts_with("ORC") && head.find('\0') != std::string_view::npos) {
    throw InputError("this is an ORC file; load it with USING ORC");
  }
  if (head.starts_with("\xD0\xCF\x11\xE0")) throw InputError("this is a workbook; save its sheet as CSV");
  if (head.starts_with("\xFD\x37zXZ") || head.starts_with("\x04\x22\x4D\x18") || head.starts_with("7z\xBC\xAF")) {
    throw InputError("the file's compression is not supported; use gzip, zstd, zlib, zip or bzip2");
  }
  constexpr size_t kTarMagicAt = 257;
  if (head.size() > kTarMagicAt && head[kTarMagicAt - 1] == '\0' && head.substr(kTarMagicAt).starts_with("ustar")) {
    throw InputError("this is a tar archive; unpack it first");
  }
}

/// Without a byte-order mark, UTF-16 shows in the zero half of each ASCII character.
std::optional<Kind> GuessUtf16(std::string_view head) {
  std::array<size_t, 2> zeros{};
  for (size_t i = 0; i < head.size(); ++i) zeros[i % 2] += head[i] == '\0' ? 1 : 0;
  const auto [fewer, more] = std::minmax(zeros[0], zeros[1]);
  if (more * 5 <= head.size() || fewer * 8 > more) return std::nullopt;
  return zeros[0] > zeros[1] ? Kind::kUtf16Be : Kind::kUtf16Le;
}

/// How many bytes at the end are the start of a UTF-8 sequence that the next block may complete.
size_t OpenSequence(std::string_view text) {
  for (size_t back = 1; back <= std::min<size_t>(3, text.size()); ++back) {
    const auto byte = static_cast<unsigned char>(text[text.size() - back]);
    if (!IsContinuationByte(static_cast<char>(byte))) return std::cmp_greater(std::countl_one(byte), back) ? back : 0;
  }
  return 0;
}

/// Whether text that is not ASCII is UTF-8, if perhaps damaged. Other encodings form valid sequences only by accident.
bool IsMeantAsUtf8(std::string_view text) {
  if (IsUtf8(text)) return true;
  size_t valid = 0;
  size_t invalid = 0;
  while (!text.empty()) {
    const auto code_point = FirstCodePoint(text);
    if (IsHigh(text.front())) ++(code_point ? valid : invalid);
    text.remove_prefix(code_point ? code_point->size : 1);
  }
  return valid * 10 > invalid;
}

void AppendWindows1252(std::string_view bytes, std::string& text) {
  for (const char byte : bytes) {
    const auto code = static_cast<unsigned char>(byte);
    if (code < 0x80) {
      text += byte;
    } else {
      text += ToUtf8(code < 0xA0 ? kWindowsSigns[code - 0x80] : code);
    }
  }
}

/// Returns how many bytes it used, which leaves a character that is not all there.
size_t AppendUtf16(std::string_view bytes, bool big_endian, std::string& text) {
  const auto unit = [&](size_t at) -> char32_t {
    const auto first = static_cast<unsigned char>(bytes[at]);
    const auto second = static_cast<unsigned char>(bytes[at + 1]);
    return big_endian ? (first << 8) | second : (second << 8) | first;
  };
  constexpr char32_t kFirstLowSurrogate = 0xDC00;
  size_t at = 0;
  for (; at + 2 <= bytes.size(); at += 2) {
    const char32_t code = unit(at);
    if (code < 0x80) {
      text += static_cast<char>(code);
    } else if (code < kFirstSurrogate || code > kLastSurrogate) {
      text += ToUtf8(code);
    } else if (at + 4 > bytes.size()) {
      break;
    } else if (code < kFirstLowSurrogate && (unit(at + 2) & 0xFC00) == kFirstLowSurrogate) {
      at += 2;
      text += ToUtf8(0x10000 + ((code & 0x3FF) << 10) + (unit(at) & 0x3FF));
    } else {
      text += kInvalidByte;
    }
  }
  return at;
}

class Decoder final : public ByteSource {
 public:
  Decoder(std::unique_ptr<ByteSource> content, const Encoding& encoding)
      : content_(std::move(content)), encoding_(encoding.kind), other_(Transcoder::From(encoding.other)) {}

  bool AppendTo(std::string& text) override {
    const size_t start = text.size();
    while (text.size() == start && !ended_) {
      text += std::exchange(held_, "");
      ended_ = !content_->AppendTo(text);
      if (!std::exchange(started_, true)) text.erase(start, ReadHead(std::string_view(text).substr(start)));
      if (encoding_ != Kind::kUtf8) Decode(text, start);
    }
    return text.size() > start;
  }

 private:
  /// Returns the size of the byte-order mark.
  size_t ReadHead(std::string_view bytes) {
    const std::string_view head = bytes.substr(0, 1024);
    RefuseOtherKinds(head);
    if (head.starts_with(kByteOrderMark)) {
      encoding_ = Kind::kUtf8;
      // A program that adds a mark may have kept the one that it read.
      std::string_view rest = head;
      while (Consume(rest, kByteOrderMark)) continue;
      return head.size() - rest.size();
    }
    if (head.starts_with("\xFF\xFE\0\0"sv) || head.starts_with("\0\0\xFE\xFF"sv)) {
      encoding_ = Kind::kOther;
      other_ = Transcoder::From(head.front() == '\xFF' ? "UTF-32LE" : "UTF-32BE");
      return 4;
    }
    if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF")) {
      encoding_ = head.front() == '\xFF' ? Kind::kUtf16Le : Kind::kUtf16Be;
      return 2;
    }
    if (encoding_ == Kind::kUtf16) encoding_ = GuessUtf16(head).value_or(Kind::kUtf16Le);
    if (encoding_ != Kind::kDetect) return 0;
    encoding_ = GuessUtf16(head).value_or(Kind::kDetect);
    if (encoding_ == Kind::kDetect && std::ranges::count(head, '\0') > kStrayZeros) {
      throw InputError("the file has zero bytes, so it does not look like text; if it is, set the option 'encoding'");
    }
    return 0;
  }

  /// Replaces the bytes of `text` from `start` with their UTF-8.
  void Decode(std::string& text, size_t start) {
    if (encoding_ == Kind::kDetect) {
      const size_t open = ended_ ? 0 : OpenSequence(std::string_view(text).substr(start));
      held_ = text.substr(text.size() - open);
      text.resize(text.size() - open);
      if (!NeedsWindows1252(std::string_view(text).substr(start))) {
        if (encoding_ == Kind::kUtf8) text += std::exchange(held_, "");
        return;
      }
    }
    const std::string bytes = text.substr(start);
    text.resize(start);
    if (encoding_ == Kind::kDetect || encoding_ == Kind::kWindows1252) return AppendWindows1252(bytes, text);
    held_ = bytes.substr(encoding_ == Kind::kOther ? other_->Append(bytes, text)
                                                   : AppendUtf16(bytes, encoding_ == Kind::kUtf16Be, text));
    if (ended_ && !held_.empty()) throw InputError("the text ends in the middle of a character");
  }

  /// ASCII fits both encodings, so the choice waits for the first block that has anything else.
  bool NeedsWindows1252(std::string_view bytes) {
    if (IsAscii(bytes)) return false;
    const bool is_utf8 = IsMeantAsUtf8(bytes);
    if (is_utf8 && !guessed_windows_) {
      encoding_ = Kind::kUtf8;
      return false;
    }
    if (is_utf8 || !LooksWestern(bytes)) {
      throw InputError(
          "the text is neither all UTF-8 nor like Windows-1252; save it as UTF-8, or set the option 'encoding', such "
          "as to "
          "'GBK', 'Shift_JIS', 'Windows-1250', 'Windows-1251' or 'Windows-1252'");
    }
    guessed_windows_ = true;
    return true;
  }

  std::unique_ptr<ByteSource> content_;
  Kind encoding_;
  std::unique_ptr<Transcoder> other_;
  std::string held_;
  bool started_ = false;
  bool ended_ = false;
  bool guessed_windows_ = false;
};

}  // namespace

Encoding EncodingNamed(std::string_view name) {
  using enum Kind;
  static const std::map<std::string, Kind> kEncodings = {
      {"auto", kDetect},        {"utf8", kUtf8},          {"utf8sig", kUtf8},         {"ascii", kUtf8},
      {"usascii", kUtf8},       {"utf16", kUtf16},        {"utf16le", kUtf16Le},      {"utf16be", kUtf16Be},
      {"cp1252", kWindows1252}, {"latin1", kWindows1252}, {"iso88591", kWindows1252}, {"windows1252", kWindows1252}};
  std::string plain = Lower(Trim(name));
  std::erase_if(plain, [](char c) { return c == '-' || c == '_'; });
  if (const auto found = kEncodings.find(plain); found != kEncodings.end()) return {found->second};
  // Files that are said to be in the first of each pair are written by Windows, in the second, which has more signs.
  static const std::map<std::string, std::string> kSupersets = {
      {"gb2312", "GBK"}, {"shiftjis", "CP932"}, {"sjis", "CP932"}, {"euckr", "CP949"}, {"big5", "CP950"}};
  std::string other(Trim(name));
  if (plain.starts_with("windows")) other = "CP" + plain.substr(7);
  if (const auto found = kSupersets.find(plain); found != kSupersets.end()) other = found->second;
  if (Transcoder::From(other)) return {kOther, other};
  throw InputError(
      "encoding cannot be {}; use a name such as UTF-8, UTF-16, Windows-1252, Windows-1251, GBK or Shift_JIS",
      Shown(name));
}

std::unique_ptr<ByteSource> Decoding(std::unique_ptr<ByteSource> content, const Encoding& encoding) {
  return std::make_unique<Decoder>(std::move(content), encoding);
}

}  // namespace moulin::format
