#pragma once

#include <vector>

#include "columnar/keys.h"
#include "columnar/rows/pruning.h"
#include "table/resolve/resolve.h"

namespace moulin::table {

/// The live rows of a base file whose keys are in `index`: their positions, in order, and their keys' numbers.
/// The file's keys are cached, unless the request has filters, which are pushed into the file instead.
std::vector<columnar::KeyIndex::Match> ProbeBase(columnar::Engine& engine, const BaseFile& base,
                                                 const columnar::KeyIndex& index, const ResolveRequest& request);

/// Adds to `hits` the rows of `batch` whose keys are in `index`. Its last column has their positions.
void ProbeBatch(duckdb::DataChunk& batch, size_t key_columns, const columnar::KeyIndex& index,
                std::vector<columnar::KeyIndex::Match>& hits);

/// Those of `files` in which a key column has one of the single values `points`. Their keys are cached.
Files FilesHolding(columnar::Engine& engine, Files files, const iceberg::Field& column,
                   const columnar::ValueSet& points);

}  // namespace moulin::table
