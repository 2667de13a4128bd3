#include "table/erase/file_rewrite.h"

#include <duckdb.hpp>
#include <ranges>
#include <roaring/roaring.hh>

#include "columnar/vectors.h"
#include "common/threads/parallel.h"
#include "storage/checksums.h"
#include "table/model/change_columns.h"

namespace moulin::table {
namespace {

using iceberg::DataFile;

/// Without a key, one image of an update may go alone. The other is then an insert or a delete.
columnar::RowPieces WithoutHalfUpdates(const columnar::ScanPart& kept, const columnar::Fields& columns,
                                       const PositionsPtr& gone) {
  columnar::Projection projection{columns};
  projection.columns.push_back(columnar::PositionField());
  const columnar::RowPieces pieces = columnar::PiecesOf({kept}, projection);
  return {pieces.count, [=](size_t piece, const columnar::RowSink& sink) {
            const auto out = columnar::NewBatch(columns);
            pieces.read(piece, [&](duckdb::DataChunk& batch) {
              batch.Flatten();
              auto* actions =
                  columnar::FlatData<duckdb::string_t>(batch.data[columnar::IndexOf(columns, ActionField().id)]);
              const auto* positions = columnar::FlatData<int64_t>(batch.data[columns.size()]);
              for (size_t row = 0; row < batch.size(); ++row) {
                const Action action = ActionNamed(columnar::View(actions[row]));
                if (action == Action::kUpdateBefore && gone->contains(positions[row] + 1))
                  actions[row] = columnar::Unowned(NameOf(Action::kDelete));
                if (action == Action::kUpdateAfter && gone->contains(positions[row] - 1))
                  actions[row] = columnar::Unowned(NameOf(Action::kInsert));
              }
              columnar::ReferenceLeading(batch, columns.size(), *out);
              sink(*out);
            });
          }};
}

class FileRewriter {
 public:
  FileRewriter(const Lake& lake, catalog::Reader& snapshot, NewFiles& files, const ErasedRows& erased)
      : lake_(lake), snapshot_(snapshot), files_(files), erased_(erased), table_(erased.GetTable()) {
    for (const HeldFile& held : erased.Held()) {
      if (held.HasBaseRows()) data_paths_.insert(held.file->path);
      equality_ids_.insert(held.file->equality_ids.begin(), held.file->equality_ids.end());
    }
  }

  Replacements Run() {
    if (erased_.InFiles().empty()) return {};
    const std::vector<HeldFile>& held = erased_.Held();
    for (const bool of_positions : {false, true}) {
      std::vector<std::optional<std::vector<DataFile>>> written(held.size());
      ParallelFor(lake_.Engine().Threads(), held.size(), [&](size_t i) {
        if (held[i].HasPositions() != of_positions) return;
        written[i] = of_positions ? RewritePositions(*held[i].file) : RewriteRows(held[i]);
      });
      for (size_t i = 0; i < held.size(); ++i) {
        if (written[i]) replacements_[held[i].file->path] = std::move(*written[i]);
      }
    }
    return std::move(replacements_);
  }

 private:
  /// A past version reads a file in its own columns, which the table may since have dropped or widened.
  columnar::Fields ColumnsOf(const HeldFile& held) const {
    const DataFile& file = *held.file;
    columnar::Fields columns = ColumnsAt(*table_.Metadata(held.store), *held.first);
    if (held.store == Store::kChange) {
      // Compaction may have added it under a later schema.
      const TxnId last = TransactionsIn(file).last;
      for (const auto& transaction : snapshot_.Transactions(table_.record.id, TxnId(last.value - 1), last)) {
        std::erase_if(columns, [](const iceberg::Field& column) { return column.id.value < kFirstMetadataId; });
        const columnar::Fields& own = table_.Base().SchemaById(transaction.schema_id).fields;
        columns.insert(columns.begin(), own.begin(), own.end());
      }
    } else if (held.has_tombstones) {
      columns.push_back(ExpiryField());
      std::erase_if(columns, [&](const iceberg::Field& column) { return !file.metrics.contains(column.id); });
    } else if (held.store == Store::kBase) {
      AddEqualityColumns(columns);
    }
    for (iceberg::Field& column : columns) {
      const auto metrics = file.metrics.find(column.id);
      column.required = column.required && metrics != file.metrics.end() && metrics->second.null_count == 0;
    }
    return columns;
  }

  /// A delete column counts even after it has been dropped.
  void AddEqualityColumns(columnar::Fields& columns) const {
    for (const iceberg::Schema& schema : table_.Base().schemas | std::views::reverse) {
      for (const iceberg::Field& column : schema.fields) {
        if (equality_ids_.contains(column.id)) columnar::AddMissing(columns, {column});
      }
    }
  }

  columnar::FileLayout LayoutFor(const HeldFile& held) const {
    columnar::FileLayout layout = files_.Layout(table_, held.store);
    layout.columns = ColumnsOf(held);
    layout.content = held.file->content;
    layout.spec = {};
    // One file, so that a row's new position follows from its old one.
    layout.settings.target_file_size = INT64_MAX / 8;
    layout.key.clear();
    for (const FieldId id : table_.definition.key) {
      const size_t place = columnar::IndexOf(layout.columns, id);
      if (held.store != Store::kBinlog && !held.has_tombstones && place < layout.columns.size())
        layout.key.push_back(place);
    }
    // What follows the UUID marks the order of the rows.
    const std::string& path = held.file->path;
    const std::string_view uuid = storage::BlockChecksumsUuidIn(path);
    layout.new_url = [&files = files_,
                      folder =
                          table_.Metadata(held.store)->location + (held.has_tombstones ? "/tombstones/" : "/data/"),
                      ending = uuid.empty() ? ".parquet" : path.substr(path.rfind(uuid) + uuid.size())] {
      return files.Add(folder + storage::BlockChecksumsUuid() + ending);
    };
    return layout;
  }

  std::optional<std::vector<DataFile>> RewriteRows(const HeldFile& held) const {
    const DataFile& old = *held.file;
    const auto going = erased_.InFiles().find(old.path);
    if (going == erased_.InFiles().end()) return std::nullopt;
    const columnar::FileLayout layout = LayoutFor(held);
    columnar::FileWriter writer(lake_.Engine(), layout);
    const columnar::ScanPart kept{SourceOf(lake_, table_, held), columnar::RowMask::Except(going->second)};
    writer.Add(held.store == Store::kBinlog ? WithoutHalfUpdates(kept, layout.columns, going->second)
                                            : columnar::PiecesOf({kept}, {layout.columns}));
    std::vector<DataFile> written = writer.Finish();
    for (DataFile& file : written) {
      file.spec_id = old.spec_id;
      file.partition = old.partition;
      file.equality_ids = old.equality_ids;
      file.sort_order_id = old.sort_order_id;
    }
    return written;
  }

  std::optional<std::vector<DataFile>> RewritePositions(const DataFile& old) const {
    const auto named = ReadPositionDeletes(lake_, old);
    std::vector<std::pair<FilePtr, PositionsPtr>> dead;
    bool has_changed = false;
    for (const auto& [path, positions] : *named) {
      if (!data_paths_.contains(path)) continue;
      DataFile target{.path = path, .spec_id = old.spec_id, .partition = old.partition};
      PositionsPtr left = positions;
      if (const auto replaced = replacements_.find(path); replaced != replacements_.end()) {
        has_changed = true;
        if (replaced->second.empty()) continue;
        target.path = replaced->second.front().path;
        left = Shifted(*positions, *erased_.InFiles().at(path));
      }
      if (!left->isEmpty()) dead.emplace_back(std::make_shared<const DataFile>(std::move(target)), std::move(left));
    }
    // One that deletes nothing may be all that is left of a partition, whose values it has.
    if (!has_changed && !dead.empty()) return std::nullopt;
    return files_.WriteDeletes(table_, dead);
  }

  /// Where rows are once those at `gone` have been taken out.
  static PositionsPtr Shifted(const columnar::Positions& rows, const columnar::Positions& gone) {
    const auto shifted = std::make_shared<columnar::Positions>();
    auto next_gone = gone.begin();
    uint32_t before = 0;
    for (const uint32_t position : rows - gone) {
      for (; next_gone != gone.end() && *next_gone < position; ++next_gone) ++before;
      shifted->add(position - before);
    }
    return shifted;
  }

  const Lake& lake_;
  catalog::Reader& snapshot_;
  NewFiles& files_;
  const ErasedRows& erased_;
  const Table& table_;
  std::set<std::string> data_paths_;
  std::set<FieldId> equality_ids_;
  Replacements replacements_;
};

}  // namespace

Replacements RewriteFiles(const Lake& lake, catalog::Reader& snapshot, NewFiles& files, const ErasedRows& erased) {
  return FileRewriter(lake, snapshot, files, erased).Run();
}

}  // namespace moulin::table
