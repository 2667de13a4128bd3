#include "columnar/copy_values.h"
#include "columnar/vectors.h"
#include "common/text/text.h"
#include "common/text/utf8.h"
#include "server/postgres/values/cells.h"
#include "server/postgres/values/literals.h"
#include "server/postgres/values/numeric.h"
#include "server/postgres/wire/bytes.h"

namespace moulin::server::postgres {
namespace {

namespace pg_oid = sql::pg_oid;
using duckdb::LogicalType;
using duckdb::string_t;
using duckdb::Vector;

ByteReader BinaryOf(std::string_view cell) { return {cell, sql_state::kBadBinary}; }

template <typename T>
T Whole(std::string_view cell) {
  if (cell.size() != sizeof(T))
    throw InputError(sql_state::kBadBinary, "a value has {} bytes, not {}", cell.size(), sizeof(T));
  return BinaryOf(cell).Take<T>();
}

/// PostgreSQL's infinities are the extremes, and DuckDB's the largest number and its negation.
template <typename T>
T SinceUnixEpoch(std::string_view cell, T epoch) {
  constexpr T kMost = std::numeric_limits<T>::max();
  const T value = Whole<T>(cell);
  if (value == kMost || value == -kMost - 1) return value > 0 ? kMost : -kMost;
  if (value >= kMost - epoch) throw InputError(sql_state::kOutOfRange, "a date or a timestamp is out of range");
  return value + epoch;
}

int64_t TimeOfDay(int64_t micros) {
  if (micros < 0 || micros > duckdb::Interval::MICROS_PER_DAY)
    throw InputError(sql_state::kOutOfRange, "a time is out of range");
  return micros;
}

std::string BitsAsText(std::string_view cell) {
  ByteReader reader = BinaryOf(cell);
  const size_t count = reader.Take<uint32_t>();
  const std::string_view bytes = reader.Bytes((count + 7) / 8);
  std::string bits;
  for (size_t i = 0; i < count; ++i) bits += (bytes[i / 8] & (0x80 >> (i % 8))) != 0 ? '1' : '0';
  return bits;
}

std::vector<std::optional<std::string>> BinaryElements(std::string_view cell, uint32_t& type) {
  ByteReader reader = BinaryOf(cell);
  const auto dimensions = reader.Take<uint32_t>();
  reader.Take<int32_t>();
  type = reader.Take<uint32_t>();
  if (dimensions > 1)
    throw InputError(sql_state::kNotSupported, "an array has one dimension; send a nested list as JSON");
  auto count = dimensions == 0 ? 0 : reader.Take<uint32_t>();
  if (dimensions > 0) reader.Take<int32_t>();
  std::vector<std::optional<std::string>> elements;
  for (; count > 0; --count) {
    const auto size = reader.Take<int32_t>();
    elements.push_back(size == -1 ? std::nullopt : std::optional<std::string>(reader.Bytes(size)));
  }
  reader.ExpectEnd();
  return elements;
}

/// The DECIMAL that holds all of these numbers. Text if there is none, which a query takes for what it needs.
LogicalType NarrowestDecimal(Vector& texts, size_t count) {
  size_t whole = 1;
  size_t scale = 0;
  columnar::ForEachStored<string_t>(texts, count, [&](size_t /*row*/, const string_t& number) {
    const std::string_view text = Trim(columnar::View(number));
    const size_t point = std::min(text.find('.'), text.size());
    const bool is_plain = text.find_first_not_of("+-.0123456789") == std::string_view::npos;
    whole = std::max(whole, is_plain ? point - std::min(text.find_first_not_of("+-0"), point) : SIZE_MAX / 2);
    scale = std::max(scale, text.size() - std::min(point + 1, text.size()));
  });
  const size_t most = duckdb::DecimalType::MaxWidth();
  if (whole == 1 && scale == most) whole = 0;
  return whole + scale > most ? LogicalType::VARCHAR
                              : LogicalType::DECIMAL(static_cast<uint8_t>(whole + scale), static_cast<uint8_t>(scale));
}

class Decoder {
 public:
  Decoder(duckdb::ClientContext& context, Vector& cells, size_t count)
      : context_(context), cells_(cells), count_(count) {}

  // These two give text where a cast does the rest.

  /// Unless `is_kept`, the text may point into the cells.
  Vector Text(uint32_t oid, bool is_kept) {
    switch (oid) {
      case pg_oid::kBool:
        return Each(LogicalType::BOOLEAN, ParseBoolean);
      case pg_oid::kInt2:
      case pg_oid::kInt4:
      case pg_oid::kInt8:
      case pg_oid::kOid:
        return Each(LogicalType::BIGINT, ParseWhole);
      case pg_oid::kBytea:
        return Each(LogicalType::BLOB, ParseBytea);
      case pg_oid::kInterval:
        return Each(LogicalType::VARCHAR, [](std::string_view cell) {
          std::string text(Checked(cell));
          std::erase(text, '+');
          return text;
        });
      case pg_oid::kDate:
      case pg_oid::kTime:
      case pg_oid::kTimestamp:
      case pg_oid::kTimestampTz:
        if (All<IsPlainTime>()) return AsTheyAre(is_kept);
        return Each(LogicalType::VARCHAR,
                    [&](std::string_view cell) { return TimeForDuckDb(Checked(cell), oid == pg_oid::kTimestampTz); });
      default:
        return All<IsAscii>() ? AsTheyAre(is_kept) : Each(LogicalType::VARCHAR, Checked);
    }
  }

  Vector Binary(uint32_t oid) {
    switch (oid) {
      case pg_oid::kBool:
        return Each(LogicalType::BOOLEAN, [](std::string_view cell) { return Whole<char>(cell) != 0; });
      case pg_oid::kInt2:
        return Each(LogicalType::SMALLINT, Whole<int16_t>);
      case pg_oid::kInt4:
        // A column that is declared smallint is stored as an integer.
        return Each(LogicalType::INTEGER, [](std::string_view cell) {
          return cell.size() == 2 ? Whole<int16_t>(cell) : Whole<int32_t>(cell);
        });
      case pg_oid::kOid:
        return Each(LogicalType::UINTEGER, Whole<uint32_t>);
      case pg_oid::kInt8:
        return Each(LogicalType::BIGINT, Whole<int64_t>);
      case pg_oid::kFloat4:
        return Each(LogicalType::FLOAT, Whole<float>);
      case pg_oid::kFloat8:
        return Each(LogicalType::DOUBLE, Whole<double>);
      case pg_oid::kBytea:
        return Each(LogicalType::BLOB, [](std::string_view cell) { return cell; });
      case pg_oid::kNumeric:
        return Each(LogicalType::VARCHAR, NumericAsText);
      case pg_oid::kBit:
      case pg_oid::kVarbit:
        return Each(LogicalType::VARCHAR, BitsAsText);
      case pg_oid::kUuid:
        return Each(LogicalType::UUID, [](std::string_view cell) {
          Whole<std::array<char, 16>>(cell);
          return duckdb::BaseUUID::FromBlob(duckdb::const_data_ptr_cast(cell.data()));
        });
      case pg_oid::kJsonb:
        return Each(LogicalType::VARCHAR, [](std::string_view cell) {
          if (!cell.starts_with('\1')) throw InputError(sql_state::kBadBinary, "these bytes are no jsonb");
          return Checked(cell.substr(1));
        });
      default:
        return BinaryTime(oid);
    }
  }

  Vector Array(const sql::PostgresType& element, WireFormat format, const std::optional<LogicalType>& wanted) {
    std::vector<std::optional<std::string>> all;
    std::vector<size_t> rows;
    Vector entries = Each(LogicalType::LIST(LogicalType::BLOB), [&](std::string_view cell) {
      uint32_t oid = element.oid;
      auto elements = format == WireFormat::kText ? ParseArray(cell) : BinaryElements(cell, oid);
      const sql::PostgresType* named = sql::FindPostgresType(oid);
      // Drivers name whichever type of text they like.
      if (oid != element.oid && (named == nullptr || named->category != 'S' || element.category != 'S'))
        throw InputError(sql_state::kBadBinary, "this is no array of {}", element.name);
      const duckdb::list_entry_t entry(all.size(), elements.size());
      std::ranges::move(elements, std::back_inserter(all));
      rows.resize(all.size(), row_);
      return entry;
    });
    Vector cells(LogicalType::BLOB, std::max<size_t>(all.size(), 1));
    for (size_t i = 0; i < all.size(); ++i) {
      if (all[i]) columnar::FlatData<string_t>(cells)[i] = columnar::Unowned(*all[i]);
      duckdb::FlatVector::SetNull(cells, i, !all[i]);
    }
    const bool wants_list = wanted && wanted->id() == duckdb::LogicalTypeId::LIST;
    try {
      Vector values = Decode(context_, cells, all.size(), element, format,
                             wants_list ? std::optional(duckdb::ListType::GetChildType(*wanted)) : std::nullopt);
      Vector lists(LogicalType::LIST(values.GetType()), count_);
      std::copy_n(columnar::FlatData<duckdb::list_entry_t>(entries), count_,
                  columnar::FlatData<duckdb::list_entry_t>(lists));
      duckdb::FlatVector::SetValidity(lists, duckdb::FlatVector::Validity(entries));
      duckdb::ListVector::Append(lists, values, all.size());
      return lists;
    } catch (BadCellError& error) {
      error.row = rows.at(error.row);
      throw;
    }
  }

  Vector Cast(Vector values, const LogicalType& type) {
    if (values.GetType() == type) return values;
    Vector cast(type, count_);
    std::string error;
    if (duckdb::VectorOperations::TryCast(context_, values, cast, count_, &error) && error.empty()) {
      cast.Flatten(count_);
      return cast;
    }
    size_t row = 0;
    for (duckdb::Value unused; row + 1 < count_ && values.GetValue(row).TryCastAs(context_, type, unused, &error);)
      ++row;
    const bool is_text = values.GetType().InternalType() == duckdb::PhysicalType::VARCHAR;
    throw BadCellError(row, is_text ? sql_state::kBadText : sql_state::kOutOfRange, error);
  }

 private:
  static std::string_view Checked(std::string_view text) {
    if (!IsUtf8(text)) throw InputError(sql_state::kBadEncoding, "the text is not valid UTF-8; convert it to that");
    return text;
  }

  static bool IsAscii(std::string_view text) {
    return (std::accumulate(text.begin(), text.end(), char{0}, std::bit_or<char>()) & 0x80) == 0;
  }

  /// Whether it has neither a zone nor an era.
  static bool IsPlainTime(std::string_view text) {
    constexpr size_t kDate = std::string_view("2000-01-01").size();
    int others = 0;
    for (size_t i = 0; i < text.size(); ++i) {
      const char c = text[i];
      others +=
          (c >= '0' && c <= ':') || c == '.' || (c == '-' && (i == 4 || i == 7)) || (c == ' ' && i == kDate) ? 0 : 1;
    }
    return others == 0 && (text.find(':') > kDate || text.find('-') == std::string_view::npos);
  }

  template <bool (*Test)(std::string_view)>
  bool All() const {
    bool all = true;
    columnar::ForEachStored<string_t>(
        cells_, count_, [&](size_t /*row*/, const string_t& cell) { all = all && Test(columnar::View(cell)); });
    return all;
  }

  Vector AsTheyAre(bool is_kept) {
    cells_.Flatten(count_);
    Vector texts(LogicalType::VARCHAR, count_);
    std::copy_n(columnar::FlatData<string_t>(cells_), count_, columnar::FlatData<string_t>(texts));
    duckdb::FlatVector::Validity(texts).Copy(duckdb::FlatVector::Validity(cells_), count_);
    if (is_kept) columnar::OwnLongStrings(texts, 0, count_);
    return texts;
  }

  Vector BinaryTime(uint32_t oid) {
    const auto timestamp = [](std::string_view cell) { return SinceUnixEpoch(cell, kEpochMicros); };
    switch (oid) {
      case pg_oid::kDate:
        return Each(LogicalType::DATE, [](std::string_view cell) { return SinceUnixEpoch(cell, kEpochDays); });
      case pg_oid::kTime:
        return Each(LogicalType::TIME, [](std::string_view cell) { return TimeOfDay(Whole<int64_t>(cell)); });
      case pg_oid::kTimeTz:
        return Each(LogicalType::TIME_TZ, [](std::string_view cell) {
          ByteReader reader = BinaryOf(cell);
          const duckdb::dtime_t time(TimeOfDay(reader.Take<int64_t>()));
          const int64_t offset = -int64_t{reader.Take<int32_t>()};
          if (std::abs(offset) > duckdb::dtime_tz_t::MAX_OFFSET)
            throw InputError(sql_state::kOutOfRange, "a zone is out of range");
          return duckdb::dtime_tz_t(time, static_cast<int32_t>(offset));
        });
      case pg_oid::kTimestamp:
        return Each(LogicalType::TIMESTAMP, timestamp);
      case pg_oid::kTimestampTz:
        return Each(LogicalType::TIMESTAMP_TZ, timestamp);
      case pg_oid::kInterval:
        return Each(LogicalType::INTERVAL, [](std::string_view cell) {
          ByteReader reader = BinaryOf(cell);
          duckdb::interval_t interval{};
          interval.micros = reader.Take<int64_t>();
          interval.days = reader.Take<int32_t>();
          interval.months = reader.Take<int32_t>();
          return interval;
        });
      default:
        return Each(LogicalType::VARCHAR, Checked);
    }
  }

  /// `parse` gives a value as a vector of `type` stores it, or the bytes of a string.
  template <typename Parse>
  Vector Each(const LogicalType& type, const Parse& parse) {
    using Parsed = decltype(parse(std::string_view()));
    Vector values(type, count_);
    duckdb::ValidityMask& validity = duckdb::FlatVector::Validity(values);
    cells_.Flatten(count_);
    validity.Copy(duckdb::FlatVector::Validity(cells_), count_);
    try {
      columnar::ForEachStored<string_t>(cells_, count_, [&](size_t row, const string_t& cell) {
        row_ = row;
        const Parsed value = parse(columnar::View(cell));
        if constexpr (std::is_convertible_v<Parsed, std::string_view>) {
          columnar::FlatData<string_t>(values)[row] =
              duckdb::StringVector::AddStringOrBlob(values, columnar::Unowned(value));
        } else {
          duckdb::FlatVector::GetDataUnsafe<Parsed>(values)[row] = value;
        }
      });
    } catch (const InputError& error) {
      throw BadCellError(row_, error.State(), error.what());
    }
    return values;
  }

  duckdb::ClientContext& context_;
  Vector& cells_;
  size_t count_;
  /// The one that is being parsed.
  size_t row_ = 0;
};

}  // namespace

Vector Decode(duckdb::ClientContext& context, Vector& cells, size_t count, const sql::PostgresType& type,
              WireFormat format, const std::optional<LogicalType>& wanted) {
  const std::optional<LogicalType> exact = sql::DuckDbTypeOf(type.oid);
  if (count == 0) return Vector(wanted.value_or(exact.value_or(LogicalType::VARCHAR)));
  Decoder decoder(context, cells, count);
  if (type.element != 0) {
    Vector lists = decoder.Array(*sql::FindPostgresType(type.element), format, wanted);
    return wanted ? decoder.Cast(std::move(lists), *wanted) : std::move(lists);
  }
  const bool keeps_text = !wanted || !duckdb::TypeIsConstantSize(wanted->InternalType());
  Vector values = format == WireFormat::kText ? decoder.Text(type.oid, keeps_text) : decoder.Binary(type.oid);
  // A struct or a map is read from JSON by other rules than from text.
  if (exact && exact->IsJSONType()) {
    Vector json = decoder.Cast(std::move(values), *exact);
    return wanted ? decoder.Cast(std::move(json), *wanted) : std::move(json);
  }
  const LogicalType target = wanted                         ? *wanted
                             : type.oid == pg_oid::kNumeric ? NarrowestDecimal(values, count)
                                                            : exact.value_or(values.GetType());
  return decoder.Cast(std::move(values), target);
}

}  // namespace moulin::server::postgres
