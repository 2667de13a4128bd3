#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <random>

#include "columnar/engine/engine.h"
#include "columnar/rows/row_buffer.h"
#include "columnar/sort/memory_sort.h"
#include "columnar/types.h"
#include "columnar/vectors.h"
#include "storage/local/local_store.h"
#include "support/temp_folder.h"

namespace moulin::columnar {
namespace {

class KeptRows : public ::testing::Test {
 protected:
  using Row = std::tuple<int64_t, int64_t, std::optional<std::string>>;

  /// So little memory that nearly every batch is spilled.
  KeptRows() : engine_(store_, {.threads = 1, .memory = 4 << 20, .temp_folder = folder_.Path()}) {}

  std::vector<Row> RandomRows(size_t count, int64_t least, int64_t greatest) {
    std::uniform_int_distribution<int64_t> number(least, greatest);
    std::vector<Row> rows(count);
    for (auto& [first, second, text] : rows) {
      first = number(random_) | 3;
      second = number(random_);
      if (random_() % 5 != 0) text = std::to_string(random_()) + std::string(random_() % 40, 'x');
    }
    return rows;
  }

  RowBuffer Kept(const std::vector<Row>& rows) {
    constexpr size_t kAtOnce = 100;
    RowBufferWriter writer(engine_, columns_);
    for (size_t first = 0; first < rows.size(); first += kAtOnce) {
      const auto batch = NewBatch(columns_);
      batch->SetCardinality(std::min(kAtOnce, rows.size() - first));
      for (size_t i = 0; i < batch->size(); ++i) {
        const auto& [a, b, text] = rows[first + i];
        FlatData<int64_t>(batch->data[0])[i] = a;
        FlatData<int64_t>(batch->data[1])[i] = b;
        batch->SetValue(2, i, text ? duckdb::Value(*text) : duckdb::Value());
      }
      writer.Append(*batch);
    }
    return writer.Finish();
  }

  static std::vector<Row> RowsIn(const RowBuffer& buffer) {
    std::vector<Row> rows;
    buffer.ForEach([&](duckdb::DataChunk& batch) {
      for (size_t i = 0; i < batch.size(); ++i) {
        const duckdb::Value text = batch.GetValue(2, i);
        rows.emplace_back(FlatData<int64_t>(batch.data[0])[i], FlatData<int64_t>(batch.data[1])[i],
                          text.IsNull() ? std::nullopt : std::optional(text.ToString()));
      }
    });
    return rows;
  }

  /// They have no names, so they are found among the process's open files.
  uintmax_t SpilledBytes() const {
    uintmax_t bytes = 0;
    for (const auto& open : std::filesystem::directory_iterator("/proc/self/fd")) {
      if (std::filesystem::read_symlink(open).string().starts_with(folder_.Path())) bytes += open.file_size();
    }
    return bytes;
  }

  const Fields columns_ = {{FieldId(1), "a", {iceberg::TypeId::kLong}},
                           {FieldId(2), "b", {iceberg::TypeId::kLong}},
                           {FieldId(3), "text", {iceberg::TypeId::kString}}};
  testing::TempFolder folder_;
  storage::LocalStore store_;
  Engine engine_;
  std::mt19937_64 random_{columns_.size()};
};

TEST_F(KeptRows, TakeTheRoomThatOthersLeftAndSpoilNone) {
  const std::vector<Row> lasting = RandomRows(30'000, 0, 99);
  const RowBuffer kept = Kept(lasting);
  const uintmax_t at_first = SpilledBytes();
  ASSERT_GT(at_first, 0);
  for (int round = 0; round < 10; ++round) {
    const std::vector<Row> passing = RandomRows(20'000, 0, 99);
    EXPECT_TRUE(RowsIn(Kept(passing)) == passing);
  }
  EXPECT_TRUE(RowsIn(kept) == lasting);
  EXPECT_LT(SpilledBytes(), 3 * at_first);
}

TEST_F(KeptRows, SortStablyByTwoIntegersOfAnyRange) {
  const auto key_of = [](const Row& row) { return std::pair(std::get<0>(row), std::get<1>(row)); };
  using Range = std::pair<int64_t, int64_t>;
  for (const auto& [least, greatest] : {Range{7, 7}, Range{-9, 9}, Range{INT32_MIN, INT32_MAX},
                                        Range{0, int64_t{1} << 33}, Range{INT64_MIN, INT64_MAX}}) {
    std::vector<Row> rows = RandomRows(5000, least, greatest);
    const RowBuffer sorted = SortInMemory(Kept(rows), {0, 1});
    std::ranges::stable_sort(rows, {}, key_of);
    EXPECT_TRUE(RowsIn(sorted) == rows) << least << " to " << greatest;
  }
}

}  // namespace
}  // namespace moulin::columnar
