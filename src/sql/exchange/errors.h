#pragma once

#include "common/error.h"

namespace moulin::sql {

/// What the request names is not there. Name something that is.
class NotFoundError : public InputError {
  using InputError::InputError;
};

/// What the request would create is there already. Choose another name.
class ExistsError : public InputError {
  using InputError::InputError;
};

}  // namespace moulin::sql
