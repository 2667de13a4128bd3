#include "optimize/tasks/routine.h"

#include "optimize/tasks/acceleration.h"
#include "optimize/tasks/table_routines.h"

namespace moulin::optimize {

const std::vector<Routine>& Routines() {
  static const std::vector<Routine> kRoutines = [] {
    std::vector<Routine> routines = TableRoutines();
    routines.insert(routines.end(), {IndexRoutine(), AnalyzeRoutine()});
    return routines;
  }();
  return kRoutines;
}

}  // namespace moulin::optimize
