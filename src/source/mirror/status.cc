#include "source/mirror/status.h"

#include <algorithm>
#include <mutex>

#include "catalog/json_encoding.h"
#include "catalog/sql_name.h"
#include "common/text/text.h"
#include "common/threads/cancellation.h"
#include "source/mirror/mirror_source.h"

namespace moulin::mirror {
namespace {

using connector::Pipe;

/// Nothing if the source has not answered, which the pipe's runs report.
std::optional<LogStanding> StandingOf(table::Transaction& transaction, const Pipe& pipe, const std::string& position) {
  constexpr Millis kPatience = 2 * kSecond;
  struct Answer {
    std::optional<LogStanding> standing;
    Deadline until;
  };
  static std::mutex mutex;
  static std::map<ObjectId, Answer> answers;
  const Deadline start = std::chrono::steady_clock::now();
  {
    const std::scoped_lock lock(mutex);
    std::erase_if(answers, [&](const auto& entry) { return entry.second.until < start; });
    if (const auto known = answers.find(pipe.record.id); known != answers.end()) return known->second.standing;
  }
  std::optional<LogStanding> standing;
  try {
    UpstreamOptions options = OptionsOf(transaction, pipe);
    options.patience = kPatience;
    standing = Open(pipe, options)->Inspect(position);
  } catch (const CancelledError&) {
    throw;
  } catch (const Error&) {
    standing.reset();
  }
  const Deadline end = std::chrono::steady_clock::now();
  const std::scoped_lock lock(mutex);
  answers[pipe.record.id] = {standing, end + std::max<Deadline::duration>(std::chrono::seconds(1), 10 * (end - start))};
  return standing;
}

/// As it is stored, without the tables that nobody need hear of.
MirrorState StateToShow(table::Transaction& transaction, const Pipe& pipe) {
  MirrorState state = MirrorState::Read(transaction.Snapshot(), pipe.record.id);
  std::erase_if(state.tables, [&](const MirroredTable& table) {
    if (table.phase != TablePhase::kDropped) return table.phase == TablePhase::kExcluded;
    const auto kept = transaction.Snapshot().FindTable({pipe.state.output.db, table.name});
    return !kept || kept->id != table.table;
  });
  std::ranges::sort(state.tables, {}, [](const MirroredTable& table) { return Lower(table.name); });
  return state;
}

std::string DetailOf(const MirroredTable& table) {
  std::vector<std::string> parts;
  if (table.phase == TablePhase::kDropped) return "the source no longer has it, and its copy is kept";
  if (!table.obstacle.reason.empty()) parts.push_back(table.obstacle.reason);
  if (table.phase == TablePhase::kWaiting && parts.empty())
    parts.emplace_back("for other copies, or for the source's open transactions");
  if (!table.note.empty()) parts.push_back(table.note);
  for (const ColumnShape* column : table.shape.Stored()) {
    if (column->keeps_text) parts.push_back(Formatted("the column {} is kept as text", QuoteString(column->name)));
  }
  return Join(parts, "; ");
}

/// Since when a copy has been due, and none has begun. The largest time if that is not so.
Millis WaitingSince(const Pipe& pipe, const MirrorState& state) {
  if (state.progress.position.empty()) return pipe.record.modified_at;
  Millis since = INT64_MAX;
  for (const MirroredTable& table : state.tables) {
    if (table.phase == TablePhase::kWaiting) since = std::min(since, table.since);
    if (table.phase == TablePhase::kCopying || table.phase == TablePhase::kCatchingUp) return INT64_MAX;
  }
  return since;
}

void AddProblemsOfLog(table::Transaction& transaction, const Pipe& pipe, const MirrorState& state,
                      std::vector<table::Problem>& problems) {
  const MirrorProgress& progress = state.progress;
  const std::optional<LogStanding> standing = StandingOf(transaction, pipe, progress.position);
  if (!standing) return;
  const catalog::Name& name = pipe.record.name;
  const bool runs = pipe.Runs() && pipe.state.blocks.empty();
  if (!standing->loss.empty()) {
    // A running pipe has moved since its position was read, and finds a loss by itself.
    if (pipe.state.paused && pipe.state.blocks.empty()) {
      problems.push_back({table::ProblemKind::kPipeBlocked, name, progress.as_of, standing->loss,
                          connector::RemedyFor({connector::BlockKind::kLostLog}, name),
                          connector::FixesFor({connector::BlockKind::kLostLog}, name)});
    }
    return;
  }
  for (const auto& [reason, remedy] : standing->harms) {
    problems.push_back({table::ProblemKind::kTableLeftOut, name, progress.as_of, reason, remedy});
  }
  const std::string end_oldest = Formatted("end the source's oldest transaction, which is {}", standing->oldest_writer);
  const Millis since = WaitingSince(pipe, state);
  if (runs && !standing->oldest_writer.empty() && transaction.GetLake().Now() - kMinute > since) {
    problems.push_back({table::ProblemKind::kOutage, name, since,
                        "a copy waits for the transactions that are open in the source", end_oldest});
  }
  const auto limit = [&](const char* usual) {
    return ParseSize(kLogLimitOption, PropertyOr(pipe.state.options, kLogLimitOption, usual));
  };
  // What has been read is let go of only at intervals.
  const bool is_unread = standing->unread_bytes > limit(runs ? "1GB" : "64MB");
  if (!is_unread &&
      (standing->oldest_writer.empty() || standing->retained_bytes <= std::max<int64_t>(limit("1GB"), 256 << 20)))
    return;
  const table::Fix go_on = pipe.state.paused ? connector::ResumeFix(name) : connector::RetryFix(name);
  const std::string run = "have it run, with moulin serve or " + go_on.statement;
  std::vector<table::Fix> fixes;
  if (is_unread) fixes.push_back(go_on);
  fixes.push_back({"Drop the pipe", "DROP PIPE " + AsSql(name), "Its tables stay, and no longer follow the source."});
  problems.push_back(
      {table::ProblemKind::kLogRetained, name, progress.as_of,
       Formatted("the source keeps {} MB of its log for this pipe{}, and its disk fills",
                 standing->retained_bytes.value_or(0) >> 20, pipe.state.paused ? ", which is paused" : ""),
       Formatted("{}; or DROP PIPE {}; to allow more, set {}", is_unread ? run : end_oldest, AsSql(name),
                 kLogLimitOption),
       fixes});
}

}  // namespace

std::string TableStatus::Summary() const {
  std::string summary = NameOf(phase);
  if (phase == TablePhase::kCopying) summary += Formatted(", {} of about {} rows", *rows_copied, *rows_estimated);
  return detail.empty() ? summary : summary + ": " + detail;
}

MirrorLag LagOf(table::Transaction& transaction, const Pipe& pipe) {
  const MirrorProgress progress = MirrorProgress::Read(transaction.Snapshot(), pipe.record.id);
  if (progress.position.empty()) return {};
  const LogStanding standing = StandingOf(transaction, pipe, progress.position).value_or(LogStanding());
  const bool is_level =
      standing.is_level &&
      std::ranges::none_of(MirrorState::Read(transaction.Snapshot(), pipe.record.id).tables, &MirroredTable::IsCopied);
  return {is_level ? 0 : std::max<Millis>(transaction.GetLake().Now() - progress.as_of, 0), standing.retained_bytes};
}

std::vector<TableStatus> StatusOfTables(table::Transaction& transaction, const Pipe& pipe) {
  std::vector<TableStatus> all;
  for (const MirroredTable& table : StateToShow(transaction, pipe).tables) {
    TableStatus& status = all.emplace_back(table.shape.FullName(), table.name, table.phase, table.times_copied);
    status.detail = DetailOf(table);
    if (!table.IsCopied()) continue;
    status.rows_copied = table.copy.rows;
    status.rows_estimated = table.RowsToCopy();
  }
  return all;
}

void TellChanges(const std::vector<MirroredTable>& before, const std::vector<MirroredTable>& after,
                 const connector::PipeRun& run) {
  using enum TablePhase;
  std::map<std::string, const MirroredTable*> earlier;
  for (const MirroredTable& table : before) earlier[table.shape.id] = &table;
  for (const MirroredTable& table : after) {
    if (table.phase == kExcluded || table.phase == kCopying || table.phase == kCatchingUp) continue;
    const MirroredTable* was = earlier[table.shape.id];
    const std::string name = table.shape.FullName();
    if (was == nullptr || was->phase != table.phase) {
      const TableStatus status{.phase = table.phase, .detail = DetailOf(table)};
      run.tell(table.phase > kStreaming, Formatted("{} is {}", name, status.Summary()));
    } else if (table.phase == kStreaming && (was->name != table.name || was->shape.columns != table.shape.columns)) {
      run.tell(false, Formatted("{} has been altered, and its copy too", name));
    }
  }
}

std::vector<table::Problem> ProblemsOf(table::Transaction& transaction, const Pipe& pipe) {
  std::vector<table::Problem> problems;
  const MirrorState state = StateToShow(transaction, pipe);
  for (const MirroredTable& table : state.tables) {
    const catalog::Name name{pipe.state.output.db, table.name};
    const std::string skip =
        Formatted("ALTER PIPE {} SKIP {}", AsSql(pipe.record.name), QuoteString(table.shape.FullName()));
    if (table.phase == TablePhase::kLeftOut) {
      problems.push_back({table::ProblemKind::kTableLeftOut,
                          name,
                          table.since,
                          Formatted("{} is {} mirrored: {}", table.shape.FullName(),
                                    table.table == ObjectId() ? "not" : "no longer", table.obstacle.reason),
                          Formatted("give it up with {}, or: {}", skip, table.obstacle.remedy),
                          {{"Give the table up", skip, "The mirror will no longer follow this table."}}});
    } else if (table.phase == TablePhase::kDropped) {
      problems.push_back(
          {table::ProblemKind::kSourceTableDropped,
           name,
           table.since,
           Formatted("the source has dropped {}, and its copy keeps the rows that it last had", table.shape.FullName()),
           Formatted("run DROP TABLE {}, or keep it with {}", AsSql(name), skip),
           {{"Keep the copy", skip},
            {"Drop the copy", "DROP TABLE " + AsSql(name),
             "The copy is dropped, and only UNDROP TABLE brings it back."}}});
    }
  }
  AddProblemsOfLog(transaction, pipe, state, problems);
  return problems;
}

std::string LatencyOf(table::Transaction& transaction, const Pipe& pipe) {
  const auto [lag, retained] = LagOf(transaction, pipe);
  nlohmann::json latency = nlohmann::json::object();
  if (lag) latency["lagSeconds"] = static_cast<double>(*lag) / kSecond;
  if (retained) latency["retainedLogBytes"] = *retained;
  return nlohmann::json{{pipe.state.source_type, latency}}.dump();
}

}  // namespace moulin::mirror
