#include "common/format.h"
#include "connector/fed_streams.h"
#include "kafka/topics.h"
#include "sink/kafka/topic_writer.h"
#include "source/kafka/kafka.h"
#include "table/admin/backup.h"

namespace moulin::kafka {
namespace {

/// Bounds what a crash makes the pipe send again.
constexpr int64_t kMostTransactionsInABatch = 1000;

/// A number that a pipe keeps with its stream's table. Zero is none.
class KeptNumber {
 public:
  KeptNumber(table::Transaction& transaction, const stream::Stream& stream, const connector::Pipe& pipe,
             std::string_view kind)
      : lake_(transaction.GetLake()),
        table_(stream.state.table),
        name_(Formatted("{}/{:016x}", kind, pipe.record.id.value)) {
    const auto records = transaction.Snapshot().Offsets(table_, name_);
    if (!records.empty()) value_ = records.front().next_offset;
  }

  int64_t Value() const { return value_; }

  /// Commits by itself.
  void Set(int64_t value) {
    if (std::exchange(value_, value) == value) return;
    lake_.Catalog().Commit([&](catalog::Writer& writer) { writer.PutOffset(table_, name_, {.next_offset = value}); });
  }

  void ClearOnCommit(table::Transaction& transaction) const {
    if (value_ == 0) return;
    transaction.OnCommit([table = table_, name = name_](catalog::Writer& writer, table::CommitInfo& /*info*/) {
      writer.PutOffset(table, name, {});
    });
  }

 private:
  const table::Lake& lake_;
  ObjectId table_;
  std::string name_;
  int64_t value_ = 0;
};

/// Zero for a transaction that the table has not had, or has forgotten.
Millis CommitTime(table::Transaction& transaction, const stream::Stream& stream, TxnId txn) {
  const auto records = transaction.Snapshot().Transactions(stream.state.table, TxnId(txn.value - 1), txn);
  return records.empty() ? 0 : records.front().committed_at;
}

/// One read of a pipe's stream, on its way to the topic and then into the catalog.
class Delivery {
 public:
  Delivery(const connector::PipeRun& run, table::Transaction& transaction, const connector::Pipe& pipe,
           TopicWriter& writer)
      : run_(run),
        transaction_(transaction),
        pipe_(pipe),
        writer_(writer),
        stream_(stream::GetStream(transaction, pipe.state.input)),
        end_(transaction, stream_, pipe, "kafka-target") {}

  /// Returns the transaction that the stream has reached.
  TxnId Run(std::vector<load::LoadOutcome>& outcomes) {
    connector::CheckNotStale(transaction_, stream_);
    const std::optional<DeliveryMark> ahead = MarkAhead();
    const bool nets = stream::ParseConsumeType(stream_.state.type) == stream::ConsumeType::kMinDelta;
    stream::ReadLimits limits;
    if (!nets && !ahead) limits.max_transactions = kMostTransactionsInABatch;
    stream::StreamRead read = OpenStream(transaction_, stream_, limits);
    const bool pinned = TxnId(end_.Value()) > std::max(Offset(), TxnId());
    if (pinned) read.range.through = std::min(read.range.through, TxnId(end_.Value()));
    connector::BatchSummary batch;
    if (ahead && (ahead->IsWhole() || ahead->from > Offset())) {
      read.range.through = ahead->IsWhole() ? ahead->through : ahead->from;
    } else {
      if (ahead) read.range.through = ahead->through;
      // Initial rows that were begun may all have been deleted since.
      if (ahead || pinned || HasRows(run_.lake, read.range, read.type)) batch = Send(read);
    }
    Settle(read, batch);
    if (batch.rows > 0) {
      outcomes.push_back({.name = pipe_.state.input.name, .status = load::kLoaded, .rows_loaded = batch.rows});
    }
    return read.range.through;
  }

 private:
  TxnId Offset() const { return stream_.state.offsets.rest.txn; }

  /// What the topic has that the catalog does not know it to have, after a crash between the two commits or a restore.
  std::optional<DeliveryMark> MarkAhead() {
    const std::optional<DeliveryMark>& mark = writer_.Committed();
    const int64_t resets = stream_.state.resets;
    if (!mark || mark->resets < resets || (mark->resets == resets && mark->through <= Offset())) return std::nullopt;
    const bool restored = transaction_.Snapshot().Setting(table::kRestoreId).has_value();
    const bool same = mark->through <= transaction_.FindTable(stream_.state.table)->record.last_txn &&
                      (!restored || mark->committed_at == CommitTime(transaction_, stream_, mark->through));
    if (mark->resets == resets && same) return mark;
    throw InputError("{} has changes of stream {} that this lake has lost or never had, as after a restore: {}",
                     KafkaName(pipe_.state.kafka), stream_.Name(), connector::HowToReseed(transaction_, stream_));
  }

  connector::BatchSummary Send(const stream::StreamRead& read) {
    const stream::ChangeRange& range = read.range;
    if (range.from.AnyUnseeded() && range.through < range.table->TrimmedThrough(table::Store::kBinlog)) {
      throw InputError("the binlog of {} was trimmed while {} had only some of the initial rows of stream {}: {}",
                       range.table->Name(), KafkaName(pipe_.state.kafka), stream_.Name(),
                       connector::HowToReseed(transaction_, stream_));
    }
    // Kafka keeps no order between two partitions, so a key has to stay in its own when the topic gets more.
    KeptNumber partitions(transaction_, stream_, pipe_, "kafka-partitions");
    const int present = writer_.CountPartitions();
    if (partitions.Value() == 0 || partitions.Value() > present) partitions.Set(present);
    // Net changes and initial rows depend on where a read ends. If one was sent and not committed, a longer one could
    // leave out the delete of a row that the topic already has.
    if (read.type == stream::ConsumeType::kMinDelta || range.from.AnyUnseeded()) end_.Set(range.through.value);
    const DeliveryMark mark{stream_.state.resets, Offset(), range.through,
                            CommitTime(transaction_, stream_, range.through)};
    connector::BatchSummary batch;
    std::tie(batch.rows, batch.input_bytes) = writer_.Write(
        transaction_, read, pipe_.state.output_format == "DEBEZIUM_JSON", static_cast<int>(partitions.Value()), mark);
    return batch;
  }

  void Settle(const stream::StreamRead& read, const connector::BatchSummary& batch) {
    const auto settle = [&](table::Transaction& settling) {
      const std::optional<connector::Pipe> now = connector::FindPipe(settling, run_.pipe);
      if (now && batch.rows > 0) connector::NoteBatch(settling, *now, batch);
      end_.ClearOnCommit(settling);
      Consume(settling, read);
    };
    try {
      settle(transaction_);
      transaction_.Commit();
    } catch (const ConflictError&) {
      // A pipe that was paused, altered or dropped meanwhile has sent its batch all the same.
      table::RunTransaction(run_.lake, settle);
    }
  }

  const connector::PipeRun& run_;
  table::Transaction& transaction_;
  const connector::Pipe& pipe_;
  TopicWriter& writer_;
  stream::Stream stream_;
  /// Where the read ends that may be in the topic in part.
  KeptNumber end_;
};

class TargetFeed final : public connector::ChangeSource {
 public:
  std::vector<load::LoadOutcome> Run(const connector::PipeRun& run) override {
    std::vector<load::LoadOutcome> outcomes;
    const std::optional<TxnId> last = Prepare(run);
    if (!last) return outcomes;
    // It is kept only after work that ended well, so that an outage is met with fresh connections.
    std::unique_ptr<TopicWriter> writer = std::move(writer_);
    do {
      // The snapshot is taken after the fencing, so it has every transaction that an earlier writer sent.
      table::Transaction transaction(run.lake);
      const std::optional<connector::Pipe> pipe = connector::FindPipe(transaction, run.pipe);
      if (!pipe || (!pipe->Runs() && !run.asked_for)) break;
      reached_ = Delivery(run, transaction, *pipe, *writer).Run(outcomes);
    } while (reached_ < *last);
    writer_ = std::move(writer);
    used_at_ = run.lake.Now();
    return outcomes;
  }

 private:
  /// Connects if there is something to do, and then returns the table's newest transaction.
  std::optional<TxnId> Prepare(const connector::PipeRun& run) {
    table::Transaction transaction(run.lake);
    const std::optional<connector::Pipe> pipe = connector::FindPipe(transaction, run.pipe);
    if (!pipe) return std::nullopt;
    const stream::Stream stream = stream::GetStream(transaction, pipe->state.input);
    connector::CheckNotStale(transaction, stream);
    const TxnId offset = stream.state.offsets.rest.txn;
    const TxnId last = transaction.FindTable(stream.state.table)->record.last_txn;
    // A restored lake's topic may be ahead of it, which should not wait for the next change to show.
    if (offset == last && (writer_ || !transaction.Snapshot().Setting(table::kRestoreId))) return std::nullopt;
    const Topics topics = Topics::From(pipe->state.kafka);
    const Properties settings = topics.Settings(transaction);
    // A writer has been fenced if another process has moved the stream, and the brokers forget one that is long idle.
    if (!writer_ || !writer_->Suits(settings, topics.names.front()) || offset != reached_ ||
        run.lake.Now() - used_at_ > kHour) {
      writer_.reset();
      writer_ = std::make_unique<TopicWriter>(settings, topics.names.front(), stream.record.id);
    }
    return last;
  }

  std::unique_ptr<TopicWriter> writer_;
  TxnId reached_;
  Millis used_at_ = 0;
};

}  // namespace

std::unique_ptr<connector::ChangeSource> NewKafkaTargetFeed() { return std::make_unique<TargetFeed>(); }

}  // namespace moulin::kafka
