#include "erase/rejected_rows.h"

#include <duckdb.hpp>
#include <roaring/roaring.hh>

#include "columnar/vectors.h"
#include "load/ledger/load_problems.h"
#include "pipe/reread.h"
#include "source/kafka/set_aside.h"
#include "table/lake/validation.h"

namespace moulin::erase {
namespace {

using catalog::LoadErrorRecord;

/// All that it holds. A message's key and headers are escaped in its URL, and its value may be in base64.
std::string TextOf(const LoadErrorRecord& error) {
  if (!error.url.starts_with("kafka://") || error.url.find('?') == std::string::npos) return error.raw;
  format::Arena bytes;
  kafka::Partition partition;
  const kafka::Record record = kafka::TakenBack(error, partition, bytes);
  std::string text = Formatted("{}\n{}", record.message.key.value_or(""), record.message.value.value_or(""));
  for (const kafka::Header& header : record.headers) text += Formatted("\n{}", header.value.value_or(""));
  return text;
}

/// A table that takes the rows which `table` refused for a value.
table::Table WithTextColumns(table::Table table) {
  table::Definition plain;
  std::vector<std::string> key;
  for (const iceberg::Field& column : table.definition.columns)
    plain.columns.push_back({plain.NewFieldId(), column.name, {iceberg::TypeId::kString}});
  for (const iceberg::Field& column : table.definition.KeyColumns()) key.push_back(column.name);
  table.definition = CompleteDefinition(plain, key, {}, {});
  return table;
}

/// Those of the text columns that `columns` name, in their types. What does not convert is NULL.
columnar::RowBuffer Typed(columnar::Engine& engine, const columnar::RowBuffer& texts, const columnar::Fields& columns) {
  columnar::RowBufferWriter out(engine, columns);
  texts.ForEach([&](duckdb::DataChunk& batch) {
    const auto typed = columnar::NewBatch(columns);
    for (size_t i = 0; i < columns.size(); ++i) {
      const size_t place = columnar::IndexOf(texts.Columns(), iceberg::FindField(texts.Columns(), columns[i].name)->id);
      std::string refusal;
      duckdb::VectorOperations::TryCast(engine.Context(), batch.data[place], typed->data[i], batch.size(), &refusal);
    }
    typed->SetCardinality(batch);
    out.Append(*typed);
  });
  return out.Finish();
}

enum class Verdict : uint8_t { kUnclear, kStays, kGoes };

/// For each of the rows, which have text columns.
std::vector<Verdict> Judge(columnar::Engine& engine, const columnar::RowBuffer& texts, const table::ErasedRows& erased,
                           const table::RowTest& test) {
  std::vector<Verdict> verdicts;
  if (texts.Empty()) return verdicts;
  const auto& keys = erased.Keys();
  Typed(engine, texts, keys ? keys->Rows().Columns() : test.columns).ForEach([&](duckdb::DataChunk& batch) {
    const size_t first = verdicts.size();
    for (size_t row = 0; row < batch.size(); ++row) {
      const auto is_null = [&](const duckdb::Vector& column) { return duckdb::FlatVector::IsNull(column, row); };
      verdicts.push_back(std::ranges::any_of(batch.data, is_null) ? Verdict::kUnclear : Verdict::kStays);
    }
    std::vector<uint32_t> found;
    if (keys) keys->Has()(batch, found);
    for (const uint32_t row : found) verdicts[first + row] = Verdict::kGoes;
  });
  if (const table::PositionsPtr passed = test.passing(Typed(engine, texts, test.columns), table::Nulls::kAreUnknown)) {
    for (const uint32_t row : *passed) verdicts[row] = Verdict::kGoes;
  }
  return verdicts;
}

}  // namespace

RejectedRows RejectedRowsOf(table::Transaction& transaction, const table::ErasedRows& rows, const table::RowTest& test,
                            const Traces& traces, const load::LoadHooks& hooks) {
  const ObjectId id = rows.GetTable().record.id;
  const std::vector<LoadErrorRecord> errors = transaction.Snapshot().LoadErrors(id);
  std::map<load::LoadErrorId, const LoadErrorRecord*> records;
  for (const LoadErrorRecord& error : errors) records[{error.loaded_at, load::IdOf(error)}] = &error;
  std::map<load::LoadErrorId, Verdict> verdicts;
  const table::Table lenient = WithTextColumns(rows.GetTable());
  for (load::RejectedBatch& batch : load::RejectedBatches(transaction.Snapshot(), id)) {
    const auto note = [&](std::span<load::RejectedRow> alike, const pipe::Reread& read, auto /*given*/) {
      const std::vector<Verdict> found = Judge(transaction.GetLake().Engine(), read.rows, rows, test);
      auto next = found.begin();
      for (size_t i = 0; i < alike.size(); ++i) {
        Verdict& verdict = verdicts[{batch.time, alike[i].error}];
        for (int64_t row = 0; row < read.counts[i]; ++row) verdict = std::max(verdict, *next++);
      }
    };
    try {
      pipe::ReadAgain(transaction, lenient, batch, records, hooks, note);
    } catch (const UnavailableError&) {
      // As when their schema registry is away. Their text then decides.
    }
  }
  RejectedRows found;
  for (const auto& [key, error] : records) {
    const bool is_unclear = verdicts[key] == Verdict::kUnclear;
    const std::string text = TextOf(*error);
    if (verdicts[key] == Verdict::kGoes || traces.AreIn(text, is_unclear ? Strength::kLikely : Strength::kTelling)) {
      found.going.insert(key);
    } else if (is_unclear && traces.AreIn(text, Strength::kFaint)) {
      ++found.unclear;
    }
  }
  return found;
}

load::LoadErrorIds RejectedRowsOf(catalog::Reader& snapshot, ObjectId database, const Traces& traces) {
  load::LoadErrorIds going;
  for (const LoadErrorRecord& error : snapshot.LoadErrors(database)) {
    if (traces.AreIn(TextOf(error), Strength::kTelling)) going.emplace(error.loaded_at, load::IdOf(error));
  }
  return going;
}

void ForgetRejectedRows(catalog::Writer& writer, ObjectId owner, const load::LoadErrorIds& going) {
  if (going.empty()) return;
  std::map<std::string, int64_t> by_problem;
  for (load::RejectedBatch& batch : load::RejectedBatches(writer, owner)) {
    const auto goes = [&](const load::RejectedRow& row) { return going.contains({batch.time, row.error}); };
    for (const load::RejectedRow& row : batch.rows) by_problem[row.problem] += goes(row) ? 1 : 0;
    if (std::erase_if(batch.rows, goes) > 0) load::PutRejectedBatch(writer, owner, batch);
  }
  const std::string summary = Formatted("a row was rejected {}", kErased);
  load::DeleteLoadErrors(writer, owner, going,
                         [&](catalog::LoadRecord& load, int64_t /*deleted*/) { load.error = summary; });
  for (auto& [name, problem] : load::LoadProblems(writer, owner)) {
    if (by_problem[name] == 0) continue;
    problem.rows -= by_problem[name];
    problem.error = summary;
    if (problem.rows > 0) load::PutLoadProblem(writer, owner, name, problem);
    if (problem.rows <= 0) load::DeleteLoadProblem(writer, owner, name);
  }
}

}  // namespace moulin::erase
