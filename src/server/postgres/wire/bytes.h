#pragma once

// The protocol's numbers, which are big-endian, and its strings, which end in a zero.

#include <algorithm>
#include <array>
#include <bit>
#include <string>
#include <string_view>

#include "common/error.h"

namespace moulin::server::postgres {

template <typename T>
void Put(std::string& out, T value) {
  auto bytes = std::bit_cast<std::array<char, sizeof(T)>>(value);
  std::ranges::reverse(bytes);
  out.append(bytes.data(), bytes.size());
}

/// Over bytes that are there already.
template <typename T>
void PutAt(char* place, T value) {
  std::ranges::reverse_copy(std::bit_cast<std::array<char, sizeof(T)>>(value), place);
}

/// Any zero in `text` becomes a space.
inline void PutText(std::string& out, std::string_view text) {
  std::ranges::replace_copy(text, std::back_inserter(out), '\0', ' ');
  out += '\0';
}

/// Takes things off the front of some bytes. Throws an InputError with its state where they do not suffice.
class ByteReader {
 public:
  ByteReader(std::string_view bytes, SqlState state) : bytes_(bytes), state_(state) {}

  size_t Left() const { return bytes_.size(); }

  std::string_view Bytes(size_t count) {
    if (count > bytes_.size()) throw InputError(state_, "the client's bytes end too soon");
    const std::string_view taken = bytes_.substr(0, count);
    bytes_.remove_prefix(count);
    return taken;
  }

  template <typename T>
  T Take() {
    std::array<char, sizeof(T)> bytes{};
    std::ranges::reverse_copy(Bytes(sizeof(T)), bytes.begin());
    return std::bit_cast<T>(bytes);
  }

  std::string Text() {
    std::string text(Bytes(bytes_.find('\0')));
    Bytes(1);
    return text;
  }

  void ExpectEnd() const {
    if (!bytes_.empty()) throw InputError(state_, "the client's bytes go on after their end");
  }

 private:
  std::string_view bytes_;
  SqlState state_;
};

}  // namespace moulin::server::postgres
