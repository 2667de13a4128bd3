#include "pipe/staging.h"

#include <duckdb.hpp>

#include "columnar/vectors.h"
#include "common/format.h"
#include "common/parallel.h"
#include "pipe/evolution.h"
#include "table/change_columns.h"

namespace moulin::pipe {
namespace {

using columnar::RowBuffer;

/// A file's rows with all of the table's columns and the staging columns, and defaults where the file had nothing.
RowBuffer Completed(columnar::Engine& engine, const table::Table& table, FileRows read, const LoadHooks& hooks) {
  const columnar::Fields columns = table::WithStagingColumns(table.definition.columns);
  const columnar::Fields given = read.rows.Columns();
  const auto has_default = [&](FieldId column) { return table.definition.defaults.contains(column); };
  if (given == columns && std::ranges::none_of(read.absent, has_default)) return std::move(read.rows);
  columnar::RowBufferWriter out(engine, columns);
  while (!read.rows.Empty()) {
    // Each batch is let go of before its successor is kept, so that the two do not both count against memory.
    const auto batch = read.rows.TakeFront(0, 0).Batches().front()->Load();
    auto whole = std::make_unique<duckdb::DataChunk>();
    for (const iceberg::Field& column : columns) {
      const size_t index = columnar::IndexOf(given, column.id);
      const auto fallback = table.definition.defaults.find(column.id);
      if (index < given.size() && !read.absent.contains(column.id)) {
        whole->data.emplace_back(batch->data[index]);
        continue;
      }
      duckdb::Vector& values = whole->data.emplace_back(columnar::ToDuckDb(column.type), batch->size());
      if (fallback == table.definition.defaults.end()) {
        columnar::SetAllNull(values);
      } else {
        hooks.evaluate(fallback->second, batch->size(), values);
      }
      values.Flatten(batch->size());
    }
    whole->SetCardinality(*batch);
    out.Adopt(std::move(whole));
  }
  return out.Finish();
}

}  // namespace

Staging::Staging(table::Transaction& transaction, const Copy& copy, std::span<const Portion> portions, bool each_alone,
                 const LoadHooks& hooks)
    : transaction_(transaction),
      copy_(copy),
      portions_(portions),
      each_alone_(each_alone),
      hooks_(hooks),
      table_(transaction.GetTable(copy.table)),
      failed_(portions.size()) {
  outcomes_.reserve(portions.size());
  for (const Portion& portion : portions) {
    outcomes_.push_back({portion.file, portion.name});
    total_bytes_ += portion.file.size;
  }
}

size_t Staging::GroupEnd(size_t first, size_t end) const {
  constexpr int64_t kSmall = 8 << 20;
  constexpr size_t kMostAtOnce = 256;
  size_t next = first + 1;
  while (next < std::min(end, first + kMostAtOnce) &&
         std::max(portions_[next].file.size, portions_[first].file.size) < kSmall) {
    ++next;
  }
  return next;
}

void Staging::ForEach(size_t first, size_t end, const std::function<void(size_t)>& work) {
  while (first < end) {
    std::vector<std::exception_ptr> failures(GroupEnd(first, end) - first);
    ParallelFor(Engine().Threads(), failures.size(), [&](size_t i) {
      try {
        if (!failed_[first + i]) work(first + i);
      } catch (const Error&) {
        failures[i] = std::current_exception();
      }
    });
    for (const std::exception_ptr& failure : failures) {
      if (failure) Fail(first, failure);
      ++first;
    }
  }
}

FileRows Staging::Read(size_t portion, const LoadTarget& target, table::Definition* evolving) {
  const auto on_progress = [this](int64_t bytes) {
    if (hooks_.progress) hooks_.progress(std::min(read_bytes_ += bytes, total_bytes_), total_bytes_);
  };
  const ReadOptions options{copy_.continue_on_error, on_progress};
  FileRows read = evolving != nullptr ? ReadEvolving(Engine(), portions_[portion], target, options, *evolving)
                                      : portions_[portion].read(target, options);
  // Every rejected row has to stay somewhere, as the file may be purged.
  if (read.rejected > std::ssize(read.bad_rows)) {
    throw InputError("{}: {} rows are bad, which is more than load_errors keeps; the first, on line {}: {}",
                     portions_[portion].name, read.rejected, read.bad_rows.at(0).line, read.bad_rows.at(0).error);
  }
  return read;
}

void Staging::Fail(size_t portion, const std::exception_ptr& failure) {
  if (!Tolerant()) std::rethrow_exception(failure);
  FileOutcome& outcome = outcomes_[portion];
  failed_[portion] = true;
  try {
    std::rethrow_exception(failure);
  } catch (const InputError& error) {
    outcome.status = kLoadFailed;
    outcome.error = error.what();
  } catch (const UnavailableError& error) {
    if (!each_alone_) outcome.status = kLoadFailed;
    outcome.error = error.what();
  }
}

void Staging::Succeed(size_t portion, int64_t rows, std::vector<BadRow> bad_rows, std::string_view unit) {
  FileOutcome& outcome = outcomes_[portion];
  outcome.status = kLoaded;
  outcome.rows_loaded = rows;
  outcome.rows_rejected = std::ssize(bad_rows);
  outcome.bad_rows = std::move(bad_rows);
  if (outcome.bad_rows.empty()) return;
  const BadRow& first = outcome.bad_rows.front();
  outcome.error =
      Formatted("{} {}{}: {}", unit, first.line, first.column.empty() ? "" : ", column " + first.column, first.error);
}

void Staging::Evolve(const table::Definition& definition) {
  transaction_.AlterTable(table_->record.id, definition);
  table_ = transaction_.GetTable(copy_.table);
}

void Staging::StageRows(FileRows rows) {
  transaction_.Stage(table_->record.id, Completed(Engine(), *table_, std::move(rows), hooks_),
                     copy_.overwrite ? "COPY OVERWRITE" : "COPY");
}

}  // namespace moulin::pipe
