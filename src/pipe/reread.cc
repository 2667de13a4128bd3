#include "pipe/reread.h"

#include <numeric>

#include "connector/source.h"
#include "format/bytes/characters.h"
#include "format/file_reader.h"
#include "format/rows/settings.h"
#include "load/query_names.h"
#include "load/stage/stage.h"
#include "table/model/change_columns.h"

namespace moulin::pipe {
namespace {

using catalog::LoadErrorRecord;

constexpr const char* kName = "the row";

class TextObject final : public storage::ObjectReader {
 public:
  explicit TextObject(std::string text) : text_(std::move(text)), info_{.size = std::ssize(text_)} {}

  const storage::ObjectInfo& Info() const override { return info_; }
  size_t ReadAt(int64_t offset, std::span<char> buffer) override {
    return text_.copy(buffer.data(), buffer.size(), std::min(offset, info_.size));
  }

 private:
  std::string text_;
  storage::ObjectInfo info_;
};

/// That in which one row of a file reads as it did there.
format::FileFormat FormatOfRow(format::FileFormat format, format::RawForm form, format::Spelling spelling) {
  Properties& options = format.options;
  for (const char* option : {"compression", "encoding", "skip", "skipFooter"}) options.erase(option);
  if (form != format::RawForm::kAsGiven) {
    const bool is_text = form == format::RawForm::kTexts;
    std::erase_if(options, [&](const auto& option) {
      return option.first != "action_column" && option.first != "timeZone" && option.first != "timeUnit" &&
             !(is_text && option.first == "dateFormat");
    });
    format.name = "JSON";
    options["binaryFormat"] = "escape";
    spelling = {.strings_are_text = is_text, .path = spelling.path, .modified = spelling.modified};
  } else if (format::IsAvroFormat(format)) {
    format.name = "DEBEZIUM_JSON";
  } else if (format.name == "CSV") {
    options["header"] = spelling.header.empty() ? "false" : "true";
    options["skipFooter"] = "0";
    options["sep"] = spelling.separator;
    options["quote"] = spelling.quote;
    options["escape"] = spelling.escape;
    if (!spelling.line_end.empty()) options["lineSep"] = spelling.line_end;
  }
  format.spelling = std::move(spelling);
  return format;
}

load::LoadUnit UnitOfRow(columnar::Engine& engine, const format::FileFormat& format, const LoadErrorRecord& record) {
  const std::string& header = format.spelling->header;
  const std::string line_end = format.options.contains("lineSep") ? format::ReadSettings(format.options).line_end : "";
  const std::string text = header.empty() ? record.raw : header + (line_end.empty() ? "\n" : line_end) + record.raw;
  return {{.size = std::ssize(text)},
          kName,
          [&, text](const format::FeedRules& rules) {
            TextObject object(text);
            return format::DescribeFile(engine, object, kName, format, rules);
          },
          [&, text](const format::LoadTarget& target, const format::ReadOptions& options) {
            TextObject object(text);
            return format::ReadFile(engine, object, kName, format, target, options);
          }};
}

/// Nothing if the query's rows cannot be told apart by the unit that they come from.
std::optional<Reread> StageAlone(const table::Lake& lake, const table::Table& table, const load::Copy& copy,
                                 const std::vector<load::LoadUnit>& units, const load::LoadHooks& hooks) {
  // A table like it, which is never committed.
  table::Transaction scratch(lake);
  const ObjectId id = scratch.CreateTable(copy.table, table.definition)->record.id;
  load::FeedTracker tracker(scratch, copy, "");
  Reread read;
  try {
    for (const load::LoadOutcome& outcome : load::Stage(scratch, copy, units, load::OnFailure::kPass, tracker, hooks)) {
      if (outcome.status == load::kUndecided) throw UnavailableError("{}", outcome.error);
      read.errors.push_back(outcome.cause.Text());
      read.counts.push_back(outcome.rows_loaded);
    }
  } catch (const load::BatchError& error) {
    if (units.size() > 1) return std::nullopt;
    return Reread{{}, {0}, {error.what()}};
  } catch (const InputError& error) {
    return Reread{{}, std::vector<int64_t>(units.size()), std::vector<std::string>(units.size(), error.what())};
  }
  read.rows = scratch.Read(id).staged.rows;
  if (units.size() == 1) read.counts = {read.rows.Rows()};
  return std::reduce(read.counts.begin(), read.counts.end()) == read.rows.Rows() ? std::optional(read) : std::nullopt;
}

/// The rows have one form and one spelling.
Reread ReadAlike(table::Transaction& transaction, const table::Table& table, const load::RejectedBatch& batch,
                 std::span<const load::RejectedRow> rows, std::span<const LoadErrorRecord* const> records,
                 const load::LoadHooks& hooks) {
  const table::Lake& lake = transaction.GetLake();
  const format::RawForm form = rows.front().form;
  Reread all{columnar::RowBuffer(table::WithStagingColumns(table.definition.columns))};
  if (form == format::RawForm::kUnfit) {
    for (const LoadErrorRecord* record : records) all.errors.push_back(record->error);
    all.counts.resize(records.size());
    return all;
  }
  load::Copy copy{{std::string(catalog::kDefaultDatabase), NewUuid()}, batch.columns, load::DecodeOrigin(batch.source)};
  copy.query = batch.query;
  format::FileFormat& format = copy.source.format;
  const auto unit_of_message = connector::SourceNamed(copy.source.type).unit_of;
  if (unit_of_message == nullptr) format = FormatOfRow(format, form, batch.spellings.at(rows.front().spelling));
  std::vector<load::LoadUnit> units;
  for (size_t i = 0; i < rows.size(); ++i) {
    units.push_back(unit_of_message != nullptr ? unit_of_message(transaction, copy.source, *records[i])
                                               : UnitOfRow(lake.Engine(), format, *records[i]));
    if (rows[i].part < 0) continue;
    units.back().read = [read = units.back().read, part = rows[i].part](const format::LoadTarget& target,
                                                                        format::ReadOptions options) {
      options.parts = {part};
      return read(target, options);
    };
  }
  load::LoadHooks quiet = hooks;
  quiet.progress = nullptr;
  // A query may put the rows of several units in any order.
  const bool may_reorder = !copy.query.empty() && load::QueryNames(copy.query).Mentions("order");
  if (std::optional<Reread> read = may_reorder ? std::nullopt : StageAlone(lake, table, copy, units, quiet))
    return *read;
  for (const load::LoadUnit& unit : units) {
    const Reread read = *StageAlone(lake, table, copy, {unit}, quiet);
    if (!read.rows.Empty()) all.rows.Add(read.rows);
    all.counts.push_back(read.counts.front());
    all.errors.push_back(read.errors.front());
  }
  return all;
}

}  // namespace

void ReadAgain(table::Transaction& transaction, const table::Table& table, load::RejectedBatch& batch,
               const std::map<load::LoadErrorId, const LoadErrorRecord*>& records, const load::LoadHooks& hooks,
               const RereadSink& sink) {
  std::erase_if(batch.rows, [&](const load::RejectedRow& row) { return !records.contains({batch.time, row.error}); });
  for (std::span<load::RejectedRow> rest = batch.rows; !rest.empty();) {
    const auto differs = [&](const load::RejectedRow& row) {
      return row.form != rest.front().form || row.spelling != rest.front().spelling;
    };
    const std::span<load::RejectedRow> alike(rest.begin(), std::ranges::find_if(rest, differs));
    rest = rest.subspan(alike.size());
    std::vector<const LoadErrorRecord*> given;
    for (const load::RejectedRow& row : alike) given.push_back(records.at({batch.time, row.error}));
    sink(alike, ReadAlike(transaction, table, batch, alike, given, hooks), given);
  }
}

std::string NameOf(const LoadErrorRecord& record) {
  const bool is_message = record.url.starts_with("kafka://");
  return Formatted("{} {} {}", is_message ? record.url.substr(0, record.url.find('?')) : record.url,
                   is_message ? "offset" : "line", record.line.value_or(0));
}

}  // namespace moulin::pipe
