#include "common/threads/cancellation.h"

#include <utility>

namespace moulin {
namespace {

thread_local const std::atomic<bool>* own_flag = nullptr;

}  // namespace

CancelScope::CancelScope(const std::atomic<bool>* flag) : outer_(std::exchange(own_flag, flag)) {}
CancelScope::~CancelScope() { own_flag = outer_; }

const std::atomic<bool>* CancelScope::Flag() { return own_flag; }
bool CancelScope::Cancelled() { return own_flag != nullptr && *own_flag; }

}  // namespace moulin
