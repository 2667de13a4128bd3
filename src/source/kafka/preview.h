#pragma once

#include "load/origin.h"

namespace moulin::kafka {

/// A topic's messages as rows, without a table. They are fetched as they are read, and no offset moves.
struct TopicPreview {
  format::LoadTarget target;
  columnar::RowSourcePtr rows;
};

TopicPreview PreviewOfKafka(table::Transaction& transaction, const load::Origin& source);

}  // namespace moulin::kafka
