#pragma once

// This header includes DuckDB, so only source files include it.

#include <span>

#include "columnar/pages/page_index.h"
#include "columnar/pages/page_values.h"

namespace moulin::columnar {

/// Reads chosen rows of one column of a row group, and only the pages that have any. For one thread.
class ChunkReader {
 public:
  /// `file` must outlive this. With a `cache`, pages are kept there unpacked, for the next reader that has one.
  ChunkReader(PagedFile& file, const PagedFile::Column& column, duckdb::LogicalType type, Cache* cache)
      : file_(file), column_(column), type_(std::move(type)), cache_(cache) {}

  /// Moves to the start of a row group.
  void Start(size_t group);

  /// The group's distinct values and then NULL, if it is stored by their codes. Otherwise null.
  duckdb::VectorChildBuffer* Dictionary();

  /// Fills the flat vector `out` with the group's rows at `first` plus each of `rows`, which ascend and come after
  /// those of the last call.
  void Read(uint32_t first, std::span<const uint32_t> rows, duckdb::Vector& out);
  /// Where those rows' values are in the Dictionary.
  const duckdb::SelectionVector& LastCodes() const { return codes_; }

 private:
  struct Page;
  struct CachedPage;

  /// The page at `next_`. Its body is read only if `wanted` says so of its header.
  template <typename Wanted>
  Page NextPage(const Wanted& wanted);
  template <typename Wanted>
  Page ReadPage(const Wanted& wanted);
  std::string_view Bytes(Stretch stretch);
  void SeekTo(uint32_t row);
  void JumpTo(uint32_t row);
  /// Hands `take` each run of `rows` that is in one page, once that is loaded, with what makes them rows of the page
  /// and with its place in `rows`.
  template <typename Take>
  void ByPage(uint32_t first, std::span<const uint32_t> rows, const Take& take);

  PagedFile& file_;
  PagedFile::Column column_;
  duckdb::LogicalType type_;
  Cache* cache_;

  const duckdb_parquet::ColumnChunk* chunk_ = nullptr;
  std::optional<std::vector<PagePlace>> places_;
  duckdb::buffer_ptr<duckdb::VectorChildBuffer> dictionary_;
  HeldBytes held_;
  /// Where the next page starts, and up to where it is worth reading with it.
  int64_t next_ = 0;
  std::optional<int64_t> read_until_;
  /// The rows of `page_`.
  uint32_t page_first_ = 0;
  uint32_t page_end_ = 0;
  PageValues page_;
  duckdb::SelectionVector codes_;
};

}  // namespace moulin::columnar
