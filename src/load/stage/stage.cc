#include "load/stage/stage.h"

#include "load/stage/copy_query.h"
#include "load/stage/load_batch.h"

namespace moulin::pipe {
namespace {

/// A portion's rows, and the table that they are for.
struct Reading {
  FileRows rows;
  /// Absent if it is the table as it is.
  std::optional<table::Definition> definition;
};

Reading Read(Staging& staging, size_t portion, const table::Definition& definition, const FeedRules& rules,
             bool is_trial) {
  const LoadTarget target = TargetOf(definition, staging.GetCopy().columns);
  if (!staging.GetCopy().schema_evolution) return {staging.Read(portion, target, rules, is_trial)};
  Reading reading{.definition = definition};
  reading.rows = staging.Read(portion, target, rules, is_trial, &*reading.definition);
  return reading;
}

/// `reading` is a trial, under `tried`.
void StagePortion(Staging& staging, size_t portion, Reading reading, const FeedRules& tried) {
  Follower& follower = staging.GetFollower();
  Following following = follower.Follow(staging.Portions()[portion], reading.rows.outline, follower.Memory());
  const auto read_again = [&] {
    reading = {};
    reading = Read(staging, portion, following.definition.value_or(staging.Definition()), following.rules, false);
  };
  if (following.rules != tried || following.definition || !staging.IsFinal(reading.rows)) read_again();
  if (follower.RefuseUnmatchedMoves(reading.rows.moves, following.rules)) read_again();
  if (reading.definition) following.definition = std::move(reading.definition);

  const int64_t count = reading.rows.rows.Rows();
  std::vector<BadRow> bad_rows = std::exchange(reading.rows.bad_rows, {});
  const Spelling spelling = reading.rows.spelling;
  const int64_t first = staging.Apply(portion, std::move(following), std::move(reading.rows));
  for (BadRow& bad : bad_rows) bad.position += first;
  staging.Succeed(portion, count, std::move(bad_rows), spelling);
}

/// Returns the next portion to stage.
size_t StageGroup(Staging& staging, size_t first) {
  const size_t end = staging.GroupEnd(first, staging.Portions().size());
  const table::Definition definition = staging.Definition();
  const FeedRules usual = staging.GetFollower().UsualRules();
  const LoadTarget target = TargetOf(definition, staging.GetCopy().columns);
  std::vector<Reading> readings(end - first);
  std::vector<std::exception_ptr> failures(end - first);
  staging.ForEach(first, end, [&](size_t portion) {
    try {
      readings[portion - first] = staging.GetCopy().schema_evolution
                                      ? Read(staging, portion, definition, usual, true)
                                      : Reading{staging.Read(portion, target, usual, true)};
    } catch (const InputError&) {
      // One before it may yet change the table.
      failures[portion - first] = std::current_exception();
    }
  });
  for (size_t portion = first; portion < end; ++portion) {
    if (staging.Failed(portion)) continue;
    try {
      if (failures[portion - first]) std::rethrow_exception(failures[portion - first]);
      StagePortion(staging, portion, std::move(readings[portion - first]), usual);
    } catch (const BatchError&) {
      throw;
    } catch (const Error&) {
      staging.Fail(portion, std::current_exception());
    }
    // The rest were read for the table as it was.
    if (staging.Definition() != definition || staging.GetFollower().UsualRules() != usual) return portion + 1;
  }
  return end;
}

}  // namespace

std::vector<FileOutcome> Stage(table::Transaction& transaction, const Copy& copy, const std::vector<Portion>& portions,
                               OnFailure on_failure, Follower& follower, const LoadHooks& hooks) {
  Staging staging(transaction, copy, portions, on_failure, follower, hooks);
  TargetOf(staging.Definition(), copy.columns);
  if (!copy.query.empty()) {
    StageThroughQuery(staging);
    return staging.Finish();
  }
  for (size_t next = 0; next < portions.size();) next = StageGroup(staging, next);
  return staging.Finish();
}

}  // namespace moulin::pipe
