#include "columnar/rows/matching.h"

#include <duckdb.hpp>
#include <duckdb/common/type_visitor.hpp>

#include "columnar/keys.h"
#include "columnar/rows/scatter.h"
#include "common/threads/parallel.h"

namespace moulin::columnar {
namespace {

/// Null unless the values may have zeros of two signs, which keys take for equal. Otherwise what tells those apart.
std::unique_ptr<duckdb::Vector> SignsOfZeros(duckdb::Vector& values, size_t count) {
  const duckdb::LogicalType& type = values.GetType();
  if (!duckdb::TypeVisitor::Contains(type, [](const duckdb::LogicalType& part) { return part.IsFloating(); }))
    return nullptr;
  auto signs = std::make_unique<duckdb::Vector>(
      type.IsNested() ? duckdb::LogicalType::VARCHAR : duckdb::LogicalType::BOOLEAN, count);
  const auto is_negative_zero = [](auto value) { return value == 0 && std::signbit(value); };
  if (type.IsNested()) {
    duckdb::VectorOperations::DefaultCast(values, *signs, count);
  } else if (type == duckdb::LogicalType::FLOAT) {
    duckdb::UnaryExecutor::Execute<float, bool>(values, *signs, count, is_negative_zero);
  } else {
    duckdb::UnaryExecutor::Execute<double, bool>(values, *signs, count, is_negative_zero);
  }
  return signs;
}

void AppendExactly(duckdb::DataChunk& batch, size_t width, Keys& keys) {
  duckdb::DataChunk exact;
  for (size_t i = 0; i < width; ++i) {
    exact.data.emplace_back(batch.data[i]);
    if (const auto signs = SignsOfZeros(batch.data[i], batch.size())) exact.data.push_back(std::move(*signs));
  }
  exact.SetCardinality(batch);
  keys.Append(exact, exact.ColumnCount());
}

MatchedRows MatchInMemory(Engine& engine, const RowBuffer& left, const RowBuffer& right, size_t width,
                          bool keeps_paired) {
  Keys values(true);
  for (const RowBuffer* side : {&left, &right}) {
    side->ForEach([&](duckdb::DataChunk& batch) { AppendExactly(batch, width, values); });
  }
  const KeyIndex index(values);
  // For each distinct row, how many more the left has than the right.
  std::vector<int64_t> excess(index.Distinct());
  for (size_t row = 0; row < values.Size(); ++row)
    excess[index.NumberOf(row)] += std::cmp_less(row, left.Rows()) ? 1 : -1;
  size_t next = 0;
  const auto sort_out = [&](const RowBuffer& side, int64_t sign, RowBufferWriter* paired) {
    RowBufferWriter alone(engine, side.Columns());
    side.ForEach([&](duckdb::DataChunk& batch) {
      std::array<std::vector<uint32_t>, 2> rows;
      for (uint32_t row = 0; row < batch.size(); ++row) {
        int64_t& rest = excess[index.NumberOf(next++)];
        const bool is_alone = rest * sign > 0;
        if (is_alone) rest -= sign;
        rows[is_alone ? 0 : 1].push_back(row);
      }
      alone.Append(batch, rows[0]);
      if (paired != nullptr) paired->Append(batch, rows[1]);
    });
    return alone.Finish();
  };
  RowBufferWriter paired(engine, left.Columns());
  return {sort_out(left, 1, keeps_paired ? &paired : nullptr), sort_out(right, -1, nullptr), paired.Finish()};
}

}  // namespace

MatchedRows MatchRows(Engine& engine, RowBuffer left, RowBuffer right, size_t width, bool keeps_paired) {
  MatchedRows all{RowBuffer(left.Columns()), RowBuffer(right.Columns()), RowBuffer(left.Columns())};
  if (left.Empty() || right.Empty()) return {std::move(left), std::move(right), std::move(all.left_paired)};
  const size_t slices = 1 + ((BytesToMatch(left) + BytesToMatch(right)) / engine.WorkMemory());
  std::vector<RowBuffer> lefts = SplitByKey(engine, std::move(left), width, slices, true);
  std::vector<RowBuffer> rights = SplitByKey(engine, std::move(right), width, slices, true);
  lefts.resize(slices, all.left_only);
  rights.resize(slices, all.right_only);
  std::vector<MatchedRows> parts(slices);
  ParallelFor(engine.Threads(), slices, [&](size_t i) {
    parts[i] = MatchInMemory(engine, std::exchange(lefts[i], {}), std::exchange(rights[i], {}), width, keeps_paired);
  });
  for (const MatchedRows& part : parts) {
    all.left_only.Add(part.left_only);
    all.right_only.Add(part.right_only);
    all.left_paired.Add(part.left_paired);
  }
  return all;
}

int64_t BytesToMatch(const RowBuffer& rows) {
  constexpr int64_t kIndexBytesForARow = 80;
  return (3 * rows.Bytes()) + (kIndexBytesForARow * rows.Rows());
}

}  // namespace moulin::columnar
