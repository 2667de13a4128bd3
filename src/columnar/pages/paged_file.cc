#include "columnar/pages/paged_file.h"

#include <parquet_types.h>

#include <duckdb.hpp>

#include "columnar/engine/block_checksums.h"
#include "columnar/pages/thrift_bytes.h"
#include "common/format.h"
#include "common/threads/scan_meter.h"
#include "iceberg/bytes.h"
#include "storage/checksums.h"
#include "storage/url.h"

namespace moulin::columnar {
namespace {

using duckdb_parquet::CompressionCodec;
using duckdb_parquet::SchemaElement;

/// Whether values of `type` are stored as `element` says.
bool IsStoredAs(const iceberg::Type& type, const SchemaElement& element) {
  using duckdb_parquet::Type;
  using enum iceberg::TypeId;
  if (element.__isset.precision != (type.id == kDecimal)) return false;
  switch (type.id) {
    case kBoolean:
      return element.type == Type::BOOLEAN;
    case kInt:
    case kDate:
      return element.type == Type::INT32;
    case kLong:
    case kTime:
    case kTimestamp:
    case kTimestampTz:
      return element.type == Type::INT64;
    case kFloat:
      return element.type == Type::FLOAT;
    case kDouble:
      return element.type == Type::DOUBLE;
    case kDecimal:
      return element.precision == type.precision && element.scale == type.scale;
    case kString:
    case kBinary:
      return element.type == Type::BYTE_ARRAY;
    case kUuid:
    case kFixed:
      return element.type == Type::FIXED_LEN_BYTE_ARRAY && element.type_length == (type.id == kUuid ? 16 : type.length);
    default:
      return false;
  }
}

}  // namespace

Stretch StretchOf(const duckdb_parquet::ColumnMetaData& chunk) {
  const int64_t begin = chunk.__isset.dictionary_page_offset ? chunk.dictionary_page_offset : chunk.data_page_offset;
  return {begin, begin + chunk.total_compressed_size};
}

struct PagedFile::Footer {
  duckdb_parquet::FileMetaData metadata;
  /// By row group, and then the count of all rows.
  std::vector<int64_t> first_rows = {0};
  /// The top-level ones. Those that are nested have no element.
  std::map<FieldId, Column> columns;
  bool has_known_codecs = true;
};

bool PagedFile::IsOne(std::string_view url) { return !storage::BlockChecksumsUuidIn(url).empty(); }

PagedFile::PagedFile(Engine& engine, std::string url, int64_t size, int64_t rows)
    : engine_(engine),
      url_(std::move(url)),
      size_(size),
      distant_(storage::IsBucketUrl(url_)),
      footer_(engine.Cached().Get<Footer>(url_)) {
  if (!footer_) footer_ = ReadFooter();
  if (footer_->first_rows.back() != rows) {
    storage::ThrowDamaged(url_,
                          Formatted("it has {} rows, but its manifest says {}", footer_->first_rows.back(), rows));
  }
}

PagedFile::~PagedFile() = default;

storage::ObjectReader& PagedFile::Reader() {
  if (!reader_) reader_ = OpenVerified(engine_.Store(), engine_.Cached(), url_);
  if (reader_->Info().size != size_) {
    storage::ThrowDamaged(url_, Formatted("it has {} bytes, but its manifest says {}", reader_->Info().size, size_));
  }
  return *reader_;
}

std::shared_ptr<const PagedFile::Footer> PagedFile::ReadFooter() {
  // The reader has verified this, and holds it.
  constexpr int64_t kLengthAndMagic = 8;
  const int64_t end = size_ - kLengthAndMagic;
  std::string bytes(sizeof(uint32_t), '\0');
  Reader().ReadAt(end, bytes);
  bytes.resize(iceberg::FromLittleEndian<uint32_t>(bytes));
  Reader().ReadAt(end - std::ssize(bytes), bytes);
  ScanMeter::CountBytes(std::ssize(bytes));
  std::string_view unread = bytes;
  const auto footer = std::make_shared<Footer>(TakeThrift<duckdb_parquet::FileMetaData>(unread));

  const auto& schema = footer->metadata.schema;
  size_t leaves = 0;
  // `inside` counts the elements that are still to come of the last top-level column.
  for (int64_t i = 1, inside = 0; i < std::ssize(schema); ++i) {
    const bool is_leaf = schema[i].num_children <= 0;
    if (inside == 0) footer->columns[FieldId(schema[i].field_id)] = {leaves, is_leaf ? &schema[i] : nullptr};
    inside = std::max<int64_t>(inside - 1, 0) + std::max(schema[i].num_children, 0);
    leaves += is_leaf ? 1 : 0;
  }
  for (const duckdb_parquet::RowGroup& group : footer->metadata.row_groups) {
    if (group.columns.size() != leaves || !std::in_range<uint32_t>(group.num_rows)) {
      storage::ThrowDamaged(url_, "a row group does not fit its schema");
    }
    footer->first_rows.push_back(footer->first_rows.back() + group.num_rows);
    for (const duckdb_parquet::ColumnChunk& chunk : group.columns) {
      const CompressionCodec::type codec = chunk.meta_data.codec;
      footer->has_known_codecs &= codec == CompressionCodec::ZSTD || codec == CompressionCodec::UNCOMPRESSED;
    }
  }
  const size_t chunks = footer->first_rows.size() * leaves;
  engine_.Cached().Put<Footer>(url_, footer,
                               static_cast<int64_t>(chunks * sizeof(duckdb_parquet::ColumnChunk) * 3 / 2));
  return footer;
}

bool PagedFile::IsSorted(size_t group) const { return footer_->metadata.row_groups[group].__isset.sorting_columns; }

size_t PagedFile::Groups() const { return footer_->metadata.row_groups.size(); }

int64_t PagedFile::FirstRowOf(size_t group) const { return footer_->first_rows.at(group); }

const duckdb_parquet::ColumnChunk& PagedFile::Chunk(size_t group, const Column& column) const {
  return footer_->metadata.row_groups[group].columns[column.chunk];
}

bool PagedFile::Has(FieldId id) const { return footer_->columns.contains(id); }

std::optional<PagedFile::Column> PagedFile::Find(const iceberg::Field& field) const {
  const auto found = footer_->columns.find(field.id);
  if (found == footer_->columns.end() || found->second.element == nullptr) return std::nullopt;
  if (!footer_->has_known_codecs || !IsStoredAs(field.type, *found->second.element)) return std::nullopt;
  return found->second;
}

std::string PagedFile::CacheKey(int64_t begin) const { return Formatted("{}@{}", url_, begin); }

HeldBytes PagedFile::Read(Stretch stretch) {
  if (stretch.begin < kFirstBlock || stretch.end <= stretch.begin || stretch.end > size_) {
    storage::ThrowDamaged(url_, "it points outside itself");
  }
  if (const auto cached = distant_ ? engine_.Cached().Get<HeldBytes>(CacheKey(stretch.begin)) : nullptr;
      cached && cached->Has(stretch)) {
    return *cached;
  }
  if (last_read_.Has(stretch)) return last_read_;
  const int64_t begin = BlockStart(stretch.begin);
  const auto count = static_cast<size_t>(std::min(BlockStart(stretch.end - 1) + kBlockBytes, size_) - begin);
  const auto bytes = std::make_shared_for_overwrite<char[]>(count);
  ScanMeter::CountBytes(stretch.end - stretch.begin);
  if (Reader().ReadOnce(begin, {bytes.get(), count}) != count) storage::ThrowDamaged(url_, "it is cut short");
  return last_read_ = {begin, {bytes.get(), count}, bytes};
}

void PagedFile::Fetch(std::vector<Stretch> stretches) {
  // About what arrives in the time that another request would take.
  constexpr int64_t kWidestGap = 1 << 20;
  Cache& cache = engine_.Cached();
  std::erase_if(stretches, [&](Stretch stretch) { return cache.Get<HeldBytes>(CacheKey(stretch.begin)) != nullptr; });
  std::ranges::sort(stretches, {}, &Stretch::begin);
  for (auto first = stretches.begin(); first != stretches.end();) {
    auto last =
        std::adjacent_find(first, stretches.end(), [](Stretch a, Stretch b) { return b.begin - a.end > kWidestGap; });
    if (last == stretches.end()) --last;
    for (const HeldBytes all = Read({first->begin, last->end}); first <= last; ++first) {
      if (!all.Has(*first)) storage::ThrowDamaged(url_, "its columns overlap");
      const auto own = std::make_shared<const std::string>(all.Of(*first));
      cache.Put(CacheKey(first->begin), std::make_shared<const HeldBytes>(first->begin, *own, own), std::ssize(*own));
    }
  }
}

}  // namespace moulin::columnar
