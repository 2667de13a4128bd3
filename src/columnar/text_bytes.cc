#include "columnar/text_bytes.h"

#include <duckdb.hpp>
#include <duckdb/common/operator/cast_operators.hpp>
#include <duckdb/function/cast/cast_function_set.hpp>
#include <duckdb/main/config.hpp>

#include "columnar/vectors.h"
#include "common/text/utf8.h"

namespace moulin::columnar {
namespace {

using duckdb::CastParameters;
using duckdb::idx_t;
using duckdb::LogicalType;
using duckdb::string_t;
using duckdb::Vector;

bool ToText(Vector& source, Vector& result, idx_t count, CastParameters& parameters) {
  bool all = true;
  duckdb::UnaryExecutor::ExecuteWithNulls<string_t, string_t>(
      source, result, count, [&](string_t bytes, duckdb::ValidityMask& valid, idx_t row) {
        if (IsUtf8(View(bytes))) return bytes;
        duckdb::HandleCastError::AssignError(
            "the bytes are not UTF-8, so they are not text; keep them as a BLOB, or use TRY_CAST for NULL", parameters);
        all = false;
        valid.SetInvalid(row);
        return string_t();
      });
  duckdb::StringVector::AddHeapReference(result, source);
  return all;
}

struct FromText final : duckdb::BoundCastData {
  explicit FromText(duckdb::BoundCastInfo bound) : cast(std::move(bound)) {}
  duckdb::unique_ptr<duckdb::BoundCastData> Copy() const override { return duckdb::make_uniq<FromText>(cast.Copy()); }

  duckdb::BoundCastInfo cast;
};

/// To text, and then on as text is cast.
duckdb::BoundCastInfo BindThroughText(duckdb::BindCastInput& input, const LogicalType& /*from*/,
                                      const LogicalType& to) {
  const auto cast = [](Vector& source, Vector& result, idx_t count, CastParameters& parameters) {
    Vector text(LogicalType::VARCHAR, count);
    const bool all = ToText(source, text, count, parameters);
    const duckdb::BoundCastInfo& rest = parameters.cast_data->Cast<FromText>().cast;
    CastParameters inner(parameters, rest.cast_data.get(), parameters.local_state);
    return rest.function(text, result, count, inner) && all;
  };
  const auto start = [](duckdb::CastLocalStateParameters& parameters) {
    const duckdb::BoundCastInfo& rest = parameters.cast_data->Cast<FromText>().cast;
    duckdb::CastLocalStateParameters inner(parameters, rest.cast_data.get());
    return rest.init_local_state != nullptr ? rest.init_local_state(inner) : nullptr;
  };
  return {cast, duckdb::make_uniq<FromText>(input.GetCastFunction(LogicalType::VARCHAR, to)), start};
}

}  // namespace

iceberg::Type TextBytes() { return {.id = iceberg::TypeId::kBinary, .length = -1}; }

LogicalType TextBytesType() {
  LogicalType type(duckdb::LogicalTypeId::BLOB);
  type.SetAlias("BYTES");
  return type;
}

void RegisterTextBytes(duckdb::DuckDB& database) {
  duckdb::CastFunctionSet& casts = duckdb::CastFunctionSet::Get(*database.instance);
  const LogicalType bytes = TextBytesType();
  // A function that takes either a BLOB or text gets the BLOB.
  constexpr int64_t kCostOfText = 200;
  casts.RegisterCastFunction(bytes, LogicalType::BLOB, duckdb::DefaultCasts::ReinterpretCast, 1);
  casts.RegisterCastFunction(LogicalType::BLOB, bytes, duckdb::DefaultCasts::ReinterpretCast, 2);
  casts.RegisterCastFunction(LogicalType::VARCHAR, bytes, duckdb::DefaultCasts::ReinterpretCast);
  casts.RegisterCastFunction(bytes, LogicalType::VARCHAR, ToText, kCostOfText);
  casts.RegisterCastFunction(bytes, LogicalType::JSON(), BindThroughText);
}

}  // namespace moulin::columnar
