#include "source/kafka/batch.h"

#include <algorithm>
#include <deque>
#include <ranges>

#include "common/text/text.h"
#include "format/bytes/characters.h"
#include "kafka/cluster.h"
#include "kafka/topics.h"
#include "load/stage/stage.h"
#include "source/kafka/query_columns.h"
#include "source/kafka/raw_rows.h"
#include "source/kafka/set_aside.h"

namespace moulin::pipe::kafka {
namespace {

/// A run with a bad message is read again in parts, so runs are no longer than loading side by side needs.
constexpr int64_t kRunBytes = 1 << 20;
constexpr int64_t kRunMessages = 10'000;
/// Bounds how long a batch spends halving runs before it commits what it has.
constexpr int kMostHalvings = 2000;
constexpr size_t kLongestError = 1000;

std::deque<Run> RunsOf(const Partition& partition, std::span<const Record> records, int64_t most_messages) {
  std::deque<Run> runs;
  while (!records.empty()) {
    const auto most = std::min<size_t>(records.size(), std::min(most_messages, kRunMessages));
    size_t count = 0;
    for (int64_t bytes = 0; count < most && bytes < kRunBytes; ++count) bytes += records[count].Bytes();
    runs.push_back({partition, records.first(count)});
    records = records.subspan(count);
  }
  return runs;
}

std::span<const Record> Within(std::span<const Record> records, const Span& span) {
  return {std::ranges::lower_bound(records, span.first, {}, &Record::offset),
          std::ranges::lower_bound(records, span.end, {}, &Record::offset)};
}

/// The error of a run that failed at its first message, with that message's place and no other.
std::string Placed(const Run& run, std::string_view error) {
  using formats::Consume;
  if (!Consume(error, run.Name() + ": ") && error.starts_with(run.partition.Url())) return std::string(error);
  if (!Consume(error, "message 1: ")) Consume(error, "row 1: ");
  return Formatted("{}: {}", run.Name(), error);
}

class BatchStager {
 public:
  BatchStager(table::Transaction& transaction, const Copy& copy, const Survey& survey, const BatchRules& rules,
              Follower& follower, const LoadHooks& hooks)
      : transaction_(transaction),
        copy_(copy),
        rules_(rules),
        follower_(follower),
        hooks_(hooks),
        continues_(copy.continue_on_error),
        has_rivals_(std::ranges::count_if(survey.held, [](const auto& held) { return !held.second.Empty(); }) > 1) {
    // A query's bad rows cannot be traced to their messages if a message may give two rows, or none.
    if (!copy.query.empty() && !copy.source.format.name.empty()) copy_.continue_on_error = false;
    hooks_.progress = nullptr;
  }

  StagedBatch Stage(const Fetched& fetched, const Spans& wanted) {
    if (!copy_.query.empty()) FindColumns(fetched);
    for (const auto& [partition, span] : wanted) {
      waiting_[partition] = RunsOf(partition, Within(fetched.records.at(partition), span), rules_.messages_per_run);
      batch_.next[partition] = span.end;
    }
    for (std::vector<Run> round; halvings_ < kMostHalvings && !batch_.truncate && !(round = NextRound()).empty();) {
      StageRound(round);
    }
    for (const auto& [partition, runs] : waiting_) {
      if (!runs.empty()) batch_.next[partition] = runs.front().records.front().offset;
    }
    return std::move(batch_);
  }

 private:
  void FindColumns(const Fetched& fetched) {
    keyed_ = !transaction_.GetTable(copy_.table)->definition.key.empty();
    try {
      columns_ = copy_.source.format.name.empty() ? RawColumns() : QueryColumns(transaction_, copy_, fetched, hooks_);
    } catch (const InputError&) {
      // Each run is then described alone, and only the one at fault fails.
      columns_.reset();
    }
  }

  /// What follows a run that fails is read in vain, so a partition in which one has goes a run at a time.
  std::vector<Run> NextRound() {
    std::vector<Run> round;
    for (auto& [partition, runs] : waiting_) {
      for (bool more = !batch_.stops.contains(partition); more && !runs.empty(); more = !wary_.contains(partition)) {
        round.push_back(std::move(runs.front()));
        runs.pop_front();
      }
    }
    return round;
  }

  void StageRound(const std::vector<Run>& round) {
    std::vector<Portion> portions;
    portions.reserve(round.size());
    std::vector<std::optional<size_t>> good_before(round.size());
    for (const Run& run : round) portions.push_back(PortionFor(run, good_before[portions.size()]));
    std::vector<FileOutcome> outcomes =
        rules_.refusal.empty()
            ? pipe::Stage(transaction_, copy_, portions, OnFailure::kWait, follower_, hooks_)
            : std::vector<FileOutcome>{{.status = std::string(kLoadFailed),
                                        .error = Formatted("{}: {}", round.front().Name(), rules_.refusal)}};
    std::vector<Run> again;
    for (size_t i = 0; i < round.size(); ++i) {
      const Run& run = round[i];
      FileOutcome& outcome = outcomes[i];
      if (outcome.status.empty() && !outcome.Waits()) throw UnavailableError("{}", outcome.error);
      if (outcome.status == kLoadFailed) wary_.insert(run.partition);
      if (outcome.Waits()) {
        again.push_back(run);
      } else if (outcome.status == kLoadFailed && run.records.size() > 1 && good_before[i] != 0) {
        Split(run, good_before[i].value_or(run.records.size() / 2), again);
      } else if (outcome.status == kLoadFailed && !continues_ && !rules_.passes_bad_messages) {
        batch_.stops[run.partition] = formats::Printable(Placed(run, outcome.error), kLongestError);
        again.push_back(run);
      } else if (outcome.status == kLoadFailed && run.records.size() > 1) {
        Split(run, 1, again);
      } else {
        Settle(run, std::move(outcome));
      }
    }
    for (const Run& run : again | std::views::reverse) waiting_[run.partition].push_front(run);
  }

  /// `good_before` is told how many messages come before a bad one, if a reading finds that.
  Portion PortionFor(const Run& run, std::optional<size_t>& good_before) const {
    const FileFormat& format = copy_.source.format;
    Portion portion = PortionOf(transaction_.GetLake().Engine(), run, format);
    portion.has_rivals = has_rivals_;
    portion.describe = [this, describe = std::move(portion.describe)](const FeedRules& rules) {
      return columns_ && rules.columns.empty() ? *columns_ : describe(rules);
    };
    portion.read = [&, this, read = std::move(portion.read)](const LoadTarget& target, const ReadOptions& options) {
      if (keyed_) CheckTombstones(run, format, target);
      try {
        good_before.reset();
        return read(target, options);
      } catch (const BadMessage& bad) {
        good_before = bad.good_before;
        throw;
      }
    };
    return portion;
  }

  void Split(const Run& run, size_t count, std::vector<Run>& runs) {
    runs.push_back({run.partition, run.records.first(count)});
    runs.push_back({run.partition, run.records.subspan(count)});
    ++halvings_;
  }

  /// A run that failed is one message.
  void Settle(const Run& run, FileOutcome outcome) {
    if (outcome.status == kLoadFailed) {
      // It may quote the whole message.
      outcome.error = formats::Printable(Placed(run, outcome.error), kLongestError);
      const BadRow whole{.position = transaction_.StagedRows(transaction_.GetTable(copy_.table)->record.id)};
      batch_.rejections.Add(run.partition.Url(), SetAside(run.partition, run.records.front(), "", outcome.error),
                            {&whole, 1}, {}, outcome.error);
      outcome.rows_rejected = 1;
      if (continues_) outcome.status = kLoaded;
      if (!continues_ && batch_.failure.empty()) batch_.failure = outcome.error;
    }
    std::ranges::stable_sort(outcome.bad_rows, {}, &BadRow::line);
    if (!outcome.bad_rows.empty()) outcome.error = Located(run, outcome.bad_rows.front());
    // A message with several bad rows is kept once.
    for (std::span<BadRow> rest = outcome.bad_rows; !rest.empty();) {
      const BadRow& bad = rest.front();
      const std::span<BadRow> rows(rest.begin(), std::ranges::upper_bound(rest, bad.line, {}, &BadRow::line));
      rest = rest.subspan(rows.size());
      for (BadRow& row : rows) row.form = row.form == RawForm::kValues ? RawForm::kAsGiven : row.form;
      batch_.rejections.Add(run.partition.Url(),
                            SetAside(run.partition, run.records[bad.line - 1], bad.column, bad.error), rows, {},
                            outcome.error);
    }
    if (outcome.truncated_at && has_rivals_)
      batch_.truncate = {run.partition, run.records[*outcome.truncated_at - 1].time};
    outcome.name = run.partition.Url();
    AddOutcome(batch_.outcomes[run.partition], outcome);
  }

  table::Transaction& transaction_;
  Copy copy_;
  const BatchRules& rules_;
  Follower& follower_;
  LoadHooks hooks_;
  bool continues_;
  bool has_rivals_;
  /// Under a query: the columns that it sees in every run, and whether its table has a key.
  std::optional<LoadTarget> columns_;
  bool keyed_ = false;
  std::map<Partition, std::deque<Run>> waiting_;
  std::set<Partition> wary_;
  int halvings_ = 0;
  StagedBatch batch_;
};

}  // namespace

void CheckCopy(table::Transaction& transaction, const Copy& copy) {
  if (!copy.source.format.name.empty() || !copy.query.empty()) return;
  if (copy.schema_evolution) {
    throw InputError("SCHEMA_EVOLUTION takes its columns from the messages; add USING and their format");
  }
  CheckTakesRaw(TargetOf(transaction.GetTable(copy.table)->definition, copy.columns));
}

Portion PortionOf(columnar::Engine& engine, const Run& run, const FileFormat& format) {
  return {{.url = run.partition.Url(), .size = run.Bytes()},
          run.Name(),
          [&](const FeedRules& rules) {
            return format.name.empty() ? RawColumns() : DescribeMessages(engine, run.Messages(), format, rules);
          },
          [&](const LoadTarget& target, const ReadOptions& options) {
            return ReadRun(engine, run, format, target, options);
          },
          run.partition.Url(),
          [&] { return run.Messages(); }};
}

std::string FeedName(const Copy& copy) { return "kafka:" + Join(Topics::From(copy.source.kafka).names, ","); }

StagedBatch StageBatch(table::Transaction& transaction, const Copy& copy, const Survey& survey, const Fetched& fetched,
                       const Spans& wanted, const BatchRules& rules, Follower& follower, const LoadHooks& hooks) {
  return BatchStager(transaction, copy, survey, rules, follower, hooks).Stage(fetched, wanted);
}

Offsets Rewound(Client& client, const Survey& survey, const StagedBatch& batch) {
  // A producer dates its messages in order, but its clock may be set back a little.
  constexpr Millis kMargin = 10 * kMinute;
  if (!batch.truncate) return {};
  Spans others = survey.held;
  others.erase(batch.truncate->first);
  return OffsetsAtTime(client, others, std::max<Millis>(batch.truncate->second - kMargin, 0));
}

void AddOutcome(FileOutcome& total, const FileOutcome& later) {
  total.name = later.name;
  total.file.size += later.file.size;
  total.rows_loaded += later.rows_loaded;
  total.rows_rejected += later.rows_rejected;
  if (total.status != kLoadFailed) total.status = later.status;
  if (total.error.empty()) total.error = later.error;
}

void Advance(Positions& positions, const Fetched& fetched, const Offsets& next, const Offsets& rewound, Millis now) {
  for (const auto& [partition, offset] : next) {
    catalog::OffsetRecord& position = positions.partitions.at(partition);
    position.next_offset = offset;
    const std::vector<Record>& records = fetched.records.at(partition);
    const auto untaken = std::ranges::lower_bound(records, offset, {}, &Record::offset);
    if (untaken == records.begin()) continue;
    position.message_time = std::max<Millis>(std::prev(untaken)->time, 0);
    position.consumed_at = now;
  }
  for (const auto& [partition, offset] : rewound) {
    const auto position = positions.partitions.find(partition);
    if (position != positions.partitions.end())
      position->second.next_offset = std::min(position->second.next_offset, offset);
  }
}

}  // namespace moulin::pipe::kafka
