#include <duckdb.hpp>

#include "common/format.h"
#include "pipe/export_pipe.h"
#include "pipe/kafka/change_messages.h"
#include "pipe/kafka/kafka.h"
#include "pipe/kafka/topics.h"
#include "stream/consume.h"

namespace moulin::pipe {
namespace kafka {
namespace {

/// Bounds what a crash makes the pipe send again.
constexpr int64_t kMostTransactionsInABatch = 1000;

/// Net changes and initial rows depend on where a read ends. If one was sent and not committed, a longer one could
/// leave out the delete of a row that the topic already has. So such a read's end is recorded before anything is sent.
class PinnedEnd {
 public:
  PinnedEnd(table::Transaction& transaction, const Pipe& pipe, stream::StreamRead& read)
      : table_(read.range.table->record.id), name_(Formatted("kafka-target/{:016x}", pipe.record.id.value)) {
    const auto records = transaction.Snapshot().Offsets(table_, name_);
    pinned_ = !records.empty() && records.front().next_offset > 0;
    if (pinned_) read.range.through = std::min(read.range.through, TxnId(records.front().next_offset));
  }

  void PinIfNeeded(const table::Lake& lake, const stream::StreamRead& read) {
    if (pinned_ || (read.type != stream::ConsumeType::kMinDelta && !read.range.from.AnyUnseeded())) return;
    lake.Catalog().Commit(
        [&](catalog::Writer& writer) { writer.PutOffset(table_, name_, {.next_offset = read.range.through.value}); });
    pinned_ = true;
  }

  void ReleaseOnCommit(table::Transaction& transaction) const {
    if (!pinned_) return;
    transaction.OnCommit([table = table_, name = name_](catalog::Writer& writer, table::CommitInfo& /*info*/) {
      writer.PutOffset(table, name, {});
    });
  }

 private:
  ObjectId table_;
  std::string name_;
  bool pinned_ = false;
};

/// Returns how many rows the brokers have acknowledged.
int64_t SendRows(table::Transaction& transaction, const Pipe& pipe, const stream::StreamRead& read,
                 Producer& producer) {
  const columnar::Fields columns = ExportedColumns(*read.range.table);
  const columnar::RowPieces pieces =
      columnar::PiecesOf(stream::PlanChanges(transaction.GetLake(), read.range, read.type, {columns}).parts, {columns});
  ChangeMessages messages(transaction, read.range.table, pipe.state.output_format == "DEBEZIUM_JSON", producer);
  int64_t rows = 0;
  for (size_t piece = 0; piece < pieces.count; ++piece) {
    pieces.read(piece, [&](duckdb::DataChunk& batch) {
      messages.Send(batch);
      rows += static_cast<int64_t>(batch.size());
    });
  }
  messages.Finish();
  producer.Flush();
  return rows;
}

class TargetFeed final : public Feed {
 public:
  std::vector<FileOutcome> Run(const Pass& pass) override {
    std::vector<FileOutcome> outcomes;
    for (std::optional<TxnId> last; SendBatch(pass, last, outcomes);) {
    }
    return outcomes;
  }

 private:
  /// False once the stream has been read through `last`, which the first call sets to the table's newest transaction.
  bool SendBatch(const Pass& pass, std::optional<TxnId>& last, std::vector<FileOutcome>& outcomes) {
    table::Transaction transaction(pass.lake);
    const std::optional<Pipe> pipe = FindPipe(transaction, pass.pipe);
    if (!pipe || (!pipe->Runs() && !pass.asked_for)) return false;
    const stream::Stream stream = stream::GetStream(transaction, pipe->state.input);
    const bool nets = stream::ParseConsumeType(stream.state.type) == stream::ConsumeType::kMinDelta;
    stream::StreamRead read =
        OpenStream(transaction, stream, {.max_transactions = nets ? INT64_MAX : kMostTransactionsInABatch});
    if (!last) last = read.range.table->record.last_txn;
    PinnedEnd end(transaction, *pipe, read);
    Batch batch;
    if (HasRows(pass.lake, read.range, read.type)) {
      const Topics topics = Topics::From(pipe->state.kafka);
      std::unique_ptr<Client> client = kept_.Take(pass.lake.Engine(), topics.Settings(transaction), Role::kProducer);
      Producer producer(*client, topics.names.front());
      end.PinIfNeeded(pass.lake, read);
      batch.rows = SendRows(transaction, *pipe, read, producer);
      batch.input_bytes = producer.Bytes();
      kept_.Keep(std::move(client));
    }
    const auto settle = [&](table::Transaction& settling) {
      const std::optional<Pipe> now = FindPipe(settling, pass.pipe);
      if (now && batch.rows > 0) NoteBatch(settling, *now, batch);
      end.ReleaseOnCommit(settling);
      Consume(settling, read);
    };
    try {
      settle(transaction);
      transaction.Commit();
    } catch (const ConflictError&) {
      // A pipe that was paused, altered or dropped meanwhile has sent its batch all the same.
      table::RunTransaction(pass.lake, settle);
    }
    if (batch.rows > 0) {
      outcomes.push_back({.name = pipe->state.input.name, .status = std::string(kLoaded), .rows_loaded = batch.rows});
    }
    return read.range.through < *last;
  }

  KeptClient kept_;
};

}  // namespace
}  // namespace kafka

std::unique_ptr<Feed> NewKafkaTargetFeed() { return std::make_unique<kafka::TargetFeed>(); }

}  // namespace moulin::pipe
