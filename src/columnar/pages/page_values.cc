#include "columnar/pages/page_values.h"

#include <zstd.h>

#include <parquet_rle_bp_decoder.hpp>
#include <stdexcept>

#include "columnar/vectors.h"
#include "iceberg/literal.h"

namespace moulin::columnar {
namespace {

using duckdb::PhysicalType;
using duckdb_parquet::Type;

/// Removes and returns the first bytes.
std::string_view TakeBytes(std::string_view& bytes, size_t count) {
  if (count > bytes.size()) throw std::length_error("a page ends early");
  const std::string_view taken(bytes.data(), count);
  bytes.remove_prefix(count);
  return taken;
}

std::string_view TakeCounted(std::string_view& bytes) {
  return TakeBytes(bytes,
                   duckdb::Load<uint32_t>(duckdb::const_data_ptr_cast(TakeBytes(bytes, sizeof(uint32_t)).data())));
}

duckdb::RleBpDecoder RunsIn(std::string_view bytes, uint32_t bit_width) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): the decoder only reads.
  return {duckdb::data_ptr_cast(const_cast<char*>(bytes.data())), static_cast<uint32_t>(bytes.size()), bit_width};
}

}  // namespace

std::string_view PageValues::Unpack(std::string_view stored, size_t size, bool is_zstd) {
  // Unpacking bits may look a little past their end.
  constexpr size_t kSpare = 64;
  if (bytes.use_count() != 1 || room_ < size) {
    bytes = duckdb::make_buffer<duckdb::VectorBuffer>(size + kSpare);
    room_ = size;
  }
  char* to = duckdb::char_ptr_cast(bytes->GetData());
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> kContext(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!kContext) throw std::bad_alloc();
  const size_t unpacked =
      is_zstd ? ZSTD_decompressDCtx(kContext.get(), to, size, stored.data(), stored.size()) : stored.copy(to, size);
  if (unpacked != size) throw std::length_error("a page is not of the size that its header gives");
  return {to, size};
}

std::string_view PageValues::Share(duckdb::buffer_ptr<duckdb::VectorBuffer> unpacked, size_t size) {
  bytes = std::move(unpacked);
  room_ = 0;
  return {duckdb::char_ptr_cast(bytes->GetData()), size};
}

template <typename T, typename Convert>
void PageValues::Converted(size_t count, const Convert& convert) {
  converted_.resize(std::max(converted_.size(), (count * sizeof(T) / sizeof(duckdb::hugeint_t)) + 1));
  auto* out = reinterpret_cast<T*>(converted_.data());
  for (size_t i = 0; i < count; ++i) new (out + i) T(convert(i));
  values = reinterpret_cast<const char*>(out);
}

void PageValues::DecodePlain(std::string_view plain, size_t count, const duckdb_parquet::SchemaElement& element,
                             const duckdb::LogicalType& type) {
  const PhysicalType physical = type.InternalType();
  if (count > 8 * plain.size()) throw std::length_error("a page ends early");
  const auto next = [&, length = static_cast<size_t>(element.type_length)] { return TakeBytes(plain, length); };
  if (element.type == Type::BYTE_ARRAY && physical == PhysicalType::VARCHAR) {
    Converted<duckdb::string_t>(count, [&](size_t /*row*/) { return Unowned(TakeCounted(plain)); });
  } else if (physical == PhysicalType::VARCHAR) {
    Converted<duckdb::string_t>(count, [&](size_t /*row*/) { return Unowned(next()); });
  } else if (physical == PhysicalType::BOOL) {
    Converted<bool>(count, [&](size_t row) { return ((plain[row / 8] >> (row % 8)) & 1) != 0; });
  } else if (physical == PhysicalType::INT16) {
    const auto* wide = duckdb::const_data_ptr_cast(TakeBytes(plain, count * sizeof(int32_t)).data());
    Converted<int16_t>(count, [&](size_t row) { return duckdb::Load<int16_t>(wide + (row * sizeof(int32_t))); });
  } else if (type.id() == duckdb::LogicalTypeId::UUID) {
    Converted<duckdb::hugeint_t>(
        count, [&](size_t /*row*/) { return duckdb::BaseUUID::FromBlob(duckdb::const_data_ptr_cast(next().data())); });
  } else if (physical == PhysicalType::INT128) {
    const iceberg::Type decimal{iceberg::TypeId::kDecimal};
    Converted<duckdb::hugeint_t>(count, [&](size_t /*row*/) {
      return ToHugeint(std::get<iceberg::Int128>(iceberg::FromBytes(decimal, next())));
    });
  } else {
    values = TakeBytes(plain, count * duckdb::GetTypeIdSize(physical)).data();
  }
}

void PageValues::Decode(std::string_view page, size_t rows, const duckdb_parquet::SchemaElement& element,
                        const duckdb::LogicalType& type, std::optional<uint32_t> dictionary_size) {
  size_t count = rows;
  if (element.repetition_type != duckdb_parquet::FieldRepetitionType::REQUIRED) {
    duckdb::RleBpDecoder levels = RunsIn(TakeCounted(page), 1);
    if (!levels.HasRepeatedBatch<uint8_t>(rows, 1)) {
      levels_.resize(rows);
      levels.GetBatch<uint8_t>(levels_.data(), rows);
      count -= std::ranges::count(levels_, 0);
    }
  }
  null_code.reset();
  codes.resize(dictionary_size || count < rows ? rows : 0);
  if (!dictionary_size) {
    DecodePlain(page, count, element, type);
    if (count < rows) std::iota(codes.begin(), codes.end(), 0);
  } else if (count > 0) {
    const auto bit_width = static_cast<uint8_t>(TakeBytes(page, 1)[0]);
    RunsIn(page, bit_width).GetBatch<uint32_t>(duckdb::data_ptr_cast(codes.data()), count);
    uint32_t greatest = 0;
    for (const uint32_t code : std::span(codes).first(count)) greatest = std::max(greatest, code);
    if (greatest >= *dictionary_size) throw std::out_of_range("a code is not in its dictionary");
  }
  if (count == rows) return;
  null_code = dictionary_size.value_or(count);
  for (size_t row = rows; row-- > 0;) codes[row] = levels_[row] != 0 ? codes[--count] : *null_code;
}

}  // namespace moulin::columnar
