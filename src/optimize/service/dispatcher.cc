#include "optimize/service/dispatcher.h"

#include "common/error.h"
#include "common/text/text.h"
#include "optimize/tasks/merge.h"
#include "storage/local/folder.h"

namespace moulin::optimize {

std::optional<Order> Dispatcher::Poll(const Message& message) {
  constexpr size_t kLongestName = 256;
  // A thread's name has no colon, and its group is empty.
  if (message.optimizer.find(':') == std::string::npos || message.group.empty() ||
      message.optimizer.size() + message.group.size() > kLongestName) {
    throw InputError("an optimizer gives its name, as HOST:ID, and its virtual cluster, in at most {} bytes",
                     kLongestName);
  }
  const std::optional<Task> task = queue_.Take(message.optimizer, Upper(message.group));
  if (!task) return std::nullopt;
  Loan loan{*task};
  const Outcome loading = OutcomeOf([&] {
    loan.snapshot = lake_.Catalog().Snapshot();
    loan.planned = lake_.Load(*loan.snapshot, task->table);
    return Outcome();
  });
  if (!loan.planned) {
    queue_.Finish(message.optimizer, loading);
    return std::nullopt;
  }
  Order order{task->id, task->kind, lake_.Catalog().GetWarehouse().url, loan.planned->record,
              queue_.Options().timeout / 5};
  const std::scoped_lock lock(mutex_);
  loans_.insert_or_assign(message.optimizer, std::move(loan));
  return order;
}

bool Dispatcher::Heartbeat(const Message& message) { return queue_.Touch(message.optimizer, message.task); }

bool Dispatcher::HandIn(const Message& message) {
  std::unique_lock lock(mutex_);
  const auto found = loans_.find(message.optimizer);
  if (found == loans_.end() || found->second.task.id != message.task ||
      !queue_.Touch(message.optimizer, message.task, true)) {
    return false;
  }
  const Loan loan = std::move(loans_.extract(found).mapped());
  lock.unlock();
  queue_.Finish(message.optimizer, message.error.empty() ? OutcomeOf([&] { return Commit(loan, message.written); })
                                                         : Outcome{.status = kFailed, .error = message.error});
  return true;
}

Outcome Dispatcher::Commit(const Loan& loan, const table::Folded& written) const {
  const std::vector<iceberg::DataFile> added = AddedFiles(written);
  for (const iceberg::DataFile& file : added) {
    const bool in_place = storage::IsInFolder(file.path, table::FolderOf(loan.planned->record) + "/");
    const auto found = in_place ? lake_.Files().Stat(file.path) : std::nullopt;
    if (found && found->size == file.size) continue;
    throw InputError("the optimizer's file {} is not in the table's folder; give it the same warehouse as the server",
                     file.path);
  }
  table::NewFiles files(lake_);
  for (const iceberg::DataFile& file : added) files.Add(file.path);
  return CommitMerge(lake_, files, *loan.planned, loan.task.kind, written);
}

void Dispatcher::Tidy() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(loans_, [&](const auto& entry) { return !queue_.Holds(entry.first, entry.second.task.id); });
}

}  // namespace moulin::optimize
