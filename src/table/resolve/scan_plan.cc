#include "table/resolve/scan_plan.h"

#include <duckdb.hpp>

#include "columnar/rows/pruning.h"
#include "columnar/rows/read_ahead.h"
#include "common/format.h"
#include "common/threads/parallel.h"
#include "storage/url.h"
#include "table/model/change_columns.h"
#include "table/read/index_probe.h"
#include "table/read/inlined_rows.h"
#include "table/read/log_source.h"
#include "table/resolve/base_probe.h"
#include "table/resolve/bucket_groups.h"
#include "table/resolve/resolve_slice.h"
#include "table/resolve/saved_resolutions.h"

namespace moulin::table {
namespace {

using columnar::FilePruner;
using columnar::RowMask;

bool MayMatch(const FilePruner& pruner, const Table& table, Store store, const iceberg::DataFile& file) {
  return pruner.MayMatch(table.Metadata(store)->SpecById(file.spec_id), file);
}

/// Those of a base store's `files` that the filters do not rule out: their places, and the files.
std::pair<std::vector<size_t>, Files> Matching(const FilePruner& pruner, const Table& table, const Files& files) {
  std::pair<std::vector<size_t>, Files> matching;
  for (size_t i = 0; i < files.size(); ++i) {
    if (!MayMatch(pruner, table, Store::kBase, *files[i])) continue;
    matching.first.push_back(i);
    matching.second.push_back(files[i]);
  }
  return matching;
}

ScanPlan PlanWithoutKey(const Lake& lake, const TableView& view, const columnar::Projection& projection) {
  const FilePruner pruner(projection);
  const IndexProbe indexes(lake, *view.table, projection);
  const DeleteIndex deletes(lake, *view.table, view.base);
  const Files files = LiveFiles(lake, ManifestListOf(view.base));
  ScanPlan plan;
  const auto [places, matching] = Matching(pruner, *view.table, files);
  std::vector<PositionsPtr> dead = deletes.DeadRows(matching);
  for (size_t i = 0; i < matching.size(); ++i) {
    const iceberg::DataFile& file = *matching[i];
    if (const auto staged = view.staged.dead.find(file.path); staged != view.staged.dead.end()) {
      dead[i] = Union(dead[i], staged->second);
    }
    const auto mask = indexes.Mask(file, dead[i]);
    if (!mask) continue;
    plan.file_bytes += file.size;
    plan.Add({DataSource(lake, view.table->Base(), file), *mask}, places[i]);
  }
  plan.files_read = std::ssize(plan.parts);
  plan.files_skipped = std::ssize(files) - plan.files_read;
  if (!view.staged.rows.Empty()) {
    plan.Add({columnar::BufferSource(lake.Engine(), view.staged.rows), RowMask::Except(view.staged.not_live)},
             files.size());
  }
  return plan;
}

/// A bucket group's rows after merging.
struct Merged {
  /// Names the files and rules that it was made from.
  std::string signature;
  /// Its dead rows include those of delete files.
  Resolution resolution;
  std::vector<columnar::ScanPart> rows;
};

class KeyedPlanner {
 public:
  KeyedPlanner(const Lake& lake, const TableView& view, const columnar::Projection& projection)
      : lake_(lake),
        view_(view),
        pruner_(projection),
        indexes_(lake, *view.table, projection),
        deletes_(lake, *view.table, view.base),
        request_(RequestFor(view)) {
    request_.columns = request_.key;
    for (const iceberg::Field& column : projection.columns) {
      if (column.id != columnar::PositionField().id) columnar::AddMissing(request_.columns, {column});
    }
    // A few keys are found faster than a bucket is resolved. Any wider filter would only keep the work from the cache.
    for (const iceberg::Field& column : request_.key) {
      if (pruner_.WantsOnlyPoints(column.id)) point_filters_[column.id] = projection.filters.at(column.id);
    }
  }

  ScanPlan Plan() {
    std::vector<BucketGroup> groups = GroupByBucket(lake_, view_, lake_.Now());
    std::vector<std::shared_ptr<const Merged>> merged(groups.size());
    const bool saves = IsWorthSaving(groups);
    bool is_known = true;
    for (size_t i = 0; i < groups.size(); ++i) {
      if (groups[i].HasChanges() && point_filters_.empty()) merged[i] = Cached(groups[i]);
      is_known = is_known && (merged[i] || !groups[i].HasChanges());
    }
    if (!is_known && saves) is_known = TakeSaved(groups, merged);
    if (storage::IsBucketUrl(view_.table->Base().location) && point_filters_.empty()) Fetch(groups, merged);

    std::vector<ScanPlan> plans(groups.size());
    ParallelFor(lake_.Engine().Threads(), groups.size(), [&](size_t i) { plans[i] = PlanGroup(groups[i], merged[i]); });
    if (!is_known && saves) Save(merged);
    ScanPlan all;
    for (ScanPlan& plan : plans) {
      for (columnar::ScanPart& part : plan.parts) all.Add(std::move(part), all.parts.size());
      all.files_read += plan.files_read;
      all.file_bytes += plan.file_bytes;
      all.files_skipped += plan.files_skipped;
    }
    return all;
  }

 private:
  /// Leaves out the change files that lack the keys looked up, which is most of them.
  void NarrowChanges(BucketGroup& group) const {
    for (const iceberg::Field& column : request_.key) {
      const auto filter = point_filters_.find(column.id);
      if (filter == point_filters_.end() || column.type.IsFloating()) continue;
      group.changes = FilesHolding(lake_.Engine(), std::move(group.changes), column,
                                   columnar::ValuesPassing(*filter->second, column.type));
    }
  }

  ScanPlan PlanGroup(BucketGroup& group, std::shared_ptr<const Merged>& merged) const {
    ScanPlan plan{.files_skipped = std::ssize(group.base) + std::ssize(group.changes)};
    if (const auto source = view_.table->definition.bucket_key) {
      const iceberg::Transform transform{iceberg::TransformKind::kBucket, group.bucket.count};
      if (!pruner_.MayMatch({.source_id = *source, .transform = transform}, int64_t{group.bucket.number})) return plan;
    }
    NarrowChanges(group);
    if (!merged && group.HasChanges()) merged = Merge(group);
    const auto [places, matching] = Matching(pruner_, *view_.table, group.base);
    const std::vector<PositionsPtr> dead = merged ? std::vector<PositionsPtr>() : deletes_.DeadRows(matching);
    for (size_t i = 0; i < matching.size(); ++i) {
      const iceberg::DataFile& file = *matching[i];
      const auto mask = indexes_.Mask(file, merged ? merged->resolution.dead[places[i]] : dead[i]);
      if (!mask) continue;
      plan.file_bytes += file.size;
      plan.parts.push_back({columnar::FileSource(lake_.Engine(), file), *mask});
    }
    plan.files_read = std::ssize(plan.parts) + std::ssize(group.changes);
    for (const FilePtr& file : group.changes) plan.file_bytes += file->size;
    plan.files_skipped -= plan.files_read;
    if (merged) plan.parts.insert(plan.parts.end(), merged->rows.begin(), merged->rows.end());
    return plan;
  }

  std::string SlotOf(const BucketGroup& group, bool all_columns) const {
    return Formatted("{} {}/{} {}", view_.table->record.id.value, group.bucket.number, group.bucket.count,
                     all_columns ? "" : iceberg::EncodeSchema({.fields = request_.columns}));
  }

  std::string SignatureOf(const BucketGroup& group) const {
    const Files& files = group.changes;
    // Files have every column, but inlined rows were copied with only the view's.
    const std::string columns = group.unfiled.Empty() ? "" : iceberg::EncodeSchema({.fields = view_.columns});
    // An erasure takes rows out of any of the files.
    int64_t rows = 0;
    for (const FilePtr& file : files) rows += file->record_count;
    return columns + Formatted("{} {}/{} {} {} {} {} {}", ManifestListOf(view_.base), group.bucket.number,
                               group.bucket.count, group.through.value, files.empty() ? "" : files.front()->path,
                               files.empty() ? "" : files.back()->path, rows, view_.rules.Encode());
  }

  std::shared_ptr<const Merged> Cached(const BucketGroup& group) const {
    if (!view_.staged.rows.Empty()) return nullptr;
    for (const bool all_columns : {true, false}) {
      auto cached = lake_.Engine().Cached().Get<Merged>(SlotOf(group, all_columns));
      if (cached && cached->signature == SignatureOf(group)) return cached;
    }
    return nullptr;
  }

  std::shared_ptr<const Merged> Keep(const BucketGroup& group, Resolution resolution) const {
    auto rows = resolution.NewRows(lake_.Engine(), group.ChangeSources(lake_.Engine()));
    const auto merged = std::make_shared<const Merged>(SignatureOf(group), std::move(resolution), std::move(rows));
    if (view_.staged.rows.Empty() && point_filters_.empty()) {
      lake_.Engine().Cached().PutCostly(SlotOf(group, merged->resolution.rows_have_all_columns), merged,
                                        2 * merged->resolution.Bytes());
    }
    return merged;
  }

  std::shared_ptr<const Merged> Merge(const BucketGroup& group) const {
    if (auto cached = Cached(group)) return cached;
    ResolveRequest request = request_;
    request.key_filters = point_filters_;
    const ResolveInput input = group.Input(lake_.Engine(), deletes_);
    Resolution resolution = Resolve(lake_.Engine(), input, request);
    for (size_t i = 0; i < input.base.size(); ++i) resolution.dead[i] = Union(input.base[i].dead, resolution.dead[i]);
    return Keep(group, std::move(resolution));
  }

  bool IsWorthSaving(const std::vector<BucketGroup>& groups) const {
    int64_t rows = 0;
    for (const BucketGroup& group : groups) {
      if (!group.unfiled.Empty()) return false;
      for (const FilePtr& file : group.changes) rows += file->record_count;
    }
    return rows >= kRowsWorthSaving && point_filters_.empty() && view_.through == view_.table->record.last_txn &&
           !ResolvePlan(request_, false).materialize;
  }

  /// Whether that leaves no group to be resolved.
  bool TakeSaved(const std::vector<BucketGroup>& groups, std::vector<std::shared_ptr<const Merged>>& merged) const {
    SavedResolutions saved = ReadSavedResolutions(lake_, *view_.table);
    bool all = true;
    for (size_t i = 0; i < groups.size(); ++i) {
      if (merged[i] || !groups[i].HasChanges()) continue;
      if (auto found = saved.extract(SignatureOf(groups[i]))) merged[i] = Keep(groups[i], std::move(found.mapped()));
      all = all && merged[i];
    }
    return all;
  }

  void Save(const std::vector<std::shared_ptr<const Merged>>& merged) const {
    SavedResolutions saved;
    for (const auto& one : merged) {
      if (one && one->resolution.rows_have_all_columns) saved[one->signature] = one->resolution;
    }
    if (!saved.empty()) SaveResolutions(lake_, *view_.table, saved);
  }

  /// Asks a bucket at once for what the groups that are not `merged` would ask one after another.
  void Fetch(const std::vector<BucketGroup>& groups, const std::vector<std::shared_ptr<const Merged>>& merged) const {
    std::vector<columnar::ScanPart> changes;
    std::vector<columnar::ScanPart> base;
    bool needs_deletes = false;
    for (size_t i = 0; i < groups.size(); ++i) {
      needs_deletes = needs_deletes || !merged[i];
      if (merged[i] || !groups[i].HasChanges()) continue;
      for (const FilePtr& file : groups[i].changes) changes.push_back({columnar::FileSource(lake_.Engine(), *file)});
      for (const FilePtr& file : groups[i].base) {
        if (!KeysAreCached(lake_.Engine(), *file, request_.key))
          base.push_back({columnar::FileSource(lake_.Engine(), *file)});
      }
    }
    const std::vector<columnar::ScanPart> deletes =
        needs_deletes ? deletes_.Unread() : std::vector<columnar::ScanPart>();
    const columnar::Projection of_deletes{DeleteColumns()};
    const columnar::Projection of_changes{WithChangeColumns(request_.key)};
    const columnar::Projection of_base{request_.key};
    columnar::ReadAhead ahead(columnar::ReadAhead::kMostShare);
    ahead.Add(deletes, of_deletes);
    ahead.Add(changes, of_changes);
    ahead.Add(base, of_base);
    ahead.Before();
  }

  const Lake& lake_;
  const TableView& view_;
  FilePruner pruner_;
  IndexProbe indexes_;
  DeleteIndex deletes_;
  ResolveRequest request_;
  std::map<FieldId, const duckdb::TableFilter*> point_filters_;
};

}  // namespace

void ScanPlan::Add(columnar::ScanPart part, size_t id) {
  parts.push_back(std::move(part));
  part_ids.push_back(id);
}

ScanPlan PlanScan(const Lake& lake, const TableView& view, const columnar::Projection& projection) {
  if (!view.table->definition.HasKey() || PredatesKey(view)) return PlanWithoutKey(lake, view, projection);
  return KeyedPlanner(lake, view, projection).Plan();
}

ScanPlan PlanLogScan(const Lake& lake, const Table& table, Store store, TxnId after, TxnId through,
                     const columnar::Projection& projection) {
  const FilePruner pruner(projection);
  ScanPlan plan;
  // A merged file outlives the first of its transactions.
  after = std::max(after, table.TrimmedThrough(store));
  for (const FilePtr& file : LogFiles(lake, table, store, after, through)) {
    const bool wanted = MayMatch(pruner, table, store, *file);
    ++(wanted ? plan.files_read : plan.files_skipped);
    if (wanted) plan.Add({LogSource(lake.Engine(), *file, after, through)}, plan.parts.size());
  }
  if (auto inlined = store == Store::kChange ? InlinedSource(lake, table, after, through) : nullptr) {
    plan.Add({std::move(inlined)}, plan.parts.size());
  }
  return plan;
}

columnar::RowPieces RowsOf(const Lake& lake, const TableView& view, const columnar::Fields& columns) {
  return columnar::PiecesOf(PlanScan(lake, view, {columns}).parts, {columns});
}

int64_t EstimateRows(const Lake& lake, const TableView& view) {
  int64_t pending = view.staged.rows.Rows() + view.table->record.inlined;
  if (view.table->definition.HasKey()) {
    for (const FilePtr& file : LogFiles(lake, *view.table, Store::kChange, view.watermark, view.through)) {
      pending += file->record_count;
    }
  }
  // A change may or may not add a row.
  return std::max(pending,
                  SummaryNumber(view.base, "total-records") - SummaryNumber(view.base, "total-position-deletes"));
}

}  // namespace moulin::table
