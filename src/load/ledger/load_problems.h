#pragma once

// The input of a table that was not loaded, for as long as nobody has dealt with it.

#include <map>
#include <string>

#include "catalog/writer.h"
#include "table/model/problem.h"

namespace moulin::load {

struct LoadProblem {
  /// kFileFailed, kFileSkipped, kRowsRejected or kRowsErased.
  table::ProblemKind kind = table::ProblemKind::kFileFailed;
  /// The URL of a file or of a topic's partition, as valid UTF-8.
  std::string place;
  /// Of several rows, the first one's.
  std::string error;
  /// Zero for messages that were gone before they could be read.
  int64_t rows = 0;
  /// For a file that failed: the Conditions under which it did.
  std::string conditions;
  Millis since = 0;
};

/// A place has at most one problem as a whole, and one for its rejected rows.
std::string FileProblemName(const std::string& url);
std::string RowsProblemName(const std::string& url);

/// By name.
std::map<std::string, LoadProblem> LoadProblems(catalog::Reader& reader, ObjectId table);
void PutLoadProblem(catalog::Writer& writer, ObjectId table, const std::string& name, const LoadProblem& problem);
void DeleteLoadProblem(catalog::Writer& writer, ObjectId table, const std::string& name);

/// An erasure has taken rows from a mirrored table that its source still had.
void NoteErasedRows(catalog::Writer& writer, ObjectId table, int64_t rows, Millis now);

}  // namespace moulin::load
