#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "format/rows/rows.h"

namespace moulin::format {

/// Throws InputError unless messages can be in this format, which CheckFormat has passed.
void CheckMessageFormat(const FileFormat& format);

/// As ReadFile and DescribeFile, for messages. A bad row's `line` is its message's place among them, from 1, and its
/// `raw` is the message. A fault in one message never spills into the next.
///
/// A tombstone deletes the row of its key, which is a JSON object, bare or in Kafka Connect's envelope, or else the
/// value of the target's one key column. A target without a key passes over it. The CDC formats' tools send the
/// delete itself first, so there it counts only if the FeedRules say so.
FileRows ReadMessages(columnar::Engine& engine, std::span<const Message> messages, const FileFormat& format,
                      const LoadTarget& target, const ReadOptions& options);
LoadTarget DescribeMessages(columnar::Engine& engine, std::span<const Message> messages, const FileFormat& format,
                            const FeedRules& rules = {});

}  // namespace moulin::format
