#include "format/bytes/stored_bytes.h"

#include <algorithm>

#include "common/error.h"
#include "format/bytes/limits.h"

namespace moulin::format {

bool StoredBytes::AppendTo(std::string& bytes) {
  if (!peeked_.empty()) {
    bytes += peeked_;
    position_ = std::ssize(peeked_);
    peeked_ = std::string();
    return true;
  }
  if (position_ >= Size()) return false;
  const size_t count = std::min<size_t>(Size() - position_, kBlockBytes);
  bytes.resize(bytes.size() + count);
  if (object_.ReadAt(position_, std::span(bytes).last(count)) != count) {
    throw UnavailableError("{} became shorter while it was read", object_.Info().url);
  }
  position_ += static_cast<int64_t>(count);
  // A zip archive is read out of order, and in part twice.
  const int64_t fresh = std::min(static_cast<int64_t>(count), Size() - reported_);
  reported_ += fresh;
  if (progress_ && fresh > 0) progress_(fresh);
  return true;
}

std::string_view StoredBytes::Peek() {
  AppendTo(peeked_);
  position_ = 0;
  return peeked_;
}

void StoredBytes::Seek(int64_t position) {
  peeked_.clear();
  position_ = position;
}

}  // namespace moulin::format
