#pragma once

// The spec's field ids in manifests and manifest lists.

#include <cstdint>

namespace moulin::iceberg {

struct MapFieldIds {
  int32_t map = 0;
  int32_t key = 0;
  int32_t value = 0;
};

namespace entry_field {
inline constexpr int32_t kStatus = 0;
inline constexpr int32_t kSnapshotId = 1;
inline constexpr int32_t kDataFile = 2;
inline constexpr int32_t kSequenceNumber = 3;
inline constexpr int32_t kFileSequenceNumber = 4;
}  // namespace entry_field

namespace file_field {
inline constexpr int32_t kPath = 100;
inline constexpr int32_t kFormat = 101;
inline constexpr int32_t kPartition = 102;
inline constexpr int32_t kRecordCount = 103;
inline constexpr int32_t kSize = 104;
inline constexpr int32_t kSplitOffsets = 132;
inline constexpr int32_t kSplitOffset = 133;
inline constexpr int32_t kContent = 134;
inline constexpr int32_t kEqualityIds = 135;
inline constexpr int32_t kEqualityId = 136;
inline constexpr int32_t kSortOrderId = 140;
inline constexpr MapFieldIds kColumnSizes{.map = 108, .key = 117, .value = 118};
inline constexpr MapFieldIds kValueCounts{.map = 109, .key = 119, .value = 120};
inline constexpr MapFieldIds kNullCounts{.map = 110, .key = 121, .value = 122};
inline constexpr MapFieldIds kNanCounts{.map = 137, .key = 138, .value = 139};
inline constexpr MapFieldIds kLowerBounds{.map = 125, .key = 126, .value = 127};
inline constexpr MapFieldIds kUpperBounds{.map = 128, .key = 129, .value = 130};
}  // namespace file_field

namespace list_field {
inline constexpr int32_t kPath = 500;
inline constexpr int32_t kLength = 501;
inline constexpr int32_t kSpecId = 502;
inline constexpr int32_t kAddedSnapshotId = 503;
inline constexpr int32_t kAddedFiles = 504;
inline constexpr int32_t kExistingFiles = 505;
inline constexpr int32_t kDeletedFiles = 506;
inline constexpr int32_t kPartitions = 507;
inline constexpr int32_t kSummary = 508;
inline constexpr int32_t kContainsNull = 509;
inline constexpr int32_t kLowerBound = 510;
inline constexpr int32_t kUpperBound = 511;
inline constexpr int32_t kAddedRows = 512;
inline constexpr int32_t kExistingRows = 513;
inline constexpr int32_t kDeletedRows = 514;
inline constexpr int32_t kSequenceNumber = 515;
inline constexpr int32_t kMinSequenceNumber = 516;
inline constexpr int32_t kContent = 517;
inline constexpr int32_t kContainsNan = 518;
}  // namespace list_field

}  // namespace moulin::iceberg
