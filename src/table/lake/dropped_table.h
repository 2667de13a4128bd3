#pragma once

#include "common/error.h"

namespace moulin::table {

/// A table that was asked for by its id is gone. A statement fails of this, but upkeep just has nothing left to do.
class DroppedTableError : public InputError {
 public:
  using InputError::InputError;
};

}  // namespace moulin::table
