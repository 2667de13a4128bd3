#pragma once

#include "connector/pipe.h"
#include "sql/rights/grants.h"

namespace moulin::sql {

// These throw ForbiddenError. The grants on what a query in them reads or writes are checked as it is bound.

void NeedToCopy(const Grants& grants, table::Transaction& transaction, const load::Copy& copy);
/// `grants` are its owner's.
void NeedToRun(const Grants& grants, table::Transaction& transaction, const connector::Pipe& pipe);

/// Whether a pipe's errors are shown, which quote the rows that it moves.
bool SeesErrorsOf(const Grants& grants, table::Transaction& transaction, const connector::Pipe& pipe);

/// Stands for an error that is not shown.
inline constexpr const char* kHiddenError = "the reason may quote rows, so it is shown only to the owner";

/// Runs `work`. Unless the session `may_see` its errors, it is told only that `what` failed.
void Veiled(bool may_see, std::string_view what, const std::function<void()>& work);

}  // namespace moulin::sql
