#include "sink/kafka/change_messages.h"

#include <duckdb.hpp>

#include "columnar/json_text.h"
#include "columnar/vectors.h"
#include "table/model/change_columns.h"

namespace moulin::kafka {

using columnar::FlatData;
using table::Action;

ChangeMessages::ChangeMessages(table::Transaction& transaction, table::TablePtr table, bool debezium,
                               std::function<void(const ChangeMessage&)> send)
    : table_(std::move(table)), columns_(table::WithChangeColumns(table_->definition.columns)), send_(std::move(send)) {
  if (debezium) encoder_.emplace(transaction, table_);
}

void ChangeMessages::Send(duckdb::DataChunk& batch) {
  const auto typed = columnar::WithJsonTypes(batch, columns_, table_->definition.json);
  typed->Flatten();
  std::vector<ChangeMessage> changes = ChangesOf(*typed);
  if (encoder_) return SendEnvelopes(*typed, std::move(changes));
  std::vector<std::string> names;
  for (const iceberg::Field& column : columns_) names.push_back(column.name);
  const std::vector<std::string> objects = columnar::JsonObjects(*typed, names);
  for (size_t row = 0; row < changes.size(); ++row) {
    changes[row].value = objects[row];
    send_(changes[row]);
  }
}

void ChangeMessages::Finish() {
  if (!before_) return;
  const std::string line = encoder_->Finish();
  before_->value = std::string_view(line).substr(0, line.size() - 1);
  send_(*std::exchange(before_, std::nullopt));
}

std::vector<ChangeMessage> ChangeMessages::ChangesOf(duckdb::DataChunk& batch) const {
  duckdb::DataChunk key;
  std::vector<std::string> names;
  for (const FieldId id : table_->definition.key) {
    const size_t column = columnar::IndexOf(columns_, id);
    key.data.emplace_back(batch.data[column]);
    names.push_back(columns_[column].name);
  }
  key.SetCardinality(batch);
  std::vector<std::string> keys(batch.size());
  if (!names.empty()) {
    keys = columnar::JsonObjects(key, names, encoder_ ? columnar::BytesAs::kBase64 : columnar::BytesAs::kEscaped);
  }
  const auto* transactions = FlatData<int64_t>(batch.data[columnar::IndexOf(columns_, table::TransactionField().id)]);
  const auto* offsets = FlatData<int64_t>(batch.data[columnar::IndexOf(columns_, table::OffsetField().id)]);
  std::vector<ChangeMessage> changes;
  changes.reserve(batch.size());
  for (size_t row = 0; row < batch.size(); ++row) {
    changes.push_back({std::move(keys[row]), {}, transactions[row], offsets[row]});
  }
  return changes;
}

// The encoder gives a line for each row, but one for the two rows of an update.
void ChangeMessages::SendEnvelopes(duckdb::DataChunk& batch, std::vector<ChangeMessage> changes) {
  const std::string lines = encoder_->Encode(batch);
  std::string_view rest = lines;
  const auto send_line = [&](ChangeMessage& change) {
    change.value = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(change.value.size() + 1);
    send_(change);
  };
  const auto* actions = FlatData<duckdb::string_t>(batch.data[columnar::IndexOf(columns_, table::ActionField().id)]);
  for (size_t row = 0; row < changes.size(); ++row) {
    const Action action = table::ActionNamed(columnar::View(actions[row]));
    std::optional<ChangeMessage> before = std::exchange(before_, std::nullopt);
    if (before && action != Action::kUpdateAfter) send_line(*before);
    if (action == Action::kUpdateBefore) {
      before_ = std::move(changes[row]);
    } else {
      send_line(changes[row]);
    }
  }
}

}  // namespace moulin::kafka
