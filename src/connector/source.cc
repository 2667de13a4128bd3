#include "connector/source.h"

#include <condition_variable>
#include <mutex>

#include "common/threads/cancellation.h"

namespace moulin::connector {

void RetryTimer::Tried(Deadline start) {
  const Deadline now = std::chrono::steady_clock::now();
  next_ = now + std::clamp<Deadline::duration>(100 * (now - start), std::chrono::seconds(5), std::chrono::hours(1));
}

std::optional<std::string> TryBatch(const table::Lake& lake, const std::function<void(table::Transaction&)>& stage) {
  bool staged = false;
  try {
    table::RunTransaction(lake, [&](table::Transaction& transaction) {
      staged = false;
      stage(transaction);
      staged = true;
    });
  } catch (const load::BatchError& error) {
    return error.what();
  } catch (const InputError& error) {
    if (!staged) throw;
    return error.what();
  }
  return std::nullopt;
}

}  // namespace moulin::connector
