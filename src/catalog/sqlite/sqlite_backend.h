#pragma once

#include <memory>
#include <string>

#include "catalog/backend.h"
#include "common/clock.h"

namespace moulin::catalog {

/// A catalog in `folder`/catalog.db, with its locks and leases as file locks under `folder`/locks, which the operating
/// system frees when their process ends. A holder that shows no life for `lock_lease` loses its lock.
std::unique_ptr<Backend> OpenSqlite(const std::string& folder, Millis lock_lease = kLeaseTime);

}  // namespace moulin::catalog
