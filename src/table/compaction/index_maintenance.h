#pragma once

// Making, building and dropping indexes.

#include <string>

#include "table/lake/metrics.h"
#include "table/model/index.h"

namespace moulin::table {

/// Commits the index, but builds none of its files. It takes the place of an automatic one of its column. Throws
/// InputError if it cannot work, or if its name is taken and not `if_not_exists`.
void CreateIndex(const Lake& lake, ObjectId table, const std::string& name, columnar::IndexKind kind,
                 const std::string& column, bool if_not_exists);
/// False if the table has none of this name.
bool DropIndex(const Lake& lake, ObjectId table, const std::string& name);

struct BuiltIndexes {
  int64_t files = 0;
  int64_t bytes = 0;
};

/// Writes the index files that the live data files lack, or that are known to be damaged.
BuiltIndexes BuildIndexes(const Lake& lake, ObjectId table);

/// How many live data files an index covers.
int64_t IndexedFiles(const Lake& lake, const Table& table, const Index& index);

/// Why TendIndexes has work to do, or nothing.
std::string IndexWorkDue(const Lake& lake, const Table& table, const Usage& usage);
/// Makes and drops automatic indexes as the usage calls for, and builds all that is missing.
BuiltIndexes TendIndexes(const Lake& lake, ObjectId table, const Usage& usage);

}  // namespace moulin::table
