#pragma once

// The UUID in a stored file's name says which checksums the file has. So damage cannot pass a file off as another
// engine's, which has none, nor as another of ours. docs/reference/storage.md has the layout.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace moulin::storage {

/// The CRC-32C of `bytes`, or of earlier bytes whose CRC-32C is `so_far` and then these.
uint32_t Crc32c(std::string_view bytes, uint32_t so_far = 0);

/// A new UUID for the name of a file that holds `bytes` and is read whole. It ends in their checksum.
std::string ChecksumUuid(std::string_view bytes);
/// The checksum of the whole file, if its name has one.
std::optional<uint32_t> ChecksumIn(std::string_view url);

/// A new UUID for the name of a Parquet file, which is then written and read with a checksum for each block.
std::string BlockChecksumsUuid();
/// Such a UUID in the file's name. Empty if there is none.
std::string_view BlockChecksumsUuidIn(std::string_view url);

/// Throws the CorruptError for a file that is not as it was written. `how` is a clause, such as "it is empty".
[[noreturn]] void ThrowDamaged(std::string_view url, std::string_view how);

}  // namespace moulin::storage
