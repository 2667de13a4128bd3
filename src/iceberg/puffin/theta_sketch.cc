#include "iceberg/puffin/theta_sketch.h"

#include <algorithm>
#include <utility>

#include "iceberg/bytes.h"
#include "iceberg/murmur128.h"

namespace moulin::iceberg {
namespace {

constexpr uint64_t kSeed = 9001;
constexpr size_t kEntries = 4096;

}  // namespace

void ThetaSketch::Add(std::string_view value) {
  if (!value.empty()) AddHash(Murmur128(value, kSeed)[0] >> 1);
}

void ThetaSketch::AddHash(uint64_t hash) {
  if (hash >= theta_ || hash == 0) return;
  recent_.resize(kEntries);
  if (std::exchange(recent_[hash % kEntries], hash) == hash) return;
  hashes_.push_back(hash);
  if (hashes_.size() == 3 * kEntries) Compact();
}

void ThetaSketch::Merge(const ThetaSketch& other) {
  theta_ = std::min(theta_, other.theta_);
  for (const uint64_t hash : other.hashes_) AddHash(hash);
}

void ThetaSketch::Compact() {
  std::ranges::sort(hashes_);
  hashes_.erase(std::ranges::unique(hashes_).begin(), hashes_.end());
  if (hashes_.size() > kEntries) theta_ = std::min(theta_, hashes_[kEntries]);
  hashes_.erase(std::ranges::lower_bound(hashes_, theta_), hashes_.end());
}

int64_t ThetaSketch::Estimate() {
  Compact();
  const double share = static_cast<double>(theta_) / static_cast<double>(INT64_MAX);
  return static_cast<int64_t>(static_cast<double>(hashes_.size()) / share);
}

std::string ThetaSketch::Encode() {
  constexpr char kSerialVersion = 3;
  constexpr char kCompactFamily = 3;
  constexpr char kReadOnlyCompactOrdered = 0x1A;
  constexpr char kEmpty = 0x04;
  Compact();
  const bool exact = theta_ == INT64_MAX;
  const bool empty = exact && hashes_.empty();
  const char preamble_words = !exact ? 3 : empty ? 1 : 2;
  std::string bytes = {preamble_words, kSerialVersion, kCompactFamily, 0, 0};
  bytes += static_cast<char>(kReadOnlyCompactOrdered | (empty ? kEmpty : 0));
  bytes += ToLittleEndian(static_cast<uint16_t>(Murmur128(ToLittleEndian(kSeed), 0)[0]));
  if (!empty) bytes += ToLittleEndian(static_cast<uint32_t>(hashes_.size())) + ToLittleEndian(1.0F);
  if (!exact) bytes += ToLittleEndian(theta_);
  for (const uint64_t hash : hashes_) bytes += ToLittleEndian(hash);
  return bytes;
}

}  // namespace moulin::iceberg
