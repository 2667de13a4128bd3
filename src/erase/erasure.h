#pragma once

// ERASE. One commit rewrites the history of a table and of all dynamic tables that are made from it, and all that
// follows needs none of the values. So after a kill the same statement finishes the work.

#include "dynamic/run/query_session.h"
#include "erase/outcome.h"
#include "erase/scope.h"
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
  /// Whether whoever erases also owns the table's database.
  bool owns_database = true;
  /// As StoredTexts has them.
  std::optional<ObjectId> user;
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
  void RefreshDerived();

  const table::Lake& lake_;
  ErasureRequest request_;
  StoredTexts texts_;
  /// As it was committed.
  std::optional<Scope> scope_;
  std::vector<std::string> folders_;
  std::vector<Outcome> reached_;
  std::vector<Outcome> beyond_;
  std::optional<int64_t> statements_;
};

}  // namespace moulin::erase
