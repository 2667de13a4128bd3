#include "sink/kafka/topic_writer.h"

#include <duckdb.hpp>

#include "common/text/text.h"
#include "connector/sink.h"
#include "sink/kafka/change_messages.h"

namespace moulin::kafka {
namespace {

using std::chrono::steady_clock;

// The brokers abort a transaction that is open for a minute, and it holds up readers, so a long read takes several.
constexpr int64_t kMostMessagesInATransaction = 100'000;
constexpr std::chrono::seconds kLongestTransaction(10);

Transactions::Note NoteOf(const DeliveryMark& mark) {
  return {mark.through.value, Formatted("{},{},{},{},{},{}", mark.resets, mark.from.value, mark.committed_at,
                                        mark.last.first, mark.last.second, mark.erasure.value)};
}

/// Absent if somebody else wrote the note.
std::optional<DeliveryMark> MarkOf(const Transactions::Note& note) {
  std::vector<int64_t> numbers;
  for (const std::string& part : Split(note.text, ',')) {
    if (const auto number = ParseInteger(part)) numbers.push_back(*number);
  }
  // A topic may have a note from before there were erasures.
  if (numbers.size() == 5) numbers.push_back(0);
  if (numbers.size() != 6) return std::nullopt;
  return DeliveryMark{numbers[0], TxnId(numbers[1]),        TxnId(note.number),
                      numbers[2], {numbers[3], numbers[4]}, TxnId(numbers[5])};
}

/// The same rows at the same places each time, so that a later try can carry on from an earlier one.
columnar::RowPieces RowsOf(table::Transaction& transaction, const stream::StreamRead& read) {
  const stream::ChangeRange& range = read.range;
  if (range.from.AnyUnseeded() && range.from.units.empty()) {
    return stream::InitialRowsAt(transaction, range.table, range.through);
  }
  const columnar::Fields columns = connector::ExportedColumns(*range.table);
  return columnar::PiecesOf(stream::PlanChanges(transaction.GetLake(), range, read.type, {columns}).parts, {columns});
}

}  // namespace

TopicWriter::TopicWriter(const Properties& settings, const std::string& topic, ObjectId stream)
    : settings_(settings),
      topic_(topic),
      client_(settings, ClientRole::kProducer, kUsualPatience, Formatted("moulin-{:016x}", stream.value)) {
  CountPartitions();
  if (client_.Setting("transactional.id").empty()) return;
  if (const auto note = transactions_.emplace(client_, topic_).LastNote()) committed_ = MarkOf(*note);
}

bool TopicWriter::Suits(const Properties& settings, const std::string& topic) const {
  return settings == settings_ && topic == topic_;
}

std::pair<int64_t, int64_t> TopicWriter::Write(table::Transaction& transaction, const stream::StreamRead& read,
                                               bool debezium, int partitions, const DeliveryMark& mark) {
  const bool resumes = committed_ && committed_->resets == mark.resets && committed_->through == mark.through;
  const std::pair<int64_t, int64_t> had = resumes ? committed_->last : mark.last;
  Producer producer(client_, topic_, partitions);
  DeliveryMark so_far = mark;
  int64_t uncommitted = 0;
  steady_clock::time_point due;
  ChangeMessages messages(transaction, read.range.table, debezium, [&](const ChangeMessage& change) {
    if (std::pair(change.transaction, change.offset) <= had) return;
    if (uncommitted == kMostMessagesInATransaction || (uncommitted > 0 && steady_clock::now() > due)) {
      Commit(producer, so_far);
      uncommitted = 0;
    }
    if (uncommitted++ == 0) {
      if (transactions_) transactions_->Begin();
      due = steady_clock::now() + kLongestTransaction;
    }
    producer.Send(change);
    so_far.last = {change.transaction, change.offset};
  });
  const columnar::RowPieces pieces = RowsOf(transaction, read);
  int64_t rows = 0;
  for (size_t piece = 0; piece < pieces.count; ++piece) {
    pieces.read(piece, [&](duckdb::DataChunk& batch) {
      messages.Send(batch);
      rows += static_cast<int64_t>(batch.size());
    });
  }
  messages.Finish();
  if (uncommitted > 0) Commit(producer, mark);
  return {rows, producer.Bytes()};
}

void TopicWriter::Commit(Producer& producer, const DeliveryMark& mark) {
  producer.Flush();
  if (!transactions_) return;
  transactions_->Commit(NoteOf(mark));
  committed_ = mark;
}

}  // namespace moulin::kafka
