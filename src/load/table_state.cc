#include "load/table_state.h"

#include "common/format.h"
#include "iceberg/murmur128.h"

namespace moulin::load {

std::string StateKind(ObjectId table, std::string_view subject) {
  return Formatted("{:016x}/{}", table.value, subject);
}

std::string Fingerprint(std::string_view text) { return Formatted("{:016x}", iceberg::Murmur128(text, 0)[0]); }

}  // namespace moulin::load
