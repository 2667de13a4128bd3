#pragma once

// What the catalog keeps of a mirror, in two checkpoints of its pipe.

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "catalog/reader.h"
#include "connector/checkpoint.h"
#include "source/mirror/model/shape.h"

namespace moulin::mirror {

enum class TablePhase : uint8_t {
  /// For a copy that has not begun.
  kWaiting,
  kCopying,
  /// Its copy is whole, and the log has yet to be read up to the copy's end.
  kCatchingUp,
  kStreaming,
  kLeftOut,
  /// By the source.
  kDropped,
  /// It is only remembered, so that it stays out under a new name too.
  kExcluded,
};

/// As it is stored and shown, such as "CATCHING_UP".
std::string NameOf(TablePhase phase);

/// Rows are copied to a table that nobody reads, which is shown once the log has brought it level with the others.
struct TableCopy {
  ObjectId shadow;
  /// Where its Copier goes on.
  std::string cursor;
  /// The copy has all changes before `from` in the log, none after `until`, and perhaps some in between.
  std::string from;
  std::string until;
  int64_t rows = 0;

  bool operator==(const TableCopy&) const = default;
};

struct MirroredTable {
  /// Of a streaming table, at the mirror's position. Of any other, as it was last found.
  TableShape shape;
  std::string surveyed_at;
  TablePhase phase = TablePhase::kWaiting;
  /// The table that users read, if there is one yet.
  ObjectId table;
  /// Unless it is streaming: the shape that that one has.
  TableShape shown;
  TableCopy copy;
  /// Its name in the lake.
  std::string name;
  int64_t estimated_rows = 0;
  /// Why it is left out; or, with no remedy, why it is copied again.
  Obstacle obstacle;
  std::string note;
  /// Something excluded that it may have under another name. It is left out until a user says that it does not.
  std::string suspected_of;
  /// When it last had to be copied, was left out, or was dropped.
  Millis since = 0;
  /// How many copies of it have been shown.
  int64_t times_copied = 0;
  /// How many copies in a row have been of no use. After too many it is left out.
  int failed_copies = 0;

  bool IsCopied() const { return phase <= TablePhase::kCatchingUp; }
  /// Whether the log's changes of it are applied.
  bool IsFollowed() const { return phase == TablePhase::kCatchingUp || phase == TablePhase::kStreaming; }
  /// An estimate, until its copy is whole.
  int64_t RowsToCopy() const { return std::max(copy.rows, phase == TablePhase::kCatchingUp ? 0 : estimated_rows); }
  /// Gives up any copy under way, and leaves `table` as it is until a new one is shown.
  void Enter(TablePhase next, Obstacle why, Millis now);
  bool operator==(const MirroredTable&) const = default;
};

/// The part that each commit moves.
struct MirrorProgress {
  /// In the log, as its Upstream spells it. Empty until the source has been set up.
  std::string position;
  /// When the source had just what the lake has.
  Millis as_of = 0;
  /// Counts the changes of the other part.
  int64_t version = 0;

  static MirrorProgress Read(catalog::Reader& reader, ObjectId pipe);
  bool operator==(const MirrorProgress&) const = default;
};

struct MirrorState {
  MirrorProgress progress;
  std::vector<MirroredTable> tables;

  static MirrorState Read(catalog::Reader& reader, ObjectId pipe);
};

/// Those that store `progress`, and `tables` unless that is null. The commit conflicts if they have moved since.
std::vector<connector::CheckpointMove> MovesOf(catalog::Reader& snapshot, ObjectId pipe, const MirrorProgress& progress,
                                               const std::vector<MirroredTable>* tables);

}  // namespace moulin::mirror
