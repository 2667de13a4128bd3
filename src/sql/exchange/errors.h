#pragma once

#include "common/error.h"

namespace duckdb {
class ErrorData;
}

namespace moulin::sql {

/// What the request names is not there. Name something that is.
class NotFoundError : public InputError {
  using InputError::InputError;
};

/// What the request would create is there already. Choose another name.
class ExistsError : public InputError {
  using InputError::InputError;
};

/// That of one of DuckDB's errors. Empty if no code says more than that the statement was wrong.
SqlState StateOf(const duckdb::ErrorData& error);

}  // namespace moulin::sql
