#pragma once

// Our parsers as functions of any bytes. parsers_test.cc gives them seeded mutations, and fuzzer.cc libFuzzer's.

#include <cstddef>
#include <functional>
#include <random>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace moulin::fuzz {

struct Target {
  std::string name;
  /// Makes inputs that the parser takes.
  std::function<std::vector<std::string>()> seeds;
  /// Whether the parser took the input, rather than refuse it with the error that it promises. Any exception is a
  /// fault.
  std::function<bool(std::string_view)> parse;
  /// How many mutations the test suite tries.
  int trials = 0;
};

std::vector<Target> IcebergTargets();
std::vector<Target> PipeTargets();
std::vector<Target> MirrorTargets();
std::vector<Target> ProtocolTargets();
Target StatementTarget();

inline std::vector<Target> AllTargets() {
  std::vector<Target> targets = IcebergTargets();
  for (Target& target : PipeTargets()) targets.push_back(std::move(target));
  for (Target& target : MirrorTargets()) targets.push_back(std::move(target));
  for (Target& target : ProtocolTargets()) targets.push_back(std::move(target));
  targets.push_back(StatementTarget());
  return targets;
}

/// `property` says what should hold.
inline void Require(bool holds, const char* property) {
  if (!holds) throw std::logic_error(std::string("it does not hold that ") + property);
}

/// Takes what comes before the first `separator` off `text`, with the separator.
inline std::string_view TakeUntil(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

/// Changes `input` in one way: a byte, an extreme number, a cut, a piece of one of `others`, or a piece many times
/// over. The same state of `random` gives the same change on every platform.
inline std::string Mutated(std::string input, const std::vector<std::string>& others, std::mt19937_64& random) {
  using namespace std::string_view_literals;
  static const std::vector<std::string_view> kNumbers = {"0",
                                                         "1",
                                                         "-1",
                                                         "39",
                                                         "256",
                                                         "99999",
                                                         "2147483647",
                                                         "-2147483648",
                                                         "4294967296",
                                                         "1e999",
                                                         "9223372036854775807",
                                                         "-9223372036854775808",
                                                         "99999999999999999999999999999999999999999"};
  // With Avro's largest and smallest long and largest int, and a little-endian int32.
  static const std::vector<std::string_view> kMarks = {"\0"sv,
                                                       "\"",
                                                       "'",
                                                       "\\",
                                                       "\n",
                                                       ",",
                                                       "null",
                                                       "[",
                                                       "(",
                                                       "\xC3",
                                                       "\xFE\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x01",
                                                       "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x01",
                                                       "\xFE\xFF\xFF\xFF\x0F",
                                                       "\xFF\xFF\xFF\x7F"};
  constexpr std::string_view kDigits = "0123456789";
  constexpr size_t kNowhere = std::string::npos;

  const size_t at = random() % (input.size() + 1);
  const size_t length = 1 + (random() % 24);
  const std::string& other = others[random() % others.size()];
  const size_t pick = random() >> 1;
  switch (random() % 8) {
    case 0:
      return input.replace(at, 1, 1, static_cast<char>(pick));
    case 1:
      return input.replace(at, length % 2, kMarks[pick % kMarks.size()]);
    case 2:
      return input.erase(at, pick % 8 == 0 ? kNowhere : length);
    case 3:
      return input.insert(at, other, pick % (other.size() + 1), 2 * length);
    case 4: {
      const std::string piece = input.substr(at, length);
      std::string run;
      for (size_t copies = size_t{1} << (pick % 11); copies > 0; --copies) run += piece;
      return input.insert(at, run);
    }
    case 5: {
      // One word for another keeps most texts well-formed, and so gets past their syntax.
      const auto word_at = [](std::string_view text, size_t from) {
        constexpr std::string_view kBetween = " \n\"'(){}[],:=";
        const size_t begin =
            std::min(text.find_first_not_of(kBetween, text.find_first_of(kBetween, from)), text.size());
        return std::pair(begin, text.find_first_of(kBetween, begin) - begin);
      };
      const auto [begin, size] = word_at(input, at);
      const auto [other_begin, other_size] = word_at(other, pick % (other.size() + 1));
      return input.replace(begin, size, other, other_begin, other_size);
    }
    default: {
      const size_t begin = std::min(input.find_first_of(kDigits, at), input.size());
      return input.replace(begin, input.find_first_not_of(kDigits, begin) - begin, kNumbers[pick % kNumbers.size()]);
    }
  }
}

}  // namespace moulin::fuzz
