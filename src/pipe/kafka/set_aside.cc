#include "pipe/kafka/set_aside.h"

#include <duckdb.hpp>
#include <duckdb/common/types/blob.hpp>

#include "columnar/vectors.h"
#include "common/format.h"
#include "pipe/format/characters.h"

namespace moulin::pipe::kafka {
namespace {

std::string Escaped(std::string_view bytes) { return duckdb::StringUtil::URLEncode(std::string(bytes)); }

}  // namespace

catalog::LoadErrorRecord SetAside(const Partition& partition, const Record& record, std::string column,
                                  std::string error) {
  std::string url = Formatted("{}?timestamp={}", partition.Url(), record.time);
  if (record.message.key) url += "&key=" + Escaped(*record.message.key);
  for (const Header& header : record.headers) {
    url += "&header." + Escaped(header.name) + (header.value ? "=" + Escaped(*header.value) : "");
  }
  std::string raw(record.message.value.value_or(""));
  if (!record.message.value) {
    url += "&value=null";
  } else if (!formats::IsUtf8(raw) || raw.find('\0') != std::string::npos) {
    url += "&value=base64";
    raw = duckdb::Blob::ToBase64(columnar::Unowned(raw));
  }
  return {std::move(url), record.offset, std::move(column), std::move(error), std::move(raw)};
}

catalog::LoadErrorRecord SetAside(const Loss& loss) {
  return {.url = loss.partition.Url(), .line = loss.offset, .error = loss.error};
}

void RecordErrors(table::Transaction& transaction, ObjectId table, std::vector<catalog::LoadErrorRecord> errors) {
  if (errors.empty()) return;
  transaction.OnCommit([table, errors = std::move(errors)](catalog::Writer& writer, table::CommitInfo& info) {
    for (catalog::LoadErrorRecord error : errors) {
      error.loaded_at = info.time;
      writer.AddLoadError(table, error);
    }
  });
}

}  // namespace moulin::pipe::kafka
