#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "format/rows/rows.h"
#include "format/rows/settings.h"

namespace moulin::format {

/// A file, and how the user said to read it.
struct Input {
  columnar::Engine& engine;
  storage::ObjectReader& object;
  FormatSettings settings;
  const columnar::Fields& declared;
  const ReadOptions& options;
  /// What `settings` was read from, for options that only some formats know.
  Properties given;
  /// If the input is messages. `object` then has their size, and no bytes.
  std::optional<std::span<const Message>> messages;
};

/// One of the formats after USING. Its functions throw InputError for a fault of the file, without the file's name.
/// To add one, define it in a source file of its own and list it in file_reader.cc.
struct Format {
  std::string name;
  /// Besides those that every format has.
  std::vector<std::string> options;
  FileRows (*read)(const Input& input, const LoadTarget& target);
  /// Called only if no columns are declared.
  LoadTarget (*describe)(const Input& input);
  /// Throws InputError for a value that cannot work in an option which Settings does not hold. May be null.
  void (*check)(const Properties& options) = nullptr;
};

/// Throws InputError if there is none.
const Format& FormatNamed(std::string_view name);
/// `object` as `format` says to read it. It refers to all its arguments.
Input InputOf(columnar::Engine& engine, storage::ObjectReader& object, const FileFormat& format,
              const ReadOptions& options);
/// The declared columns, or else those that `describe` finds, with their `metadata`.
LoadTarget Described(const Input& input, LoadTarget (*describe)(const Input& input));

Format CanalFormat();
Format CsvFormat();
Format DebeziumFormat();
Format JsonFormat();
Format MaxwellFormat();
Format OrcFormat();
Format ParquetFormat();

}  // namespace moulin::format
