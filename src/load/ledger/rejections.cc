#include "load/ledger/rejections.h"

#include "catalog/json_encoding.h"
#include "common/text/text.h"
#include "load/ledger/load_problems.h"
#include "load/table_state.h"

namespace moulin::format {

NLOHMANN_JSON_SERIALIZE_ENUM(RawForm, {{RawForm::kUnfit, "unfit"},
                                       {RawForm::kAsGiven, "as-given"},
                                       {RawForm::kTexts, "texts"},
                                       {RawForm::kValues, "values"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Spelling, header, separator, quote, escape, decimal_mark, date_order,
                                                path, modified, line_end)

}  // namespace moulin::format

namespace moulin::load {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RejectedRow, error, problem, spelling, form, part, is_first_half,
                                                places)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RejectedBatch, source, columns, query, spellings, rows)

namespace {

std::string RejectedKind(ObjectId table) { return StateKind(table, "rejected"); }

}  // namespace

std::string IdOf(const catalog::LoadErrorRecord& error) {
  return Fingerprint(Formatted("{}\n{}\n{}", error.url, error.line.value_or(-1), error.raw));
}

void DeleteLoadErrors(catalog::Writer& writer, ObjectId table, const LoadErrorIds& going,
                      const std::function<void(catalog::LoadRecord&, int64_t deleted)>& amend) {
  std::map<std::string, std::vector<catalog::LoadErrorRecord>> left;
  std::map<std::string, int64_t> deleted;
  for (catalog::LoadErrorRecord& error : writer.LoadErrors(table)) {
    if (going.contains({error.loaded_at, IdOf(error)})) {
      ++deleted[error.url];
    } else {
      left[error.url].push_back(std::move(error));
    }
  }
  for (const auto& [url, count] : deleted) {
    std::optional<catalog::LoadRecord> load = writer.FindLoad(table, url);
    writer.DeleteLoad(table, url);
    for (const catalog::LoadErrorRecord& error : left[url]) writer.AddLoadError(table, error);
    if (!load) continue;
    amend(*load, count);
    writer.PutLoad(table, *load);
  }
}

void Rejections::Add(const std::string& place, catalog::LoadErrorRecord error, std::span<const format::BadRow> rows,
                     const format::Spelling& spelling, const std::string& summary) {
  const std::string problem = RowsProblemName(place);
  Count& count = counts_.try_emplace(problem, ValidUtf8(place), ValidUtf8(summary)).first->second;
  count.rows += std::ssize(rows);
  if (batch_.spellings.empty() || batch_.spellings.back() != spelling) batch_.spellings.push_back(spelling);
  const std::string id = IdOf(error);
  for (const format::BadRow& row : rows) {
    batch_.rows.push_back(
        {id, problem, batch_.spellings.size() - 1, row.form, row.part, row.is_first_half, {{TxnId(), row.position}}});
  }
  bytes_ +=
      sizeof(error) + (rows.size() * sizeof(RejectedRow)) + error.url.size() + error.error.size() + error.raw.size();
  errors_.push_back(std::move(error));
}

void Rejections::Add(Rejections later) {
  for (RejectedRow& row : later.batch_.rows) {
    row.spelling += batch_.spellings.size();
    batch_.rows.push_back(std::move(row));
  }
  std::ranges::move(later.batch_.spellings, std::back_inserter(batch_.spellings));
  std::ranges::move(later.errors_, std::back_inserter(errors_));
  for (auto& [name, count] : later.counts_) {
    if (const auto [known, is_new] = counts_.try_emplace(name, count); !is_new) known->second.rows += count.rows;
  }
  bytes_ += later.bytes_;
}

void Rejections::RecordOnCommit(table::Transaction& transaction, const Copy& copy, bool are_problems) && {
  if (errors_.empty()) return;
  if (!are_problems) counts_.clear();
  batch_.source =
      EncodeOrigin({.format = copy.source.format, .type = copy.source.type, .address = copy.source.address});
  batch_.columns = copy.columns;
  batch_.query = copy.query;
  transaction.OnCommit([table = transaction.GetTable(copy.table)->record.id, all = std::move(*this)](
                           catalog::Writer& writer, table::CommitInfo& info) {
    for (catalog::LoadErrorRecord error : all.errors_) {
      error.loaded_at = info.time;
      writer.AddLoadError(table, error);
    }
    const bool has_rows = info.transactions.contains(table);
    const TxnId txn = has_rows ? info.transactions.at(table) : writer.FindTable(table)->last_txn;
    RejectedBatch batch = all.batch_;
    batch.time = info.time;
    batch.name = Formatted("{:019}-{:019}-{}", txn.value, info.time, NewUuid());
    for (RejectedRow& row : batch.rows) row.places = {{txn, has_rows ? row.places.front().second : INT64_MAX}};
    PutRejectedBatch(writer, table, batch);
    const auto problems = all.counts_.empty() ? std::map<std::string, LoadProblem>() : LoadProblems(writer, table);
    for (const auto& [name, count] : all.counts_) {
      LoadProblem problem =
          problems.contains(name)
              ? problems.at(name)
              : LoadProblem{table::ProblemKind::kRowsRejected, count.place, count.summary, 0, "", info.time};
      problem.rows += count.rows;
      PutLoadProblem(writer, table, name, problem);
    }
  });
}

std::vector<RejectedBatch> RejectedBatches(catalog::Reader& reader, ObjectId table) {
  std::vector<RejectedBatch> batches;
  for (const catalog::StateRecord& state : reader.States(RejectedKind(table))) {
    batches.push_back(catalog::FromJson<RejectedBatch>(state.body, "rejected rows"));
    batches.back().name = state.name;
    batches.back().time = state.at;
  }
  return batches;
}

void PutRejectedBatch(catalog::Writer& writer, ObjectId table, const RejectedBatch& batch) {
  if (batch.rows.empty()) return writer.DeleteState(RejectedKind(table), batch.name);
  writer.PutState(RejectedKind(table), {batch.name, batch.time, catalog::ToJson(batch)});
}

void ForgetRejections(catalog::Writer& writer, ObjectId table, Millis before) {
  for (const catalog::StateRecord& state : writer.States(RejectedKind(table))) {
    if (state.at < before) writer.DeleteState(RejectedKind(table), state.name);
  }
}

}  // namespace moulin::load
