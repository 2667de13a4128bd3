#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace moulin {

/// What the table of mounts says of a file system.
struct Mount {
  /// Such as "ext4" or "fuse.sshfs".
  std::string type;
  std::string options;
};

/// The name of a file system that other machines may have too, by the type that statfs gives. Absent for a local one,
/// which a folder that a virtual machine shares with its host also is.
std::optional<std::string> NetworkFileSystem(uint32_t magic, const Mount& mount);

/// The same for a path, or for the nearest folder above it that exists.
std::optional<std::string> NetworkFileSystemOf(const std::string& path);

}  // namespace moulin
