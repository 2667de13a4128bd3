#include "stream/debezium.h"

#include <duckdb.hpp>

#include "columnar/json_text.h"
#include "columnar/vectors.h"
#include "common/format.h"
#include "common/text/text.h"
#include "table/model/change_columns.h"

namespace moulin::stream {

using table::Action;

DebeziumEncoder::DebeziumEncoder(table::Transaction& transaction, table::TablePtr table)
    : transaction_(transaction), table_(std::move(table)) {
  for (const iceberg::Field& column : table_->definition.columns) names_.push_back(column.name);
}

std::string DebeziumEncoder::Encode(duckdb::DataChunk& batch) {
  const std::vector<std::string> images = columnar::JsonObjects(batch, names_, columnar::BytesAs::kBase64);
  duckdb::Vector& actions = batch.data[names_.size()];
  duckdb::Vector& txns = batch.data[names_.size() + 1];
  actions.Flatten(batch.size());
  txns.Flatten(batch.size());
  std::string lines;
  for (size_t row = 0; row < batch.size(); ++row) {
    const Action action = table::ActionNamed(columnar::View(columnar::FlatData<duckdb::string_t>(actions)[row]));
    const TxnId txn(columnar::FlatData<int64_t>(txns)[row]);
    if (action == Action::kUpdateAfter && before_) {
      lines += Message('u', std::exchange(before_, std::nullopt)->first, images[row], txn);
      continue;
    }
    lines += Finish();
    if (action == Action::kUpdateBefore) {
      before_ = {images[row], txn};
    } else {
      lines +=
          action == Action::kDelete ? Message('d', images[row], "null", txn) : Message('c', "null", images[row], txn);
    }
  }
  return lines;
}

std::string DebeziumEncoder::Finish() {
  const auto before = std::exchange(before_, std::nullopt);
  return before ? Message('d', before->first, "null", before->second) : "";
}

std::string DebeziumEncoder::Message(char operation, const std::string& before, const std::string& after, TxnId txn) {
  const catalog::TableRecord& record = table_->record;
  if (std::exchange(dated_, txn) != txn) {
    commit_time_ = transaction_.Snapshot().Transactions(record.id, TxnId(txn.value - 1), txn).at(0).committed_at;
  }
  return Formatted(R"({{"before":{0},"after":{1},"source":{{"connector":"moulin","db":{2},"table":{3},"txId":{4},)"
                   R"("ts_ms":{5}}},"op":"{6}","ts_ms":{5}}})"
                   "\n",
                   before, after, QuoteJson(record.name.db), QuoteJson(record.name.name), txn.value, commit_time_,
                   operation);
}

}  // namespace moulin::stream
