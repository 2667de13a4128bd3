#pragma once

#include <string>
#include <vector>

#include "connector/pipe.h"

namespace moulin::sink {

/// The formats in which a stream can be written to a volume.
const std::vector<std::string>& ExportFormats();

/// The columns in which a table's changes are written out.
columnar::Fields ExportedColumns(const table::Table& table);

/// One run of a pipe that writes a stream to a volume: all that is unread becomes one file, exactly once. The file is
/// written where nobody sees it, its stream offset is committed, and only then does it get its name, which sorts after
/// the earlier ones. The caller holds the pipe's lock. Returns how many rows it wrote.
int64_t ExportChanges(const table::Lake& lake, ObjectId id);

/// Gives the pipe's last file its name, if a crash came between its commit and that. If a bucket has lost the file
/// meanwhile, the transaction puts the stream back. For a bucket, its commit must also forget the file or drop the
/// pipe.
void PublishExport(table::Transaction& transaction, const connector::Pipe& pipe);

}  // namespace moulin::sink
