#pragma once

// ERASE. One commit rewrites the history of a table and of all dynamic tables that are made from it, and all that
// follows needs none of the values. So after a kill the same statement finishes the work.

#include "dynamic/model/dynamic_table.h"
#include "dynamic/run/query_session.h"
#include "erase/outcome.h"
#include "erase/stored_texts.h"
#include "load/copy.h"

namespace moulin::erase {

struct ErasureRequest {
  ObjectId table;
  /// For that table, or for one that had its name. Throws InputError if the condition does not suit it.
  std::function<table::RowTest(const table::Table&)> test_for;
  /// The constants of the condition, as text.
  std::vector<std::string> literals;
  dynamic::OpenSession open_session;
  load::LoadHooks hooks;
  /// As StoredTexts has it.
  std::function<std::string(std::string_view sql)> without_constants;
};

/// For one thread.
class Erasure {
 public:
  Erasure(const table::Lake& lake, ErasureRequest request);

  /// Finds what would go, and changes nothing.
  void Count();
  /// Takes the rows out of all versions. Writers of the tables wait meanwhile.
  void Commit();
  /// Refreshes the dynamic tables, and has the old bytes deleted. The caller holds no snapshot. Throws
  /// UnavailableError if a transaction that may read them does not end.
  void Finish();

  std::vector<Outcome> Outcomes() const;

 private:
  class Attempt;

  void EraseTexts();

  const table::Lake& lake_;
  ErasureRequest request_;
  Traces traces_;
  /// Those of the tables, and of the streams on them.
  Traces names_;
  std::vector<ObjectId> tables_;
  std::vector<std::string> folders_;
  /// Each with whether it has lost rows of its present version.
  std::vector<std::pair<dynamic::DynamicTable, bool>> derived_;
  std::vector<Outcome> reached_;
  std::vector<Outcome> beyond_;
  int64_t rejected_rows_ = 0;
  std::optional<int64_t> statements_;
};

}  // namespace moulin::erase
