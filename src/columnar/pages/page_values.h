#pragma once

// This header includes DuckDB, so only source files include it.

#include <duckdb.hpp>
#include <string_view>
#include <vector>

#include "columnar/pages/paged_file.h"

namespace moulin::columnar {

/// The values of one page, as vectors hold them. Decoding throws a std::exception if the bytes do not add up.
struct PageValues {
  /// The page, uncompressed. Strings point into it.
  duckdb::buffer_ptr<duckdb::VectorBuffer> bytes;
  /// Unaligned, and only those that are not NULL. Unused under a dictionary.
  const char* values = nullptr;
  /// For each row, its place among the values or in the dictionary. Empty if that is the row's own number.
  std::vector<uint32_t> codes;
  /// The code of NULL, if the page has one.
  std::optional<uint32_t> null_code;

  /// Takes a page's bytes, and returns them uncompressed.
  std::string_view Unpack(std::string_view stored, size_t size, bool is_zstd);
  /// Takes those of a page that others read too, and so never writes over them. Returns the first `size`.
  std::string_view Share(duckdb::buffer_ptr<duckdb::VectorBuffer> unpacked, size_t size);
  /// What `bytes` has room for, unless it is shared.
  size_t Room() const { return room_; }
  /// Decodes `count` values in Parquet's plain encoding.
  void DecodePlain(std::string_view plain, size_t count, const duckdb_parquet::SchemaElement& element,
                   const duckdb::LogicalType& type);
  /// Decodes a data page of `rows`, which is plain unless there is a `dictionary_size`.
  void Decode(std::string_view page, size_t rows, const duckdb_parquet::SchemaElement& element,
              const duckdb::LogicalType& type, std::optional<uint32_t> dictionary_size);

 private:
  template <typename T, typename Convert>
  void Converted(size_t count, const Convert& convert);

  size_t room_ = 0;
  std::vector<duckdb::hugeint_t> converted_;
  std::vector<uint8_t> levels_;
};

}  // namespace moulin::columnar
