cmake_minimum_required(VERSION 3.29)
project(Moulin VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")

# Designated initializers that leave members at their defaults are the house style.
add_compile_options(-Wall -Wextra -Wshadow -Werror -Wno-missing-field-initializers)
# A precompiled header suits libraries and programs only if both are compiled alike.
add_compile_options(-fPIC)
include_directories(src)

find_package(ArrowFlightSql REQUIRED)
find_package(AWSSDK REQUIRED COMPONENTS s3 sqs sts)
find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(DuckDB REQUIRED)
find_package(GTest REQUIRED)
find_package(httplib REQUIRED)
find_package(Iconv REQUIRED)
find_package(indicators REQUIRED)
find_package(LibArchive REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(Orc REQUIRED MODULE)
find_package(Parquet REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(prometheus-cpp REQUIRED)
find_package(roaring REQUIRED)
find_package(simdjson REQUIRED)
find_package(Snappy REQUIRED)
find_package(spdlog REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(zstd REQUIRED)
pkg_check_modules(grpc REQUIRED IMPORTED_TARGET grpc++ absl_log_globals)
pkg_check_modules(libedit REQUIRED IMPORTED_TARGET libedit)
pkg_check_modules(libpq REQUIRED IMPORTED_TARGET libpq)
pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET rdkafka)

if(MOULIN_SANITIZER)
  include(Sanitize)
endif()

# DuckDB's headers are most of the cost of compiling a file, so every room that uses them shares one precompiled copy.
file(CONFIGURE OUTPUT duckdb_pch.cc CONTENT "")
add_library(moulin_duckdb_pch OBJECT "${PROJECT_BINARY_DIR}/duckdb_pch.cc")
target_link_libraries(moulin_duckdb_pch PRIVATE DuckDB::DuckDB)
target_precompile_headers(moulin_duckdb_pch PRIVATE <duckdb.hpp> <algorithm> <chrono> <condition_variable> <filesystem>
                          <format> <functional> <map> <optional> <ranges> <set> <span> <thread> <variant>)
target_compile_options(moulin_duckdb_pch PRIVATE "SHELL:-Xclang -fno-pch-timestamp")

function(moulin_use_duckdb target)
  target_link_libraries(${target} PRIVATE DuckDB::DuckDB)
  target_precompile_headers(${target} REUSE_FROM moulin_duckdb_pch)
endfunction()

# DuckDB's Parquet headers need its own fork of Thrift, but the compiler searches the environment, which has Arrow's,
# before any other system folder. So the sources that include them find the fork in an ordinary folder.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/duckdb_thrift")
file(CREATE_LINK "${DUCKDB_HEADERS}/third_party/thrift/thrift" "${PROJECT_BINARY_DIR}/duckdb_thrift/thrift" SYMBOLIC)
file(GLOB thrift_users CONFIGURE_DEPENDS src/columnar/column_writers.cc "src/columnar/parquet_*.cc"
     "src/pipe/format/parquet_*.cc")
set_source_files_properties(${thrift_users} PROPERTIES
  COMPILE_OPTIONS "-I${PROJECT_BINARY_DIR}/duckdb_thrift;--system-header-prefix=thrift/")

# One library for each folder of src/, from every source in it. USES names the rooms and libraries that it builds on.
function(moulin_room name)
  cmake_parse_arguments(room "DUCKDB" "" "USES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "src/${name}/*.cc")
  list(FILTER sources EXCLUDE REGEX "/(merge/functions|modules)/")
  add_library(moulin_${name} STATIC ${sources})
  target_link_libraries(moulin_${name} PUBLIC ${room_USES})
  if(room_DUCKDB)
    moulin_use_duckdb(moulin_${name})
  endif()
endfunction()

# A program pays at each start for every library that it links. Code on large libraries that few statements need is
# therefore a module beside the program, which common/module.h loads on first use. A module links all that it calls.
add_custom_target(modules)
function(moulin_module name)
  cmake_parse_arguments(module "DUCKDB" "" "SOURCES;USES" ${ARGN})
  add_library(moulin_${name} MODULE ${module_SOURCES})
  target_link_libraries(moulin_${name} PRIVATE ${module_USES})
  # A sanitizer's runtime is in the program.
  if(NOT MOULIN_SANITIZER)
    target_link_options(moulin_${name} PRIVATE LINKER:--no-undefined)
  endif()
  if(module_DUCKDB)
    moulin_use_duckdb(moulin_${name})
  endif()
  add_dependencies(modules moulin_${name})
  set_property(GLOBAL APPEND PROPERTY MOULIN_MODULES moulin_${name})
endfunction()

moulin_module(orc DUCKDB SOURCES src/pipe/format/modules/orc_file.cc src/pipe/format/modules/orc_vectors.cc
              src/pipe/format/typed_vectors.cc USES moulin_common Orc::Orc)
moulin_module(parquet SOURCES src/pipe/format/modules/parquet_rewrite.cc USES moulin_common Parquet::parquet_shared)
file(GLOB postgres_sources CONFIGURE_DEPENDS "src/catalog/modules/*.cc")
moulin_module(postgres SOURCES ${postgres_sources} src/catalog/schema.cc USES moulin_common PkgConfig::libpq)
file(GLOB flight_sources CONFIGURE_DEPENDS "src/server/flight/modules/*.cc")
moulin_module(flight SOURCES ${flight_sources} USES moulin_common ArrowFlightSql::arrow_flight_sql_shared PkgConfig::grpc)
target_link_options(moulin_flight PRIVATE LINKER:--as-needed)
moulin_module(prometheus SOURCES src/server/dashboard/modules/exposition.cc USES moulin_common prometheus-cpp::core)

moulin_room(common USES Threads::Threads ${CMAKE_DL_LIBS})
moulin_room(storage USES moulin_common nlohmann_json::nlohmann_json aws-cpp-sdk-s3 aws-cpp-sdk-sts CURL::libcurl
            OpenSSL::Crypto $<LINK_ONLY:aws-cpp-sdk-core>)
moulin_room(iceberg USES moulin_common ZLIB::ZLIB zstd::libzstd_shared Snappy::snappy)
target_link_libraries(moulin_iceberg PRIVATE simdjson::simdjson)
# Small enough to optimize under sanitizers too, which makes its fuzzers several times faster.
target_compile_options(moulin_iceberg PRIVATE $<$<STREQUAL:${MOULIN_SANITIZER},address>:-O1>)
moulin_room(catalog USES moulin_common nlohmann_json::nlohmann_json SQLite3::SQLite3)
moulin_room(columnar DUCKDB USES moulin_storage moulin_iceberg roaring::roaring zstd::libzstd_shared)
moulin_room(table DUCKDB USES moulin_catalog moulin_columnar)
# Merge functions register themselves, so nothing refers to them, and a static library would leave them out.
file(GLOB merge_functions CONFIGURE_DEPENDS "src/table/merge/functions/*.cc")
add_library(moulin_merge_functions OBJECT ${merge_functions})
target_link_libraries(moulin_table INTERFACE $<TARGET_OBJECTS:moulin_merge_functions>)
add_dependencies(moulin_table moulin_merge_functions)
moulin_room(stream DUCKDB USES moulin_table)
moulin_room(pipe DUCKDB USES moulin_stream simdjson::simdjson LibArchive::LibArchive Iconv::Iconv aws-cpp-sdk-sqs
            PkgConfig::rdkafka)
moulin_room(optimize USES moulin_pipe)
moulin_room(sql DUCKDB USES moulin_optimize)
moulin_room(server DUCKDB USES moulin_sql httplib::httplib OpenSSL::SSL spdlog::spdlog)
set(page "${PROJECT_SOURCE_DIR}/src/server/dashboard/page")
file(GLOB page_files CONFIGURE_DEPENDS "${page}/*")
add_custom_command(OUTPUT page_files.cc DEPENDS ${page_files} cmake/Embed.cmake VERBATIM
  COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${page}" -DOUTPUT=page_files.cc -P "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake")
add_library(moulin_page STATIC "${PROJECT_BINARY_DIR}/page_files.cc")
target_link_libraries(moulin_server PRIVATE moulin_page)

file(GLOB cli_sources CONFIGURE_DEPENDS "src/cli/*.cc")
add_executable(moulin ${cli_sources})
target_link_libraries(moulin PRIVATE moulin_server CLI11::CLI11 indicators::indicators PkgConfig::libedit)
set_source_files_properties(src/cli/main.cc src/server/flight/modules/sql_info.cc
                            PROPERTIES COMPILE_DEFINITIONS MOULIN_VERSION="${PROJECT_VERSION}")
moulin_use_duckdb(moulin)
add_dependencies(moulin modules)

include(Install)

# One test program for each folder of tests/unit/, linked with the room of that name. `tests` builds them all.
enable_testing()
add_custom_target(tests)
file(GLOB test_folders CONFIGURE_DEPENDS LIST_DIRECTORIES true "tests/unit/*")
foreach(folder IN LISTS test_folders)
  cmake_path(GET folder FILENAME room)
  if(NOT TARGET moulin_${room})
    continue()
  endif()
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cc")
  add_executable(${room}_test EXCLUDE_FROM_ALL ${sources})
  target_include_directories(${room}_test PRIVATE tests/unit)
  target_link_libraries(${room}_test PRIVATE moulin_${room} GTest::gmock GTest::gtest_main)
  get_target_property(pch moulin_${room} PRECOMPILE_HEADERS_REUSE_FROM)
  if(pch)
    moulin_use_duckdb(${room}_test)
  endif()
  add_test(NAME ${room} COMMAND ${room}_test WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  add_dependencies(${room}_test modules)
  add_dependencies(tests ${room}_test)
endforeach()

# The parsers' entry functions, under seeded mutations in the test suite, and under libFuzzer in the address build.
file(GLOB fuzz_targets CONFIGURE_DEPENDS "tests/fuzz/*_target*.cc")
add_library(moulin_fuzz STATIC EXCLUDE_FROM_ALL ${fuzz_targets})
target_include_directories(moulin_fuzz PRIVATE tests/unit)
target_link_libraries(moulin_fuzz PUBLIC moulin_sql)
moulin_use_duckdb(moulin_fuzz)
add_executable(parsers_test EXCLUDE_FROM_ALL tests/fuzz/parsers_test.cc)
target_link_libraries(parsers_test PRIVATE moulin_fuzz GTest::gtest_main)
add_test(NAME parsers COMMAND parsers_test)
add_dependencies(tests parsers_test)
add_executable(fuzzer EXCLUDE_FROM_ALL tests/fuzz/fuzzer.cc)
target_link_libraries(fuzzer PRIVATE moulin_fuzz)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)

add_executable(planted EXCLUDE_FROM_ALL tests/sanitizers/planted.cc)
