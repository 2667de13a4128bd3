#include "common/threads/scan_meter.h"

#include <utility>

namespace moulin {
namespace {

thread_local ScanMeter* current = nullptr;

}  // namespace

ScanMeter::Scope::Scope(ScanMeter* meter) : outer_(std::exchange(current, meter)) {}

ScanMeter::Scope::~Scope() { current = outer_; }

ScanMeter* ScanMeter::Current() { return current; }

void ScanMeter::CountBytes(int64_t count) {
  if (current != nullptr) current->bytes += count;
}

}  // namespace moulin
