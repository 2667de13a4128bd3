#include <gtest/gtest.h>

#include <duckdb.hpp>
#include <random>

#include "columnar/keys.h"

namespace moulin::columnar {
namespace {

Keys KeysOf(const std::vector<int64_t>& values) {
  Keys keys;
  for (int64_t value : values) {
    duckdb::DataChunk batch;
    batch.data.emplace_back(duckdb::LogicalType::BIGINT, reinterpret_cast<duckdb::data_ptr_t>(&value));
    batch.SetCardinality(1);
    keys.Append(batch, 1);
  }
  return keys;
}

TEST(KeyIndex, FindsTheSameRowsWhetherOrNotTheyAreInOrder) {
  std::mt19937_64 random(7);  // NOLINT(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed)
  std::vector<int64_t> stored(5000);
  for (int64_t& value : stored) value = static_cast<int64_t>(random());
  stored[0] = INT64_MAX;
  std::ranges::sort(stored);
  const std::vector<int64_t> wanted = {stored[4999], stored[70] + 1, stored[0], INT64_MIN, stored[2500], stored[0]};
  const Keys keys = KeysOf(wanted);
  const KeyIndex index(keys);
  using Found = std::vector<std::pair<uint32_t, uint32_t>>;
  const auto find = [&] {
    Found found;
    for (const auto& match : index.Find(KeysOf(stored))) found.emplace_back(match.row, match.number);
    return found;
  };
  EXPECT_EQ(find(), (Found{{0, 2}, {2500, 4}, {4999, 0}}));
  stored[2501] = stored[2500];
  EXPECT_EQ(find(), (Found{{0, 2}, {2500, 4}, {2501, 4}, {4999, 0}}));
  std::swap(stored[0], stored[3000]);
  EXPECT_EQ(find(), (Found{{2500, 4}, {2501, 4}, {3000, 2}, {4999, 0}}));
}

}  // namespace
}  // namespace moulin::columnar
