#include "source/kafka/preview.h"

#include <duckdb.hpp>

#include "columnar/rows/row_source.h"
#include "kafka/cluster.h"
#include "kafka/registry_client.h"
#include "kafka/window.h"
#include "source/kafka/raw_rows.h"
#include "table/model/change_columns.h"

namespace moulin::kafka {
namespace {

/// What a SELECT looks at.
struct Look {
  columnar::Engine& engine;
  Topics topics;
  Properties settings;
  format::FileFormat format;
  format::LoadTarget target;
  /// Found when it is first needed, and then the same for every scan.
  std::optional<Spans> window;
  std::mutex mutex;

  Spans Window(Client& client) {
    const std::scoped_lock lock(mutex);
    if (window) return *window;
    const ClusterView view = ViewOf(client, topics.names);
    if (const std::string missing = MissingTopic(view, topics.names); !missing.empty()) throw InputError("{}", missing);
    return *(window = WindowOf(client, topics, view));
  }
};

format::LoadTarget ColumnsOf(Look& look) {
  if (look.format.name.empty()) return RawColumns();
  if (!look.format.declared.empty()) return {look.format.declared};
  Client client(look.settings, ClientRole::kConsumer);
  const Fetched sample = Fetch(client, look.Window(client), {.bytes = BatchBytes(look.engine)});
  std::vector<format::Message> messages;
  for (const auto& [partition, records] : sample.records) {
    for (const Record& record : records) messages.push_back(record.message);
  }
  format::LoadTarget target = format::DescribeMessages(look.engine, messages, look.format);
  if (!target.columns.empty()) return target;
  throw InputError("the topic has no message to take columns from; declare them before USING, as (name type, ...)");
}

/// Fetches as the query asks for rows, so that one with a LIMIT does not read the whole topic.
class TopicCursor final : public columnar::RowCursor {
 public:
  TopicCursor(Look& look, const columnar::Projection& projection)
      : look_(look),
        projection_(projection),
        client_(look.settings, ClientRole::kConsumer),
        wanted_(look.Window(client_)) {}

  duckdb::DataChunk* Next() override {
    while (true) {
      if (duckdb::DataChunk* batch = cursor_ ? cursor_->Next() : nullptr) return batch;
      cursor_.reset();
      if (rows_ && split_ < rows_->Splits()) {
        cursor_ = rows_->Open(split_++, projection_, {});
      } else if (AnyLeft(wanted_)) {
        FetchMore();
      } else {
        return nullptr;
      }
    }
  }

 private:
  void FetchMore() {
    const Fetched fetched = Fetch(client_, wanted_, {.bytes = bytes_});
    bytes_ = std::min(4 * bytes_, BatchBytes(look_.engine));
    columnar::RowBuffer rows;
    for (const auto& [partition, records] : fetched.records) {
      wanted_[partition].first = fetched.next.at(partition);
      if (records.empty()) continue;
      const format::FileRows read = ReadRun(look_.engine, {partition, records}, look_.format, look_.target, {});
      if (rows.Empty()) rows = columnar::RowBuffer(read.rows.Columns());
      rows.Add(read.rows);
    }
    rows_ = columnar::BufferSource(look_.engine, std::move(rows));
    split_ = 0;
  }

  Look& look_;
  const columnar::Projection& projection_;
  Client client_;
  Spans wanted_;
  int64_t bytes_ = 1 << 20;
  columnar::RowSourcePtr rows_;
  size_t split_ = 0;
  std::unique_ptr<columnar::RowCursor> cursor_;
};

class TopicSource final : public columnar::RowSource {
 public:
  explicit TopicSource(std::shared_ptr<Look> look) : look_(std::move(look)) {}

  size_t Splits() const override { return 1; }
  std::unique_ptr<columnar::RowCursor> Open(size_t /*split*/, const columnar::Projection& projection,
                                            const columnar::RowMask& /*mask*/) const override {
    return std::make_unique<TopicCursor>(*look_, projection);
  }

 private:
  std::shared_ptr<Look> look_;
};

}  // namespace

TopicPreview PreviewOfKafka(table::Transaction& transaction, const load::Origin& source) {
  const auto topics = Topics::From(source.address);
  const Properties settings = topics.Settings(transaction);
  const auto look =
      std::make_shared<Look>(transaction.GetLake().Engine(), topics, settings, WithRegistry(source.format, settings));
  look->target = load::ForPreview(ColumnsOf(*look), source);
  return {look->target, std::make_shared<TopicSource>(look)};
}

}  // namespace moulin::kafka
