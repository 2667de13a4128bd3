#pragma once

// The names of the table properties that more than one file reads.

#include <string_view>

namespace moulin::table {

// Those that users set.

inline constexpr std::string_view kBaseBucketsProperty = "base.file-index.hash-bucket";
inline constexpr std::string_view kBucketKeyProperty = "bucket-key";
inline constexpr std::string_view kMergeFunctionProperty = "merge-function";
inline constexpr std::string_view kSequenceProperty = "sequence.field";
inline constexpr std::string_view kCommentProperty = "comment";
/// Properties of one column are named this, the column, and one of the two endings.
inline constexpr std::string_view kFieldPrefix = "fields.";
inline constexpr std::string_view kSequenceGroupSuffix = ".sequence-group";
inline constexpr std::string_view kAggregateSuffix = ".aggregate-function";
inline constexpr std::string_view kMaxBucketSizeProperty = "base.file-index.max-bucket-size";
inline constexpr std::string_view kSortOrderProperty = "sort-order";
inline constexpr std::string_view kExpiryFieldProperty = "data-expire.field";
inline constexpr std::string_view kRetentionProperty = "data-expire.retention-time";
inline constexpr std::string_view kNumberFormatProperty = "data-expire.datetime-number-format";

// Those that Moulin keeps.

/// The count that the table has grown to.
inline constexpr std::string_view kGrownBucketsProperty = "moulin.auto.buckets";
/// The binlog's property that names the last transaction before the key was added. Up to there, keys may repeat.
inline constexpr std::string_view kKeyedAfterProperty = "moulin.keyed-after";
/// How many rows have changed since the sketches were made.
inline constexpr std::string_view kDriftProperty = "moulin.rows-changed-since-analysis";
inline constexpr std::string_view kArchivePrefix = "moulin.shelves.";

}  // namespace moulin::table
