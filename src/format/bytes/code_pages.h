#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace moulin::format {

/// Turns text in an encoding that iconv knows into UTF-8. For one thread.
class Transcoder {
 public:
  /// Null if there is no such encoding.
  static std::unique_ptr<Transcoder> From(const std::string& encoding);
  Transcoder(const Transcoder&) = delete;
  ~Transcoder();

  /// Appends the UTF-8 of `bytes` to `text`, with a byte that is not UTF-8 for each that has no meaning. Returns how
  /// many bytes it used, which leaves a character that is not all there.
  size_t Append(std::string_view bytes, std::string& text);

 private:
  explicit Transcoder(void* state) : state_(state) {}

  void* state_;
};

/// Whether text that is not UTF-8 reads well as Windows-1252. Other code pages mostly give words without a plain
/// letter, or signs in the middle of words.
bool LooksWestern(std::string_view text);

}  // namespace moulin::format
