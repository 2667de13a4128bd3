#include "optimize/tasks/maintenance_kind.h"

#include "optimize/tasks/acceleration.h"
#include "optimize/tasks/table_kinds.h"

namespace moulin::optimize {

const std::vector<Chore>& Chores() {
  static const std::vector<Chore> kChores = [] {
    std::vector<Chore> chores = TableChores();
    chores.insert(chores.end(), {IndexChore(), AnalyzeChore()});
    return chores;
  }();
  return kChores;
}

}  // namespace moulin::optimize
