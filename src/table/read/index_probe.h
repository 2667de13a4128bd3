#pragma once

#include <string>
#include <vector>

#include "columnar/index/index_file.h"
#include "table/lake/lake.h"
#include "table/model/index.h"

namespace moulin::table {

/// Narrows the data files of one scan to the rows that their indexes leave. Safe on any thread.
class IndexProbe {
 public:
  IndexProbe(const Lake& lake, const Table& table, const columnar::Projection& projection);

  /// The rows of a base file that are not `dead` and may pass the filters. Absent if there are none.
  std::optional<columnar::RowMask> Mask(const iceberg::DataFile& file,
                                        const std::shared_ptr<const columnar::Positions>& dead) const;

 private:
  struct Question {
    Index index;
    iceberg::Field column;
    columnar::ValueSet values;
  };

  const Lake& lake_;
  const Table& table_;
  std::vector<Question> questions_;
};

}  // namespace moulin::table
