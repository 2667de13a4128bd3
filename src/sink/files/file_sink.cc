#include "sink/files/file_sink.h"

#include <duckdb.hpp>

#include "catalog/sql_name.h"
#include "columnar/json_text.h"
#include "columnar/parquet/parquet_encoder.h"
#include "common/error.h"
#include "common/text/text.h"
#include "compute/jobs.h"
#include "connector/fed_streams.h"
#include "storage/url.h"
#include "stream/consume.h"
#include "stream/debezium.h"
#include "table/commit/new_files.h"
#include "table/model/change_columns.h"

namespace moulin::sink {
namespace {

void WriteParquet(columnar::Engine& engine, std::unique_ptr<storage::ObjectWriter> out, columnar::RowBuffer rows) {
  columnar::ParquetFileWriter file(std::move(out));
  while (!rows.Empty()) {
    file.Append(columnar::EncodedRowGroup(engine, rows.TakeFront(columnar::kRowGroupRows, engine.WorkMemory()), {}));
  }
  file.Finish();
}

void WriteLines(table::Transaction& transaction, const table::TablePtr& table, bool debezium,
                storage::ObjectWriter& out, const columnar::RowBuffer& rows) {
  stream::DebeziumEncoder encoder(transaction, table);
  std::vector<std::string> names;
  for (const iceberg::Field& column : rows.Columns()) names.push_back(column.name);
  rows.ForEach([&](duckdb::DataChunk& stored) {
    const auto batch = columnar::WithJsonTypes(stored, rows.Columns(), table->definition.json);
    if (debezium) return out.Append(encoder.Encode(*batch));
    std::string lines;
    for (const std::string& object : columnar::JsonObjects(*batch, names)) lines.append(object).push_back('\n');
    return out.Append(lines);
  });
  out.Append(encoder.Finish());
  out.Finish();
}

/// The places in PipeState::unpublished. The last two let its rows be read again.
enum NotePlace : uint8_t { kTicket, kUrl, kStreamBefore, kThrough };

/// An empty file beside a hidden one, which outlasts its renaming. Without either, the folder is out of reach, and that
/// is no sign that a reader has taken the file.
std::string WitnessOf(const std::string& ticket) { return ticket + "-seen"; }

/// A file that nobody sees yet: in a folder it has a hidden name, and in a bucket it is an upload that has not been
/// completed. Either becomes the file in one step that cannot be repeated. It is removed unless its commit may have
/// landed.
class Unpublished {
 public:
  Unpublished(table::Transaction& transaction, const volume::Volume& volume, ObjectId pipe, std::string url)
      : url_(std::move(url)), files_(transaction.GetLake()) {
    if (!volume.IsLocal()) {
      bucket_ = volume::BucketOf(transaction, volume);
      auto staged = bucket_->Stage(url_);
      ticket_ = std::move(staged.ticket);
      writer_ = std::move(staged.writer);
      return;
    }
    const std::string hidden = Formatted("{}/.moulin-{:016x}-", volume.location, pipe.value);
    for (const storage::ObjectInfo& file : volume.store->List(volume.location, false)) {
      // Left by a run that was killed before its commit.
      const bool stale = file.url.starts_with(hidden) && file.modified < transaction.GetLake().Now() - kDay;
      if (stale) volume.store->Delete(file.url);
    }
    ticket_ = files_.Add(hidden + NewUuid());
    volume.store->Create(files_.Add(WitnessOf(ticket_)))->Finish();
    writer_ = volume.store->Create(ticket_);
  }

  ~Unpublished() {
    try {
      if (bucket_ && !kept_) bucket_->Discard(url_, ticket_);
    } catch (const Error&) {
      // It stays, unseen, until the bucket's lifecycle rule removes it.
    }
  }

  /// As PipeState::unpublished.
  std::vector<std::string> Note(const stream::StreamRead& read) const {
    return {ticket_, url_, read.stream.record.definition, std::to_string(read.range.through.value)};
  }
  std::unique_ptr<storage::ObjectWriter> TakeWriter() { return std::move(writer_); }

  void CommitWith(table::Transaction& transaction) {
    files_.Sync();
    try {
      files_.KeepIfLanded([&] { transaction.Commit(); });
    } catch (const UnknownOutcomeError&) {
      kept_ = true;
      throw;
    }
    kept_ = true;
  }

 private:
  std::string url_;
  table::NewFiles files_;
  std::shared_ptr<storage::BucketStore> bucket_;
  std::string ticket_;
  std::unique_ptr<storage::ObjectWriter> writer_;
  bool kept_ = false;
};

bool AwaitsUpload(const connector::Pipe& pipe) {
  return !pipe.state.unpublished.empty() && storage::IsBucketUrl(pipe.state.unpublished[kUrl]);
}

/// Puts the stream back to before a file that was lost. If the binlog no longer has the rows, it is then stale.
void TakeBack(table::Transaction& transaction, const connector::Pipe& pipe) {
  const std::vector<std::string>& note = pipe.state.unpublished;
  stream::Stream stream = stream::GetStream(transaction, pipe.state.input);
  const stream::StreamState before = stream::Stream::From({.definition = note.at(kStreamBefore)}).state;
  const stream::StreamState& now = stream.state;
  const bool unmoved = now.table == before.table && now.binlog_epoch == before.binlog_epoch &&
                       now.offsets.units.empty() && now.offsets.rest.txn.value == ParseInteger(note.at(kThrough));
  catalog::JobRecord job = connector::JobOf(pipe, transaction.GetObjects().Now());
  job.error = Formatted("the {} {} was {} before it was completed; ", AwaitsUpload(pipe) ? "upload of" : "file",
                        note[kUrl], AwaitsUpload(pipe) ? "aborted" : "lost");
  if (unmoved) {
    job.error += Formatted("stream {} gives its rows again", stream.Name());
    stream.state.offsets = before.offsets;
    stream.state.seeding_spec = before.seeding_spec;
    transaction.GetObjects().Update(stream.Encoded());
  } else {
    const auto from = before.offsets.AnyUnseeded() ? std::nullopt : before.offsets.ReadThrough();
    job.error += Formatted(
        "the stream has been moved since, so to write its rows, drop the pipe, run ALTER STREAM {} RESET{}, and create "
        "the pipe again",
        AsSql(stream.record.name), from ? Formatted(" TO {}", from->value) : "");
  }
  compute::RecordJob(transaction, std::move(job));
}

/// False if it cannot be told what became of the file.
bool PublishInFolder(table::Transaction& transaction, const std::vector<std::string>& note) {
  storage::ObjectStore& store = transaction.GetLake().Files();
  const std::string& ticket = note[kTicket];
  // One answer for all three names.
  const std::vector<storage::ObjectInfo> files = store.List(ticket.substr(0, ticket.rfind('/')), false);
  const auto has = [&](const std::string& url) {
    return std::ranges::count(files, url, &storage::ObjectInfo::url) > 0;
  };
  if (has(ticket)) store.Move(ticket, note[kUrl]);
  transaction.AfterCommit([&store, ticket] { store.Delete(WitnessOf(ticket)); });
  // A note in format version 1 has no witness, and outlasts its file.
  return has(ticket) || has(WitnessOf(ticket)) || has(note[kUrl]) || note.size() <= kStreamBefore;
}

/// Publishes the pipe's last file, and then forgets it.
void Settle(const table::Lake& lake, ObjectId id) {
  table::RunTransaction(lake, [&](table::Transaction& transaction) {
    auto pipe = connector::FindPipe(transaction, id);
    if (!pipe || pipe->state.unpublished.empty()) return;
    if (AwaitsUpload(*pipe)) {
      PublishExport(transaction, *pipe);
    } else if (!PublishInFolder(transaction, pipe->state.unpublished)) {
      throw UnavailableError(
          "the folder that holds the rows of {} is out of reach; if it is lost, CREATE OR REPLACE PIPE writes them "
          "again",
          pipe->state.unpublished[kUrl]);
    }
    pipe->state.unpublished.clear();
    connector::SavePipe(transaction, *pipe);
  });
}

}  // namespace

const std::vector<std::string>& ExportFormats() {
  static const std::vector<std::string> kFormats = {"DEBEZIUM_JSON", "JSON", "PARQUET"};
  return kFormats;
}

columnar::Fields ExportedColumns(const table::Table& table) {
  columnar::Fields columns = table::WithChangeColumns(table.definition.columns);
  // An old row may be NULL in a column that has since become NOT NULL.
  for (iceberg::Field& column : columns) column.required = false;
  return columns;
}

void PublishExport(table::Transaction& transaction, const connector::Pipe& pipe) {
  const std::vector<std::string>& note = pipe.state.unpublished;
  if (AwaitsUpload(pipe)) {
    // The volume may have been replaced by one elsewhere.
    volume::Volume volume =
        volume::Volume::From(transaction.GetObjects().Get(catalog::ObjectKind::kVolume, pipe.state.output));
    volume.location = note[kUrl];
    const auto bucket = volume::BucketOf(transaction, volume);
    if (!bucket->Publish(note[kUrl], note[kTicket])) TakeBack(transaction, pipe);
    transaction.AfterCommit([bucket, note] { bucket->Release(note[kUrl], note[kTicket]); });
  } else if (!note.empty() && !PublishInFolder(transaction, note)) {
    TakeBack(transaction, pipe);
  }
}

int64_t ExportChanges(const table::Lake& lake, ObjectId id) {
  Settle(lake, id);
  table::Transaction transaction(lake);
  auto pipe = connector::FindPipe(transaction, id);
  if (!pipe) return 0;
  // Another process may have committed a file since, if this one lost its lock.
  if (!pipe->state.unpublished.empty()) return 0;
  const stream::Stream stream = stream::GetStream(transaction, pipe->state.input);
  connector::CheckNotStale(transaction, stream);
  const stream::StreamRead read = stream::OpenStream(transaction, stream);
  const columnar::Fields columns = ExportedColumns(*read.range.table);
  const columnar::RowBuffer rows = columnar::Collect(
      lake.Engine(), columns,
      columnar::PiecesOf(stream::PlanChanges(lake, read.range, read.type, {columns}).parts, {columns}));

  if (rows.Empty()) {
    stream::Consume(transaction, read);
    transaction.Commit();
    return 0;
  }

  const volume::Volume volume = pipe->OpenVolume(transaction);
  const std::string& format = pipe->state.output_format;
  // The pipe's version rises with every file, so names sort in order even after a reset of the stream.
  const std::string url =
      Formatted("{}/changes-{:013}-{:012}-txn{}.{}", volume.location, pipe->record.created_at, pipe->record.version,
                read.range.through.value, format == "PARQUET" ? "parquet" : "json");
  Unpublished file(transaction, volume, id, url);
  if (format == "PARQUET") {
    WriteParquet(lake.Engine(), file.TakeWriter(), rows);
  } else {
    WriteLines(transaction, read.range.table, format == "DEBEZIUM_JSON", *file.TakeWriter(), rows);
  }
  pipe->state.unpublished = file.Note(read);
  connector::NoteBatch(transaction, *pipe, {.rows = rows.Rows()});
  stream::Consume(transaction, read);
  file.CommitWith(transaction);
  Settle(lake, id);
  return rows.Rows();
}

}  // namespace moulin::sink
