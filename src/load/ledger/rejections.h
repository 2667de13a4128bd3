#pragma once

// Rejected rows: each is in load_errors, and beside that is kept how to read it again, and its place among the table's
// writes.

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "load/copy.h"

namespace moulin::load {

struct RejectedRow {
  /// Its IdOf in load_errors.
  std::string error;
  /// The name of the LoadProblem that counts it.
  std::string problem;
  size_t spelling = 0;
  format::RawForm form = format::RawForm::kUnfit;
  int32_t part = -1;
  bool is_first_half = false;
  /// The transaction that it would have been in, and then those of retries that left it, each with how many of its rows
  /// came before this one at the source.
  std::vector<std::pair<TxnId, int64_t>> places;
};

/// The rows that one commit rejected.
struct RejectedBatch {
  std::string name;
  Millis time = 0;
  std::string source;  ///< By EncodeOrigin.
  std::vector<std::string> columns;
  std::string query;
  std::vector<format::Spelling> spellings;
  std::vector<RejectedRow> rows;
};

std::string IdOf(const catalog::LoadErrorRecord& error);

/// An entry of load_errors: when it was recorded, and its IdOf.
using LoadErrorId = std::pair<Millis, std::string>;
using LoadErrorIds = std::set<LoadErrorId>;

/// `amend` gets the ledger's entry of each file that had some of them, and how many.
void DeleteLoadErrors(catalog::Writer& writer, ObjectId table, const LoadErrorIds& going,
                      const std::function<void(catalog::LoadRecord&, int64_t deleted)>& amend);

/// Gathers the rows that a transaction rejects.
class Rejections {
 public:
  /// `place` is the URL of its file or partition, and `rows` are the bad ones that `error` holds. `summary` tells of
  /// the place's first.
  void Add(const std::string& place, catalog::LoadErrorRecord error, std::span<const format::BadRow> rows,
           const format::Spelling& spelling, const std::string& summary);
  void Add(Rejections later);
  /// About how much memory they hold.
  size_t Bytes() const { return bytes_; }
  const std::vector<catalog::LoadErrorRecord>& Errors() const { return errors_; }

  /// If a user has asked for them to be passed, they are no problem. The COPY's address is stored too.
  void RecordOnCommit(table::Transaction& transaction, const Copy& copy, bool are_problems = true) &&;

 private:
  struct Count {
    std::string place;
    std::string summary;
    int64_t rows = 0;
  };

  std::vector<catalog::LoadErrorRecord> errors_;
  RejectedBatch batch_;
  /// By the name of their problem.
  std::map<std::string, Count> counts_;
  size_t bytes_ = 0;
};

/// Oldest first.
std::vector<RejectedBatch> RejectedBatches(catalog::Reader& reader, ObjectId table);
/// One with no rows left is deleted.
void PutRejectedBatch(catalog::Writer& writer, ObjectId table, const RejectedBatch& batch);
/// Those from before then can no longer be loaded.
void ForgetRejections(catalog::Writer& writer, ObjectId table, Millis before);

}  // namespace moulin::load
