#include "columnar/pages/chunk_reader.h"

#include <parquet_types.h>

#include <stdexcept>

#include "columnar/pages/thrift_bytes.h"
#include "columnar/vectors.h"

namespace moulin::columnar {
namespace {

using duckdb_parquet::PageHeader;
using duckdb_parquet::PageType;

/// Copies the value at `place_of(i)` to `out`, for each `i` below `count`.
template <size_t kWidth, typename PlaceOf>
void GatherOfWidth(const char* values, size_t count, const PlaceOf& place_of, duckdb::data_ptr_t out) {
  for (size_t i = 0; i < count; ++i) std::memcpy(out + (i * kWidth), values + (size_t{place_of(i)} * kWidth), kWidth);
}

template <typename PlaceOf>
void GatherValues(size_t width, const char* values, size_t count, const PlaceOf& place_of, duckdb::data_ptr_t out) {
  switch (width) {
    case 1:
      return GatherOfWidth<1>(values, count, place_of, out);
    case 2:
      return GatherOfWidth<2>(values, count, place_of, out);
    case 4:
      return GatherOfWidth<4>(values, count, place_of, out);
    case 8:
      return GatherOfWidth<8>(values, count, place_of, out);
    default:
      return GatherOfWidth<16>(values, count, place_of, out);
  }
}

/// The values at `shift` plus each of `rows`.
void GatherRows(size_t width, const char* values, std::span<const uint32_t> rows, uint32_t shift,
                duckdb::data_ptr_t out) {
  if (rows.back() - rows.front() + 1 == rows.size()) {
    std::memcpy(out, values + ((rows.front() + shift) * width), rows.size() * width);
  } else {
    GatherValues(width, values, rows.size(), [=](size_t i) { return rows[i] + shift; }, out);
  }
}

}  // namespace

struct ChunkReader::Page {
  PageHeader header;
  /// Uncompressed. Empty if it was not wanted.
  std::string_view body;
};

struct ChunkReader::CachedPage {
  PageHeader header;
  duckdb::buffer_ptr<duckdb::VectorBuffer> body;
  /// Where the next one starts.
  int64_t end;
};

void ChunkReader::Start(size_t group) {
  chunk_ = &file_.Chunk(group, column_);
  places_.reset();
  dictionary_.reset();
  held_ = {};
  read_until_.reset();
  next_ = chunk_->meta_data.data_page_offset;
  page_first_ = page_end_ = 0;
}

std::string_view ChunkReader::Bytes(Stretch stretch) {
  constexpr int64_t kReadAhead = 128 << 10;
  if (!held_.Has(stretch)) {
    const Stretch whole = StretchOf(chunk_->meta_data);
    if (stretch.begin < whole.begin || stretch.end > whole.end) throw std::out_of_range("a page is outside its column");
    const int64_t until = std::clamp(read_until_.value_or(stretch.begin + kReadAhead), stretch.end, whole.end);
    held_ = file_.Read(file_.IsDistant() ? whole : Stretch{stretch.begin, until});
  }
  return held_.Of(stretch);
}

template <typename Wanted>
ChunkReader::Page ChunkReader::ReadPage(const Wanted& wanted) {
  constexpr int64_t kLongestHeader = 64;
  const int64_t header_end = std::min(next_ + kLongestHeader, read_until_.value_or(StretchOf(chunk_->meta_data).end));
  if (header_end <= next_) throw std::length_error("a column ends early");
  std::string_view rest = Bytes({next_, header_end});
  Page page{TakeThrift<PageHeader>(rest)};
  const PageHeader& header = page.header;
  if (header.compressed_page_size <= 0 || header.uncompressed_page_size < 0)
    throw std::length_error("a page has no size");
  const int64_t body = header_end - std::ssize(rest);
  next_ = body + header.compressed_page_size;
  if (wanted(header)) {
    page.body = page_.Unpack(Bytes({body, next_}), header.uncompressed_page_size,
                             chunk_->meta_data.codec == duckdb_parquet::CompressionCodec::ZSTD);
  }
  read_until_.reset();
  return page;
}

template <typename Wanted>
ChunkReader::Page ChunkReader::NextPage(const Wanted& wanted) {
  if (cache_ == nullptr) return ReadPage(wanted);
  const std::string key = file_.CacheKey(next_);
  if (const auto cached = cache_->Get<CachedPage>(key)) {
    next_ = cached->end;
    read_until_.reset();
    if (!wanted(cached->header)) return {cached->header};
    return {cached->header, page_.Share(cached->body, cached->header.uncompressed_page_size)};
  }
  Page page = ReadPage(wanted);
  if (!page.body.empty() && cache_->PutIfRoom(key, std::make_shared<const CachedPage>(page.header, page_.bytes, next_),
                                              static_cast<int64_t>(page_.Room() + sizeof(CachedPage)))) {
    page_.Share(page_.bytes, page.body.size());
  }
  return page;
}

duckdb::VectorChildBuffer* ChunkReader::Dictionary() {
  const duckdb_parquet::ColumnMetaData& metadata = chunk_->meta_data;
  if (dictionary_ || !metadata.__isset.dictionary_page_offset) return dictionary_.get();
  next_ = metadata.dictionary_page_offset;
  read_until_ = metadata.data_page_offset;
  const Page page = NextPage([](const PageHeader& /*header*/) { return true; });
  const auto count = static_cast<uint32_t>(page.header.dictionary_page_header.num_values);
  page_.DecodePlain(page.body, count, *column_.element, type_);
  dictionary_ = duckdb::DictionaryVector::CreateReusableDictionary(type_, count + 1);
  duckdb::Vector& values = dictionary_->data;
  const size_t width = duckdb::GetTypeIdSize(type_.InternalType());
  std::memcpy(values.GetData(), page_.values, count * width);
  std::memset(values.GetData() + (count * width), 0, width);
  duckdb::FlatVector::Validity(values).Reset(count + 1);
  if (metadata.statistics.null_count > 0) duckdb::FlatVector::Validity(values).SetInvalid(count);
  if (type_.InternalType() == duckdb::PhysicalType::VARCHAR) duckdb::StringVector::AddBuffer(values, page_.bytes);
  return dictionary_.get();
}

void ChunkReader::JumpTo(uint32_t row) {
  if (!places_) places_ = ReadPagePlaces(file_, *chunk_);
  if (places_->empty()) return;
  const PagePlace& page = *std::prev(std::ranges::upper_bound(*places_, row, {}, &PagePlace::first_row));
  next_ = page.bytes.begin;
  read_until_ = page.bytes.end;
  page_end_ = page.first_row;
}

void ChunkReader::SeekTo(uint32_t row) {
  if (row < page_end_) return;
  // A row that is this far into a page is no sign of a scan. In a bucket the whole chunk is at hand.
  constexpr uint32_t kFar = 32;
  if (row - page_end_ >= kFar && !file_.IsDistant()) JumpTo(row);
  while (row >= page_end_) {
    const Page page = NextPage([&](const PageHeader& header) {
      const int32_t rows = header.data_page_header.num_values;
      const bool is_plain = header.data_page_header.encoding == duckdb_parquet::Encoding::PLAIN;
      if (header.type != PageType::DATA_PAGE || is_plain == (dictionary_ != nullptr) || rows <= 0 ||
          rows > chunk_->meta_data.num_values - page_end_) {
        throw std::invalid_argument("a page is of a kind that Moulin does not write");
      }
      page_first_ = std::exchange(page_end_, page_end_ + rows);
      return row < page_end_;
    });
    if (row >= page_end_) continue;
    page_.Decode(page.body, page_end_ - page_first_, *column_.element, type_,
                 dictionary_ ? std::optional<uint32_t>(dictionary_->size.GetIndex() - 1) : std::nullopt);
  }
}

template <typename Take>
void ChunkReader::ByPage(uint32_t first, std::span<const uint32_t> rows, const Take& take) {
  for (size_t done = 0; done < rows.size();) {
    SeekTo(first + rows[done]);
    const uint32_t end = page_end_ - first;
    const size_t until = rows.back() < end ? rows.size() : std::ranges::lower_bound(rows, end) - rows.begin();
    // It may wrap around, and does so again when it is added.
    take(rows.subspan(done, until - done), first - page_first_, done);
    done = until;
  }
}

void ChunkReader::Read(uint32_t first, std::span<const uint32_t> rows, duckdb::Vector& out) {
  const size_t width = duckdb::GetTypeIdSize(type_.InternalType());
  const bool is_text = type_.InternalType() == duckdb::PhysicalType::VARCHAR;
  duckdb::ValidityMask& validity = duckdb::FlatVector::Validity(out);
  if (Dictionary() == nullptr) {
    return ByPage(first, rows, [&](std::span<const uint32_t> some, uint32_t shift, size_t done) {
      if (is_text) duckdb::StringVector::AddBuffer(out, page_.bytes);
      duckdb::data_ptr_t to = out.GetData() + (done * width);
      if (!page_.null_code) return GatherRows(width, page_.values, some, shift, to);
      // A NULL gets a copy of the first value, which is never looked at.
      const auto place_of = [&, null = *page_.null_code](size_t i) {
        const uint32_t code = page_.codes[some[i] + shift];
        if (code == null) validity.SetInvalid(done + i);
        return code == null ? 0 : code;
      };
      static constexpr std::array<char, sizeof(duckdb::string_t)> kNoValue{};
      GatherValues(width, *page_.null_code > 0 ? page_.values : kNoValue.data(), some.size(), place_of, to);
    });
  }

  // A new one, as `out` keeps it.
  codes_.Initialize(rows.size());
  uint32_t* codes = codes_.data();
  ByPage(first, rows, [&](std::span<const uint32_t> some, uint32_t shift, size_t done) {
    GatherRows(sizeof(uint32_t), reinterpret_cast<const char*>(page_.codes.data()), some, shift,
               duckdb::data_ptr_cast(codes + done));
  });
  // DuckDB then works on each distinct string once. Numbers are quicker to have at hand.
  if (is_text) return out.Dictionary(dictionary_, codes_);
  GatherValues(
      width, duckdb::const_char_ptr_cast(dictionary_->data.GetData()), rows.size(),
      [codes](size_t i) { return codes[i]; }, out.GetData());
  if (duckdb::FlatVector::Validity(dictionary_->data).AllValid()) return;
  for (size_t i = 0, null = dictionary_->size.GetIndex() - 1; i < rows.size(); ++i) {
    if (codes[i] == null) validity.SetInvalid(i);
  }
}

}  // namespace moulin::columnar
