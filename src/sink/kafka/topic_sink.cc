#include "common/format.h"
#include "connector/fed_streams.h"
#include "connector/sink.h"
#include "kafka/cluster.h"
#include "kafka/topics.h"
#include "sink/kafka/topic_writer.h"
#include "table/admin/backup.h"
#include "table/read/erasures.h"

namespace moulin::kafka {
namespace {

/// Bounds what a crash makes the pipe send again.
constexpr int64_t kMostTransactionsInABatch = 1000;

/// A checkpoint that holds one number, and that a pipe keeps with its stream's table. Zero is none.
class KeptNumber {
 public:
  KeptNumber(table::Transaction& transaction, const stream::Stream& stream, const connector::Pipe& pipe,
             std::string_view kind)
      : lake_(transaction.GetLake()),
        checkpoint_{stream.state.table, Formatted("{}/{:016x}", kind, pipe.record.id.value)},
        text_(checkpoint_.Read(transaction.Snapshot())) {}

  int64_t Value() const { return ParseInteger(text_).value_or(0); }

  /// Commits by itself.
  void Set(int64_t value) {
    if (Value() == value) return;
    text_ = std::to_string(value);
    lake_.Catalog().Commit(
        [&](catalog::Writer& writer) { writer.PutCheckpoint(checkpoint_.owner, checkpoint_.name, text_); });
  }

  std::vector<connector::CheckpointMove> Clearing() const {
    if (text_.empty()) return {};
    return {{checkpoint_, text_, ""}};
  }

 private:
  const table::Lake& lake_;
  connector::Checkpoint checkpoint_;
  std::string text_;
};

/// Zero for a transaction that the table has not had, or has forgotten.
Millis CommitTime(table::Transaction& transaction, const stream::Stream& stream, TxnId txn) {
  const auto records = transaction.Snapshot().Transactions(stream.state.table, TxnId(txn.value - 1), txn);
  return records.empty() ? 0 : records.front().committed_at;
}

/// One read of a pipe's stream, on its way to the topic.
class Sending {
 public:
  Sending(const connector::PipeRun& run, table::Transaction& transaction, const connector::Pipe& pipe,
          const stream::Stream& stream, TopicWriter& writer)
      : run_(run),
        transaction_(transaction),
        pipe_(pipe),
        writer_(writer),
        stream_(stream),
        end_(transaction, stream_, pipe, "kafka-target") {}

  connector::Delivery Run() {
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
    return {{read}, end_.Clearing(), batch.rows > 0 ? std::optional(batch) : std::nullopt};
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
                     Topics::From(pipe_.state.sink_address).Name(), stream_.Name(),
                     connector::HowToReseed(transaction_, stream_));
  }

  /// Throws InputError if the topic has a part of this read from before that, as the rest could not be told.
  TxnId LastErasureAfter(const DeliveryMark& mark) const {
    const std::set<TxnId> erasures = table::ErasuresOf(transaction_.Snapshot(), stream_.state.table, mark.through);
    const TxnId last = erasures.empty() ? TxnId() : *erasures.rbegin();
    const std::optional<DeliveryMark>& had = writer_.Committed();
    if (!had || had->IsWhole() || had->resets != mark.resets || had->through != mark.through || had->erasure == last)
      return last;
    throw InputError("rows were erased while {} had only a part of a read of stream {}: {}",
                     Topics::From(pipe_.state.sink_address).Name(), stream_.Name(),
                     connector::HowToReseed(transaction_, stream_));
  }

  connector::BatchSummary Send(const stream::StreamRead& read) {
    const stream::ChangeRange& range = read.range;
    if (range.from.AnyUnseeded() && range.through < range.table->TrimmedThrough(table::Store::kBinlog)) {
      throw InputError("the binlog of {} was trimmed while {} had only some of the initial rows of stream {}: {}",
                       range.table->Name(), Topics::From(pipe_.state.sink_address).Name(), stream_.Name(),
                       connector::HowToReseed(transaction_, stream_));
    }
    // Kafka keeps no order between two partitions, so a key has to stay in its own when the topic gets more.
    KeptNumber partitions(transaction_, stream_, pipe_, "kafka-partitions");
    const int present = writer_.CountPartitions();
    if (partitions.Value() == 0 || partitions.Value() > present) partitions.Set(present);
    // Net changes and initial rows depend on where a read ends. If one was sent and not committed, a longer one could
    // leave out the delete of a row that the topic already has.
    const bool is_renumbered = read.type == stream::ConsumeType::kMinDelta || range.from.AnyUnseeded();
    if (is_renumbered) end_.Set(range.through.value);
    DeliveryMark mark{stream_.state.resets, Offset(), range.through, CommitTime(transaction_, stream_, range.through)};
    if (is_renumbered) mark.erasure = LastErasureAfter(mark);
    connector::BatchSummary batch;
    std::tie(batch.rows, batch.input_bytes) = writer_.Write(
        transaction_, read, pipe_.state.output_format == "DEBEZIUM_JSON", static_cast<int>(partitions.Value()), mark);
    return batch;
  }

  const connector::PipeRun& run_;
  table::Transaction& transaction_;
  const connector::Pipe& pipe_;
  TopicWriter& writer_;
  stream::Stream stream_;
  /// Where the read ends that may be in the topic in part.
  KeptNumber end_;
};

/// What lasts from one run to the next.
struct TopicSession {
  std::unique_ptr<TopicWriter> writer;
  TxnId reached;
  Millis used_at = 0;
};

/// Sends batches up to the transaction `last`.
class TopicBatches final : public connector::BatchWriter {
 public:
  TopicBatches(const connector::PipeRun& run, TopicSession& session, TxnId last)
      : run_(run), session_(session), last_(last), writer_(std::move(session.writer)) {}

  /// The snapshot was taken after the fencing, so it has every transaction that an earlier writer sent.
  connector::Delivery Write(table::Transaction& transaction, connector::Pipe& pipe,
                            std::span<const stream::Stream> streams) override {
    connector::Delivery delivery = Sending(run_, transaction, pipe, streams.front(), *writer_).Run();
    session_.reached = delivery.reads.front().range.through;
    delivery.has_more = session_.reached < last_;
    return delivery;
  }

  /// The writer is kept only after work that ended well, so that an outage is met with fresh connections.
  void Committed() override {
    if (session_.reached < last_) return;
    session_.writer = std::move(writer_);
    session_.used_at = run_.lake.Now();
  }

 private:
  const connector::PipeRun& run_;
  TopicSession& session_;
  TxnId last_;
  std::unique_ptr<TopicWriter> writer_;
};

class KafkaSink final : public connector::ChangeSink {
 public:
  std::unique_ptr<connector::BatchWriter> Start(const connector::PipeRun& run) override {
    const std::optional<TxnId> last = Prepare(run);
    return last ? std::make_unique<TopicBatches>(run, session_, *last) : nullptr;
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
    if (offset == last && (session_.writer || !transaction.Snapshot().Setting(table::kRestoreId))) return std::nullopt;
    const Topics topics = Topics::From(pipe->state.sink_address);
    const Properties settings = topics.Settings(transaction);
    // A writer has been fenced if another process has moved the stream, and the brokers forget one that is long idle.
    if (!session_.writer || !session_.writer->Suits(settings, topics.names.front()) || offset != session_.reached ||
        run.lake.Now() - session_.used_at > kHour) {
      session_.writer.reset();
      session_.writer = std::make_unique<TopicWriter>(settings, topics.names.front(), stream.record.id);
    }
    return last;
  }

  TopicSession session_;
};

const bool kKafkaSinkRegistered = connector::RegisterSink({
    .name = kType,
    .noun = "topic",
    .readers_open = "topic",
    .formats = {"DEBEZIUM_JSON", "JSON"},
    .sends_at_once = true,
    .routes_by_key = true,
    .open = []() -> std::unique_ptr<connector::ChangeSink> { return std::make_unique<KafkaSink>(); },
    .prepare =
        [](table::Transaction& transaction, const connector::Pipe& pipe) {
          TryBrokers(Topics::From(pipe.state.sink_address).Settings(transaction), Connect);
        },
    .name_of = [](const std::string& address) { return Topics::From(address).Name(); },
    .connection_of = [](const std::string& address) { return Topics::From(address).connection; },
});

}  // namespace
}  // namespace moulin::kafka
