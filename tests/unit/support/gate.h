#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <type_traits>

namespace moulin::testing {

enum class Side : uint8_t { kStore, kCatalog };

/// One call to the object store or to the catalog's database.
struct Call {
  Side side = Side::kStore;
  std::string_view name;
  /// A URL, a statement or the name of a lock.
  std::string subject;
};

/// All calls of one process pass here, one at a time, so that a test can fail, skip or delay any of them.
class Gate {
 public:
  /// Calls `apply` if the call is to take effect, and throws if it is to fail.
  using Guard = std::function<void(const Call& call, const std::function<void()>& apply)>;

  /// Of the catalog's calls it gets only this thread's, as scan reports are written in the background at any time.
  void Set(Guard guard) {
    const std::scoped_lock lock(mutex_);
    guard_ = std::move(guard);
    thread_ = std::this_thread::get_id();
  }

  template <typename Work>
  auto Pass(const Call& call, const Work& work) {
    if constexpr (std::is_void_v<decltype(work())>) {
      Guarded(call, work);
    } else {
      decltype(work()) result{};
      Guarded(call, [&] { result = work(); });
      return result;
    }
  }

 private:
  void Guarded(const Call& call, const std::function<void()>& apply) {
    if (call.side == Side::kCatalog && std::this_thread::get_id() != thread_) return apply();
    const std::scoped_lock lock(mutex_);
    return guard_ ? guard_(call, apply) : apply();
  }

  std::mutex mutex_;
  Guard guard_;
  std::atomic<std::thread::id> thread_;
};

}  // namespace moulin::testing
