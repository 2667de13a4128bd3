#include <charconv>
#include <cmath>

#include "columnar/vectors.h"
#include "common/text/text.h"
#include "server/postgres/values/cells.h"
#include "server/postgres/values/numeric.h"
#include "server/postgres/wire/bytes.h"
#include "sql/postgres/arrays.h"

namespace moulin::server::postgres {
namespace {

namespace pg_oid = sql::pg_oid;
using duckdb::LogicalType;
using duckdb::string_t;
using duckdb::Vector;

template <typename T>
void PutDigits(std::string& out, T number, auto... format) {
  std::array<char, 64> digits;  // NOLINT(cppcoreguidelines-pro-type-member-init): only what is written is read.
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number, format...).ptr);
}

template <typename T>
void PutFloatText(std::string& out, T value) {
  if (!std::isfinite(value)) {
    out += std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
    return;
  }
  const T size = std::abs(value);
  const bool is_plain = size == 0 || (size >= T(1e-4) && size < T(sizeof(T) == 4 ? 1e6 : 1e15));
  PutDigits(out, value, is_plain ? std::chars_format::fixed : std::chars_format::scientific);
}

/// DuckDB has "(BC)" after the date.
void PutTimeText(std::string& out, std::string_view text, std::string_view zone) {
  constexpr std::string_view kEra = " (BC)";
  const size_t era = text.find(kEra);
  out += text.substr(0, era);
  if (era != std::string_view::npos) out += text.substr(era + kEra.size());
  if (!text.ends_with("infinity")) out += zone;
  if (era != std::string_view::npos) out += " BC";
}

void PutIntervalText(std::string& out, duckdb::interval_t interval) {
  bool after_negative = false;
  const auto begin_part = [&](int64_t value) {
    if (!out.empty()) out += ' ';
    if (std::exchange(after_negative, value < 0) && value > 0) out += '+';
  };
  for (const auto& [value, unit] :
       {std::pair(interval.months / 12, "year"), {interval.months % 12, "mon"}, {interval.days, "day"}}) {
    if (value == 0) continue;
    begin_part(value);
    out += Counted(value, unit);
  }
  if (interval.micros == 0 && !out.empty()) return;
  begin_part(interval.micros);
  const auto micros =
      interval.micros < 0 ? -static_cast<uint64_t>(interval.micros) : static_cast<uint64_t>(interval.micros);
  const uint64_t seconds = micros / 1'000'000;
  out += Formatted("{}{:02}:{:02}:{:02}.{:06}", interval.micros < 0 ? "-" : "", seconds / 3600, seconds / 60 % 60,
                   seconds % 60, micros % 1'000'000);
  out.erase(out.find_last_not_of('0') + 1);
  if (out.ends_with('.')) out.pop_back();
}

void PutByteaText(std::string& out, const string_t& bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  out += "\\x";
  for (const unsigned char byte : columnar::View(bytes)) {
    out += kDigits[byte >> 4];
    out += kDigits[byte & 15];
  }
}

void PutBits(std::string& out, std::string_view bits) {
  Put(out, static_cast<int32_t>(bits.size()));
  for (size_t i = 0; i < bits.size(); ++i) {
    if (i % 8 == 0) out += '\0';
    if (bits[i] == '1') out.back() = static_cast<char>(out.back() | (0x80 >> (i % 8)));
  }
}

void PutElementText(std::string& out, std::string_view text) {
  if (!text.empty() && text.find_first_of("{},\"\\ \t\n\r\v\f") == std::string_view::npos &&
      !EqualsIgnoreCase(text, "NULL")) {
    out += text;
    return;
  }
  out += '"';
  for (const char c : text) {
    if (c == '"' || c == '\\') out += '\\';
    out += c;
  }
  out += '"';
}

class Encoder {
 public:
  Encoder(duckdb::ClientContext& context, Vector& values, size_t count)
      : context_(context), values_(values), count_(count) {}

  Vector Text(uint32_t oid) {
    const auto time_text = [&](const LogicalType& type) {
      Vector typed = As(type);
      return Encoder(context_, typed, count_).TimeText("");
    };
    switch (oid) {
      case pg_oid::kBool:
        return Each<bool>(LogicalType::BOOLEAN, [](std::string& out, bool value) { out += value ? 't' : 'f'; });
      case pg_oid::kFloat4:
        return Each<float>(LogicalType::FLOAT, PutFloatText<float>);
      case pg_oid::kFloat8:
        return Each<double>(LogicalType::DOUBLE, PutFloatText<double>);
      case pg_oid::kBytea:
        return Each<string_t>(LogicalType::BLOB, PutByteaText);
      case pg_oid::kDate:
        return time_text(LogicalType::DATE);
      case pg_oid::kTimestamp:
        return time_text(LogicalType::TIMESTAMP);
      case pg_oid::kTimestampTz:
        return ZonedText();
      case pg_oid::kInterval:
        return Each<duckdb::interval_t>(LogicalType::INTERVAL, PutIntervalText);
      case pg_oid::kJson:
        return As(LogicalType::JSON());
      case pg_oid::kNumeric:
        return NumericText();
      case pg_oid::kInt2:
      case pg_oid::kInt4:
      case pg_oid::kInt8:
        return Each<int64_t>(LogicalType::BIGINT, [](std::string& out, int64_t value) { PutDigits(out, value); });
      default:
        return As(LogicalType::VARCHAR);
    }
  }

  Vector Binary(uint32_t oid) {
    switch (oid) {
      case pg_oid::kBool:
        return Each<bool>(LogicalType::BOOLEAN, Put<bool>);
      case pg_oid::kInt2:
        return Each<int16_t>(LogicalType::SMALLINT, Put<int16_t>);
      case pg_oid::kInt4:
        return Each<int32_t>(LogicalType::INTEGER, Put<int32_t>);
      case pg_oid::kOid:
        return Each<uint32_t>(LogicalType::UINTEGER, Put<uint32_t>);
      case pg_oid::kInt8:
        return Each<int64_t>(LogicalType::BIGINT, Put<int64_t>);
      case pg_oid::kFloat4:
        return Each<float>(LogicalType::FLOAT, Put<float>);
      case pg_oid::kFloat8:
        return Each<double>(LogicalType::DOUBLE, Put<double>);
      case pg_oid::kBytea:
        return As(LogicalType::BLOB);
      case pg_oid::kNumeric:
        return Each<string_t>(LogicalType::VARCHAR,
                              [](std::string& out, const string_t& text) { PutNumeric(out, columnar::View(text)); });
      case pg_oid::kVarbit:
        return Each<string_t>(LogicalType::VARCHAR,
                              [](std::string& out, const string_t& text) { PutBits(out, columnar::View(text)); });
      case pg_oid::kUuid:
        return Each<duckdb::hugeint_t>(LogicalType::UUID, [](std::string& out, duckdb::hugeint_t value) {
          out.resize(16);
          duckdb::BaseUUID::ToBlob(value, duckdb::data_ptr_cast(out.data()));
        });
      case pg_oid::kChar:
        return Each<string_t>(LogicalType::VARCHAR, [](std::string& out, const string_t& text) {
          out += text.Empty() ? '\0' : *text.GetData();
        });
      default:
        return BinaryTime(oid);
    }
  }

  Vector Array(const sql::PostgresType& element, WireFormat format) {
    const LogicalType& type = values_.GetType();
    const bool is_list = type.id() == duckdb::LogicalTypeId::LIST;
    Vector lists = is_list ? Vector(values_)
                           : As(type.id() == duckdb::LogicalTypeId::ARRAY ? duckdb::ArrayType::ConvertToList(type)
                                                                          : LogicalType::LIST(LogicalType::VARCHAR));
    lists.Flatten(count_);
    const size_t size = duckdb::ListVector::GetListSize(lists);
    Vector cells = Encode(context_, duckdb::ListVector::GetEntry(lists), size, element, format);
    cells.Flatten(size);
    const auto* texts = columnar::FlatData<string_t>(cells);
    const auto is_null = [&](size_t at) { return duckdb::FlatVector::IsNull(cells, at); };
    return Encoder(context_, lists, count_)
        .Each<duckdb::list_entry_t>(lists.GetType(), [&](std::string& out, duckdb::list_entry_t list) {
          const auto places = std::views::iota(list.offset, list.offset + list.length);
          if (format == WireFormat::kText) {
            out += '{';
            for (const size_t at : places) {
              if (at > list.offset) out += ',';
              is_null(at) ? void(out += "NULL") : PutElementText(out, columnar::View(texts[at]));
            }
            out += '}';
            return;
          }
          // The dimensions, whether there is a NULL, the type, and the one dimension's length and first index.
          for (const uint32_t word :
               {list.length > 0 ? 1U : 0U, std::ranges::any_of(places, is_null) ? 1U : 0U, element.oid})
            Put(out, word);
          if (list.length == 0) return;
          for (const uint32_t word : {static_cast<uint32_t>(list.length), 1U}) Put(out, word);
          for (const size_t at : places) {
            Put(out, is_null(at) ? -1 : static_cast<int32_t>(texts[at].GetSize()));
            if (!is_null(at)) out += columnar::View(texts[at]);
          }
        });
  }

 private:
  Vector BinaryTime(uint32_t oid) {
    const auto put_timestamp = [](std::string& out, duckdb::timestamp_t time) {
      const bool is_finite = duckdb::Timestamp::IsFinite(time) && time.value > INT64_MIN + kEpochMicros;
      Put<int64_t>(out, is_finite ? time.value - kEpochMicros : time.value > 0 ? INT64_MAX : INT64_MIN);
    };
    switch (oid) {
      case pg_oid::kDate:
        return Each<duckdb::date_t>(LogicalType::DATE, [](std::string& out, duckdb::date_t date) {
          const bool is_finite = duckdb::Date::IsFinite(date) && date.days > INT32_MIN + kEpochDays;
          Put<int32_t>(out, is_finite ? date.days - kEpochDays : date.days > 0 ? INT32_MAX : INT32_MIN);
        });
      case pg_oid::kTime:
        return Each<int64_t>(LogicalType::TIME, Put<int64_t>);
      case pg_oid::kTimeTz:
        return Each<duckdb::dtime_tz_t>(LogicalType::TIME_TZ, [](std::string& out, duckdb::dtime_tz_t time) {
          Put<int64_t>(out, time.time().micros);
          Put<int32_t>(out, -time.offset());
        });
      case pg_oid::kTimestamp:
        return Each<duckdb::timestamp_t>(LogicalType::TIMESTAMP, put_timestamp);
      case pg_oid::kTimestampTz:
        return Each<duckdb::timestamp_t>(LogicalType::TIMESTAMP_TZ, put_timestamp);
      case pg_oid::kInterval:
        return Each<duckdb::interval_t>(LogicalType::INTERVAL, [](std::string& out, duckdb::interval_t interval) {
          Put(out, interval.micros);
          Put(out, interval.days);
          Put(out, interval.months);
        });
      default:
        return Text(oid);
    }
  }

  Vector TimeText(std::string_view zone) {
    return Each<string_t>(LogicalType::VARCHAR, [&](std::string& out, const string_t& text) {
      PutTimeText(out, columnar::View(text), zone);
    });
  }

  Vector NumericText() {
    const LogicalType& type = values_.GetType();
    if (type.id() != duckdb::LogicalTypeId::DECIMAL ||
        duckdb::DecimalType::GetScale(type) < duckdb::DecimalType::GetWidth(type))
      return As(LogicalType::VARCHAR);
    // DuckDB has no zero before the point of such a type.
    return Each<string_t>(LogicalType::VARCHAR, [](std::string& out, const string_t& text) {
      out += columnar::View(text);
      out.insert(out.find('.'), "0");
    });
  }

  Vector ZonedText() {
    Vector zoned = As(LogicalType::TIMESTAMP_TZ);
    const std::string zone = context_.GetClientProperties().time_zone;
    if (zone != "UTC" && zone != "Etc/UTC") return Encoder(context_, zoned, count_).TimeText("");
    // A calendar would take several times as long.
    Vector plain(LogicalType::TIMESTAMP, nullptr);
    plain.Reinterpret(zoned);
    return Encoder(context_, plain, count_).TimeText("+00");
  }

  Vector As(const LogicalType& type) {
    if (values_.GetType() == type) return Vector(values_);
    Vector cast(type, count_);
    duckdb::VectorOperations::Cast(context_, values_, cast, count_);
    return cast;
  }

  /// `put` appends a value of `type`, stored as T, to an empty string.
  template <typename T, typename Put>
  Vector Each(const LogicalType& type, const Put& put) {
    Vector typed = As(type);
    Vector cells(LogicalType::BLOB, count_);
    duckdb::FlatVector::Validity(cells).SetAllInvalid(count_);
    auto* data = columnar::FlatData<string_t>(cells);
    std::string cell;
    columnar::ForEachStored<T>(typed, count_, [&](size_t row, const T& value) {
      cell.clear();
      put(cell, value);
      const string_t bytes = columnar::Unowned(cell);
      data[row] = bytes.IsInlined() ? bytes : duckdb::StringVector::AddStringOrBlob(cells, bytes);
      duckdb::FlatVector::Validity(cells).SetValidUnsafe(row);
    });
    return cells;
  }

  duckdb::ClientContext& context_;
  Vector& values_;
  size_t count_;
};

}  // namespace

Vector Encode(duckdb::ClientContext& context, Vector& values, size_t count, const sql::PostgresType& type,
              WireFormat format) {
  if (count == 0) return Vector(LogicalType::BLOB);
  Encoder encoder(context, values, count);
  if (type.element != 0) return encoder.Array(*sql::FindPostgresType(type.element), format);
  if (const uint32_t element = sql::BinaryElementOf(type); element != 0 && format == WireFormat::kBinary) {
    Vector lists = sql::SplitVectors(values, count);
    return Encoder(context, lists, count).Array(*sql::FindPostgresType(element), format);
  }
  return format == WireFormat::kText ? encoder.Text(type.oid) : encoder.Binary(type.oid);
}

}  // namespace moulin::server::postgres
