# The kinds of target that Moulin is made of.

# moulin_sources(target GLOBS) compiles the sources of each folder as one unit. Most of a file's cost is in the headers
# and the templates that it shares with its neighbours. So names that are local to a file must differ within a folder.
function(moulin_sources target)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  target_sources(${target} PRIVATE ${sources})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${PROJECT_SOURCE_DIR}")
    string(MAKE_C_IDENTIFIER "${folder}" group)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${group}")
  endforeach()
endfunction()

# DuckDB has its own fork of Thrift, but the compiler searches the environment, which has the original, before any other
# system folder. So the fork is linked into an ordinary folder.
set(forks "${PROJECT_BINARY_DIR}/duckdb_forks")
file(MAKE_DIRECTORY "${forks}")
file(CREATE_LINK "${DUCKDB_HOME}/third_party/thrift/thrift" "${forks}/thrift" SYMBOLIC)
add_library(moulin_duckdb INTERFACE)
target_link_libraries(moulin_duckdb INTERFACE DuckDB::DuckDB)
target_include_directories(moulin_duckdb INTERFACE "${forks}")
target_compile_options(moulin_duckdb INTERFACE --system-header-prefix=thrift/)

# Every target that uses DuckDB shares one precompiled copy of its headers.
file(CONFIGURE OUTPUT duckdb_pch.cc CONTENT "")
add_library(moulin_duckdb_pch OBJECT "${PROJECT_BINARY_DIR}/duckdb_pch.cc")
target_link_libraries(moulin_duckdb_pch PRIVATE moulin_duckdb)
target_precompile_headers(moulin_duckdb_pch PRIVATE <duckdb.hpp> <algorithm> <chrono> <condition_variable> <filesystem>
                          <format> <functional> <map> <optional> <ranges> <set> <span> <thread> <variant>)
target_compile_options(moulin_duckdb_pch PRIVATE "SHELL:-Xclang -fno-pch-timestamp")

function(moulin_use_duckdb target)
  target_link_libraries(${target} PRIVATE moulin_duckdb)
  target_precompile_headers(${target} REUSE_FROM moulin_duckdb_pch)
endfunction()

# One library for each room, from every source below its folder. USES names the rooms and libraries that it builds on.
function(moulin_room name)
  cmake_parse_arguments(room "DUCKDB" "" "USES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "src/${name}/*.cc")
  list(FILTER sources EXCLUDE REGEX "/src/${name}/.*modules/")
  add_library(moulin_${name} STATIC)
  moulin_sources(moulin_${name} ${sources})
  target_link_libraries(moulin_${name} PUBLIC ${room_USES})
  if(room_DUCKDB)
    moulin_use_duckdb(moulin_${name})
  endif()
  set_property(GLOBAL APPEND PROPERTY MOULIN_ROOMS moulin_${name})
endfunction()

# Links a program with a room and all that it uses. Merge functions, sources and sinks register themselves, so nothing
# refers to them, and the linker has to be told to keep them.
function(moulin_link_whole program room)
  get_property(rooms GLOBAL PROPERTY MOULIN_ROOMS)
  list(JOIN rooms "," rooms)
  target_link_libraries(${program} PRIVATE moulin_${room})
  set_property(TARGET ${program} PROPERTY LINK_LIBRARY_OVERRIDE "WHOLE_ARCHIVE,${rooms}")
  target_link_options(${program} PRIVATE LINKER:--export-dynamic-symbol=moulin_cancel_token)
  add_dependencies(${program} modules)
endfunction()

# A program pays at each start for every library that it links. Code on large libraries that few statements need is
# therefore a module beside the program, which common/os/module.h loads on first use. A module links all that it calls.
add_custom_target(modules)
function(moulin_module name)
  cmake_parse_arguments(module "DUCKDB" "" "SOURCES;USES" ${ARGN})
  add_library(moulin_${name} MODULE)
  moulin_sources(moulin_${name} ${module_SOURCES})
  target_link_libraries(moulin_${name} PRIVATE moulin_common ${module_USES})
  target_link_options(moulin_${name} PRIVATE LINKER:--as-needed)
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
