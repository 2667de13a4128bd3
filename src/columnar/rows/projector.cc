#include "columnar/rows/projector.h"

#include <duckdb.hpp>
#include <duckdb/planner/table_filter_state.hpp>
#include <duckdb/storage/table/column_segment.hpp>

#include "columnar/vectors.h"

namespace moulin::columnar {
namespace {

using duckdb::FlatVector;
using duckdb::ListVector;
using duckdb::PhysicalType;
using duckdb::Vector;

bool HasSameIds(const StoredColumn& a, const StoredColumn& b) {
  return std::ranges::equal(a.children, b.children, [](const StoredColumn& x, const StoredColumn& y) {
    return (!x.id || !y.id || x.id == y.id) && HasSameIds(x, y);
  });
}

bool NeedsNoConversion(const StoredColumn& from, const StoredColumn& to) {
  return *from.type == *to.type && HasSameIds(from, to);
}

void SetAbsent(const StoredColumn& wanted, Vector& target) {
  return wanted.if_absent ? target.Reference(*wanted.if_absent) : SetAllNull(target);
}

// `target` is a new flat vector with room for `count` rows.
void Convert(Vector& source, const StoredColumn& from, const StoredColumn& to, size_t count, Vector& target) {
  if (NeedsNoConversion(from, to)) return target.Reference(source);
  const PhysicalType kind = to.type->InternalType();
  if (!to.type->IsNested() || kind != from.type->InternalType()) {
    return duckdb::VectorOperations::DefaultCast(source, target, count);
  }
  source.Flatten(count);
  FlatVector::SetValidity(target, FlatVector::Validity(source));
  if (kind == PhysicalType::LIST) {
    const size_t size = ListVector::GetListSize(source);
    std::copy_n(ListVector::GetData(source), count, ListVector::GetData(target));
    ListVector::Reserve(target, size);
    Convert(ListVector::GetEntry(source), from.children[0], to.children[0], size, ListVector::GetEntry(target));
    ListVector::GetEntry(target).Flatten(size);
    ListVector::SetListSize(target, size);
    return;
  }
  const auto& sources = duckdb::StructVector::GetEntries(source);
  const auto& targets = duckdb::StructVector::GetEntries(target);
  for (size_t i = 0; i < targets.size(); ++i) {
    const size_t found = std::ranges::find(from.children, to.children[i].id, &StoredColumn::id) - from.children.begin();
    if (found == sources.size()) {
      SetAbsent(to.children[i], *targets[i]);
    } else {
      Convert(*sources[found], from.children[found], to.children[i], count, *targets[i]);
    }
    targets[i]->Flatten(count);
  }
}

}  // namespace

StoredColumn ShapeOf(const iceberg::Field& field, const Constants& if_absent) {
  StoredColumn shape{field.id, std::make_shared<duckdb::LogicalType>(ToDuckDb(field.type))};
  for (const iceberg::Field& child : field.type.fields) shape.children.push_back(ShapeOf(child, if_absent));
  if (const auto value = if_absent.find(field.id); value != if_absent.end() && !iceberg::IsNull(value->second)) {
    shape.if_absent = std::make_shared<duckdb::Value>(ToValue(field.type, value->second));
  }
  if (field.type.id == iceberg::TypeId::kMap) {
    const auto entry = std::make_shared<duckdb::LogicalType>(duckdb::ListType::GetChildType(*shape.type));
    shape.children = {{std::nullopt, entry, shape.children}};
  }
  return shape;
}

struct Projector::Column {
  StoredColumn wanted;
  std::optional<size_t> input;
  bool as_stored = false;
  const duckdb::TableFilter* filter = nullptr;
  duckdb::unique_ptr<duckdb::TableFilterState> filter_state;
};

Projector::Projector(Engine& engine, const Projection& projection, std::vector<StoredColumn> stored,
                     bool source_filters, const Constants& if_absent)
    : stored_(std::move(stored)), output_(NewBatch(projection.columns)) {
  for (const iceberg::Field& field : projection.columns) {
    Column column{ShapeOf(field, if_absent)};
    const auto found = std::ranges::find(stored_, field.id, &StoredColumn::id);
    if (found != stored_.end()) {
      column.input = needed_.size();
      column.as_stored = NeedsNoConversion(*found, column.wanted);
      needed_.push_back(found - stored_.begin());
    }
    if (const auto filter = projection.filters.find(field.id); filter != projection.filters.end()) {
      if (source_filters && column.as_stored) {
        source_filters_[*column.input] = filter->second;
      } else {
        column.filter = filter->second;
        column.filter_state = duckdb::TableFilterState::Initialize(engine.Context(), *column.filter);
      }
    }
    columns_.push_back(std::move(column));
  }
}

Projector::~Projector() = default;

duckdb::DataChunk* Projector::Apply(duckdb::DataChunk& input) {
  const size_t count = input.size();
  duckdb::SelectionVector passing;
  duckdb::idx_t passed = count;
  for (size_t i = 0; i < columns_.size() && passed > 0; ++i) {
    const Column& column = columns_[i];
    Vector& target = output_->data[i];
    if (!column.input) {
      SetAbsent(column.wanted, target);
    } else if (column.as_stored) {
      target.Reference(input.data[*column.input]);
    } else {
      Vector converted(target.GetType());
      Convert(input.data[*column.input], stored_[needed_[*column.input]], column.wanted, count, converted);
      target.Reference(converted);
    }
    if (column.filter != nullptr) {
      duckdb::UnifiedVectorFormat format;
      target.ToUnifiedFormat(count, format);
      duckdb::ColumnSegment::FilterSelection(passing, target, format, *column.filter, *column.filter_state, count,
                                             passed);
    }
  }
  if (passed == 0) return nullptr;
  output_->SetCardinality(count);
  if (passed < count) output_->Slice(passing, passed);
  return output_.get();
}

}  // namespace moulin::columnar
