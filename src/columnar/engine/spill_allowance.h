#pragma once

#include <cstdint>

namespace moulin::columnar {

/// While one lives, batches that its thread keeps stay in memory until the spill space is `bytes` past its limit.
/// For rows that are about to be used, which would otherwise go to disk and back whenever older ones fill the space.
class SpillAllowance {
 public:
  explicit SpillAllowance(int64_t bytes);
  SpillAllowance(const SpillAllowance&) = delete;
  ~SpillAllowance();

 private:
  int64_t before_;
};

}  // namespace moulin::columnar
