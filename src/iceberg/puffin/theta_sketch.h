#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace moulin::iceberg {

/// Counts distinct values as Apache DataSketches' Theta sketch does with its default seed and size: exactly up to
/// 4,096, and beyond that with a standard error of 1.6%. It keeps the smallest hashes, as that library's union does, so
/// the order of the values makes no difference.
class ThetaSketch {
 public:
  /// `value` is in ToBytes form. Like the library, this ignores an empty one.
  void Add(std::string_view value);
  void Merge(const ThetaSketch& other);

  int64_t Estimate();
  /// The ordered compact form, serial version 3.
  std::string Encode();

 private:
  void AddHash(uint64_t hash);
  void Compact();

  /// Every hash below this that was added is in `hashes_`.
  uint64_t theta_ = INT64_MAX;
  std::vector<uint64_t> hashes_;
  /// Recent hashes by their low bits, which keeps most repeats out of `hashes_`.
  std::vector<uint64_t> recent_;
};

}  // namespace moulin::iceberg
