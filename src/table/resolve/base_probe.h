#pragma once

#include <optional>
#include <span>
#include <vector>

#include "columnar/keys.h"
#include "columnar/rows/pruning.h"
#include "table/resolve/resolve.h"

namespace moulin::columnar {
class ValueFilter;
}

namespace moulin::table {

/// The keys of some change rows, which are looked for in base files.
class ChangedKeys {
 public:
  /// `bounded` is whether to keep what rules files and pages out.
  ChangedKeys(const ResolveRequest& request, bool bounded);

  /// `batch` begins with the key's columns.
  void Append(duckdb::DataChunk& batch);
  /// Called once, after the last Append.
  const columnar::KeyIndex& Index();

  /// For each file, its live rows that have these keys: their positions, in order, and their keys' numbers.
  /// A few keys are looked for in the pages whose bounds allow them. Otherwise a file's keys are read and cached,
  /// unless the request has filters, which are pushed into the file instead.
  std::vector<std::vector<columnar::KeyIndex::Match>> FindIn(columnar::Engine& engine,
                                                             std::span<const BaseFile> base) const;

 private:
  bool MayBeIn(const iceberg::DataFile& file) const;
  /// The rows of a file that are worth reading. Null if that is too many to be picked out.
  PositionsPtr FewRowsOf(columnar::Engine& engine, const iceberg::DataFile& file) const;

  /// Null unless its values are few.
  std::shared_ptr<const columnar::ValueFilter> FilterOnFirstColumn(const columnar::Engine& engine) const;

  const ResolveRequest& request_;
  columnar::Keys keys_;
  std::optional<columnar::KeyIndex> index_;
  /// By key column.
  std::vector<columnar::ValueSet::Range> extents_;
  /// The values of the first key column, while they are few.
  bool has_few_ = true;
  std::shared_ptr<std::vector<iceberg::Literal>> points_ = std::make_shared<std::vector<iceberg::Literal>>();
};

/// The rows of a file whose `key` is in `index`, in order. The file's keys are cached.
std::vector<columnar::KeyIndex::Match> ProbeKeys(columnar::Engine& engine, const iceberg::DataFile& file,
                                                 const columnar::KeyIndex& index, const columnar::Fields& key);

bool KeysAreCached(columnar::Engine& engine, const iceberg::DataFile& file, const columnar::Fields& key);

/// Adds to `hits` the rows of `batch` whose keys are in `index`. Its last column has their positions.
void ProbeBatch(duckdb::DataChunk& batch, size_t key_columns, const columnar::KeyIndex& index,
                std::vector<columnar::KeyIndex::Match>& hits);

/// Those of `files` in which a key column has one of the single values `points`. Their keys are cached.
Files FilesHolding(columnar::Engine& engine, Files files, const iceberg::Field& column,
                   const columnar::ValueSet& points);

}  // namespace moulin::table
