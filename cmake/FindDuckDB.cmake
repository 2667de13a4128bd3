# Defines DuckDB::DuckDB from DUCKDB_HOME, where ./dev puts the library and the headers of one release.
find_library(DUCKDB_LIBRARY duckdb PATHS "${DUCKDB_HOME}/lib" NO_DEFAULT_PATH)
find_path(DUCKDB_INCLUDE_DIR duckdb.hpp PATHS "${DUCKDB_HOME}/src/include" NO_DEFAULT_PATH)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(DuckDB
  REQUIRED_VARS DUCKDB_LIBRARY DUCKDB_INCLUDE_DIR
  REASON_FAILURE_MESSAGE "Run ./dev setup to install the library and its headers.")

add_library(DuckDB::DuckDB SHARED IMPORTED)
set_target_properties(DuckDB::DuckDB PROPERTIES IMPORTED_LOCATION "${DUCKDB_LIBRARY}")
target_include_directories(DuckDB::DuckDB SYSTEM INTERFACE
  "${DUCKDB_INCLUDE_DIR}"
  "${DUCKDB_HOME}/extension/parquet/include"
  "${DUCKDB_HOME}/third_party/fast_float"
  "${DUCKDB_HOME}/third_party/fastpforlib"
  "${DUCKDB_HOME}/third_party/fmt/include"
  "${DUCKDB_HOME}/third_party/parquet"
  "${DUCKDB_HOME}/third_party/re2"
  "${DUCKDB_HOME}/third_party/thrift"
  "${DUCKDB_HOME}/third_party/utf8proc/include")
# The library is built without assertions, and its inline functions have to match.
target_compile_definitions(DuckDB::DuckDB INTERFACE NDEBUG)
