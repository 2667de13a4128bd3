#include "catalog/json_encoding.h"
#include "catalog/sql_name.h"
#include "columnar/json_text.h"
#include "columnar/parquet/parquet_encoder.h"
#include "columnar/parquet/parquet_file_writer.h"
#include "compute/jobs.h"
#include "connector/sink.h"
#include "storage/url.h"
#include "stream/debezium.h"

namespace moulin::sink {
namespace {

using connector::Pipe;
using storage::Publication;

/// This sink's checkpoint. A file is written where nobody sees it, this is committed with its stream's offset, and only
/// then does the file get its name.
struct FileSeries {
  /// Names have these two, so they sort in order even after a reset of the stream. The first is when the series began.
  Millis series = 0;
  int64_t next_file = 0;
  /// Of a file whose rows are committed, but which may not have its name yet. Empty if there is none.
  std::string ticket;
  std::string url;
  /// What lets its rows be read again: the stream's record before it, and its last transaction.
  std::string stream_before;
  int64_t through = 0;

  void ForgetFile() { *this = {series, next_file}; }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(FileSeries, series, next_file, ticket, url, stream_before, through)

connector::Checkpoint CheckpointOf(const Pipe& pipe) { return {pipe.record.id, "files"}; }

FileSeries SeriesOf(catalog::Reader& reader, const Pipe& pipe) {
  const std::string stored = CheckpointOf(pipe).Read(reader);
  if (stored.empty()) return {pipe.record.created_at, 1};
  return catalog::FromJson<FileSeries>(stored, "the files of pipe " + pipe.Name());
}

connector::CheckpointMove MoveTo(table::Transaction& transaction, const Pipe& pipe, const FileSeries& files) {
  return {CheckpointOf(pipe), CheckpointOf(pipe).Read(transaction.Snapshot()), catalog::ToJson(files)};
}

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

/// Puts the stream back to before a file that was lost. If the binlog no longer has the rows, it is then stale.
void TakeBack(table::Transaction& transaction, const Pipe& pipe, const FileSeries& files) {
  stream::Stream stream = stream::GetStream(transaction, pipe.state.input);
  const stream::StreamState before = stream::Stream::From({.definition = files.stream_before}).state;
  const stream::StreamState& now = stream.state;
  const bool unmoved = now.table == before.table && now.binlog_epoch == before.binlog_epoch &&
                       now.offsets.units.empty() && now.offsets.rest.txn.value == files.through;
  catalog::JobRecord job = JobOf(pipe, transaction.GetObjects().Now());
  const bool is_upload = storage::IsBucketUrl(files.url);
  job.error = Formatted("the {} {} was {} before it was completed; ", is_upload ? "upload of" : "file", files.url,
                        is_upload ? "aborted" : "lost");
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

/// Gives the last file its name. The commit has to forget the file, or drop the pipe.
Publication PublishLast(table::Transaction& transaction, const Pipe& pipe, const FileSeries& files) {
  // The volume may have been replaced by one elsewhere, or dropped. Only a bucket needs it, for its connection.
  volume::Volume volume;
  if (storage::IsBucketUrl(files.url)) {
    volume = volume::Volume::From(transaction.GetObjects().Get(catalog::ObjectKind::kVolume, pipe.state.output));
  }
  volume.location = files.url;
  const auto store = OpenVolume(transaction, volume).store;
  const Publication publication = store->Publish(files.url, files.ticket);
  transaction.AfterCommit([store, files] { store->Release(files.url, files.ticket); });
  // A file without that record is from a release that left no trace of having been published, nor a way to write it
  // again.
  return files.stream_before.empty() ? Publication::kDone : publication;
}

/// Publishes the pipe's last file, and then forgets it.
void Settle(const connector::PipeRun& run) {
  table::RunTransaction(run.lake, [&](table::Transaction& transaction) {
    auto pipe = connector::FindPipe(transaction, run.pipe);
    FileSeries files = pipe ? SeriesOf(transaction.Snapshot(), *pipe) : FileSeries();
    if (files.ticket.empty()) return;
    const Publication publication = PublishLast(transaction, *pipe, files);
    if (publication == Publication::kUnknown) {
      throw UnavailableError(
          "the folder that holds the rows of {} is out of reach; if it is lost, CREATE OR REPLACE PIPE writes them "
          "again",
          files.url);
    }
    if (publication == Publication::kLost) TakeBack(transaction, *pipe, files);
    files.ForgetFile();
    connector::MoveOnCommit(transaction, {MoveTo(transaction, *pipe, files)});
    // A statement that drops the pipe from an older snapshot would take the file for lost, and so has to conflict.
    ++pipe->state.checkpoints_moved;
    SavePipe(transaction, *pipe);
  });
}

/// All that a stream has unread becomes one file, exactly once.
class FileWriter final : public connector::BatchWriter {
 public:
  explicit FileWriter(const connector::PipeRun& run) : run_(run) {}

  connector::Delivery Write(table::Transaction& transaction, Pipe& pipe,
                            std::span<const stream::Stream> streams) override {
    FileSeries files = SeriesOf(transaction.Snapshot(), pipe);
    // Another process may have committed a file since the run began, if this one lost its lock.
    if (!files.ticket.empty()) return {};
    const stream::StreamRead read = stream::OpenStream(transaction, streams.front());
    const columnar::Fields columns = connector::ExportedColumns(*read.range.table);
    const columnar::RowBuffer rows = columnar::Collect(
        run_.lake.Engine(), columns,
        columnar::PiecesOf(stream::PlanChanges(run_.lake, read.range, read.type, {columns}).parts, {columns}));
    if (rows.Empty()) return {{read}};

    const volume::Volume volume = pipe.OpenVolume(transaction);
    const std::string& format = pipe.state.output_format;
    files.through = read.range.through.value;
    files.stream_before = read.stream.record.definition;
    files.url = Formatted("{}/changes-{:013}-{:012}-txn{}.{}", volume.location, files.series, files.next_file++,
                          files.through, format == "PARQUET" ? "parquet" : "json");
    // What is stale was left by a run that was killed before its commit.
    storage::HiddenObject hidden =
        volume.store->CreateHidden(files.url, Formatted("{:016x}", run_.pipe.value), run_.lake.Time().Sure() - kDay);
    files.ticket = hidden.ticket;
    transaction.OnRollback([store = volume.store, files] { store->Discard(files.url, files.ticket); });
    if (format == "PARQUET") {
      WriteParquet(run_.lake.Engine(), std::move(hidden.writer), rows);
    } else {
      WriteLines(transaction, read.range.table, format == "DEBEZIUM_JSON", *hidden.writer, rows);
    }
    volume.store->Sync({files.ticket});
    return {{read}, {MoveTo(transaction, pipe, files)}, connector::BatchSummary{.rows = rows.Rows()}};
  }

  void Committed() override { Settle(run_); }

 private:
  const connector::PipeRun& run_;
};

class FileSink final : public connector::ChangeSink {
 public:
  std::unique_ptr<connector::BatchWriter> Start(const connector::PipeRun& run) override {
    Settle(run);
    return std::make_unique<FileWriter>(run);
  }
};

/// A crash may have come between the last file's commit and its name.
void FinishLastFile(table::Transaction& transaction, const Pipe& pipe) {
  const FileSeries files = SeriesOf(transaction.Snapshot(), pipe);
  if (!files.ticket.empty() && PublishLast(transaction, pipe, files) != Publication::kDone)
    TakeBack(transaction, pipe, files);
}

/// The numbers after the backup's last file may have been used.
void StartNewSeries(catalog::Writer& writer, const Pipe& pipe, Millis now) {
  FileSeries files = SeriesOf(writer, pipe);
  files.series = std::max(now, files.series + 1);
  files.next_file = 1;
  writer.PutCheckpoint(pipe.record.id, CheckpointOf(pipe).name, catalog::ToJson(files));
}

const bool kFileSinkRegistered = connector::RegisterSink({
    .name = connector::kVolumeSink,
    .noun = "volume",
    .readers_open = "folder",
    .writes = catalog::ObjectKind::kVolume,
    .formats = {"DEBEZIUM_JSON", "JSON", "PARQUET"},
    .open = []() -> std::unique_ptr<connector::ChangeSink> { return std::make_unique<FileSink>(); },
    .finish = FinishLastFile,
    .restored = StartNewSeries,
});

}  // namespace

}  // namespace moulin::sink
