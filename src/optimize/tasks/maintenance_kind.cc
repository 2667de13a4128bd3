#include "optimize/tasks/maintenance_kind.h"

#include "optimize/tasks/acceleration.h"
#include "optimize/tasks/table_kinds.h"

namespace moulin::optimize {

const std::vector<MaintenanceKind>& MaintenanceKinds() {
  static const std::vector<MaintenanceKind> kChores = [] {
    std::vector<MaintenanceKind> kinds = TableKinds();
    kinds.insert(kinds.end(), {IndexKind(), AnalyzeKind()});
    return kinds;
  }();
  return kChores;
}

}  // namespace moulin::optimize
