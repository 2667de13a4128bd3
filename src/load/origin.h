#pragma once

#include <functional>
#include <string>

#include "format/rows/rows.h"
#include "volume/volume.h"

namespace moulin::load {

/// `VOLUME v (...) USING format OPTIONS (...) FILES (...)`, or a Kafka topic.
struct Origin {
  catalog::Name volume;
  format::FileFormat format;
  volume::FileChoice choice;
  /// If not empty it stands in for the volume, and a format without a name means the messages as they are.
  std::string kafka;
  /// Whether the query that reads it without a table may name kSourceBlock.
  bool names_block = false;
};

/// That of its volume, or "kafka:" and its topic.
std::string NameOf(const Origin& source);

/// The columns of several files as one, joined by name. Where their types differ, it is one that holds both, or text.
format::LoadTarget Joined(const std::vector<format::LoadTarget>& described);

/// A source's files as rows, without a table.
struct Preview {
  format::LoadTarget target;
  std::function<columnar::RowBuffer()> read;
};
Preview PreviewOf(table::Transaction& transaction, const Origin& source);

/// A source as text and back, for keeping in the catalog or passing through SQL.
std::string EncodeOrigin(const Origin& source);
Origin DecodeOrigin(const std::string& text);

}  // namespace moulin::load
