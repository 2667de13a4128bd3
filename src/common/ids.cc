#include "common/ids.h"

#include <sys/random.h>

#include "common/error.h"

namespace moulin {
namespace {

uint64_t RandomBits() {
  uint64_t bits = 0;
  if (getrandom(&bits, sizeof bits, 0) != sizeof bits) throw UnavailableError("the system gave no random numbers");
  return bits;
}

}  // namespace

std::string NewUuid() {
  const uint64_t high = (RandomBits() & ~0xF000ULL) | 0x4000ULL;
  const uint64_t low = (RandomBits() >> 2) | (1ULL << 63);
  return Formatted("{:08x}-{:04x}-{:04x}-{:04x}-{:012x}", high >> 32, (high >> 16) & 0xFFFF, high & 0xFFFF, low >> 48,
                   low & 0xFFFFFFFFFFFFULL);
}

int64_t NewRandomId() { return static_cast<int64_t>(RandomBits() >> 2) + 1; }

}  // namespace moulin
