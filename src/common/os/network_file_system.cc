#include "common/os/network_file_system.h"

#include <mntent.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>
#include <string_view>

namespace moulin {
namespace {

// Those of linux/magic.h, which lacks some in older releases, and of the file systems that are outside the kernel.
constexpr uint32_t kFuseMagic = 0x65735546;
constexpr uint32_t kNinePMagic = 0x01021997;
constexpr std::array<std::pair<uint32_t, std::string_view>, 14> kNetworkMagics = {{{0x6969, "NFS"},
                                                                                   {0x517B, "SMB"},
                                                                                   {0xFF534D42, "SMB"},
                                                                                   {0xFE534D42, "SMB"},
                                                                                   {0x00C36400, "Ceph"},
                                                                                   {0x5346414F, "AFS"},
                                                                                   {0x6B414653, "AFS"},
                                                                                   {0x73757245, "Coda"},
                                                                                   {0x564C, "NCP"},
                                                                                   {0x7461636F, "OCFS2"},
                                                                                   {0x01161970, "GFS2"},
                                                                                   {0x0BD00BD0, "Lustre"},
                                                                                   {0x47504653, "GPFS"},
                                                                                   {0x19830326, "BeeGFS"}}};

/// Anybody can write a file system on FUSE, and most reach a server. So only these count as local.
constexpr std::array<std::string_view, 16> kLocalFuse = {
    "fuseblk", "virtiofs", "fuse-overlayfs", "grpcfuse", "osxfs",    "vmhgfs-fuse", "prl_fsd",      "bindfs",
    "encfs",   "cryfs",    "gocryptfs",      "shfs",     "mergerfs", "unionfs",     "unionfs-fuse", "ntfs-3g"};

Mount MountOf(const std::string& path) {
  Mount found;
  size_t longest = 0;
  const std::unique_ptr<FILE, int (*)(FILE*)> mounts(setmntent("/proc/self/mounts", "re"), endmntent);
  mntent entry = {};
  std::array<char, 8192> line = {};
  while (mounts && getmntent_r(mounts.get(), &entry, line.data(), line.size()) != nullptr) {
    const std::string folder = std::filesystem::path(entry.mnt_dir) / "";
    // A later mount hides an earlier one.
    if (!(path + "/").starts_with(folder) || folder.size() < longest) continue;
    longest = folder.size();
    found = {entry.mnt_type, entry.mnt_opts};
  }
  return found;
}

}  // namespace

std::optional<std::string> NetworkFileSystem(uint32_t magic, const Mount& mount) {
  if (magic == kNinePMagic) {
    // The transports of QEMU, of WSL and gVisor, and of Xen.
    const auto is_used = [&](std::string_view option) { return mount.options.find(option) != std::string::npos; };
    if (std::ranges::any_of(std::array{"trans=virtio", "trans=fd", "trans=xen"}, is_used)) return std::nullopt;
    return "9p";
  }
  if (magic == kFuseMagic) {
    const std::string_view program = std::string_view(mount.type).substr(mount.type.find('.') + 1);
    if (std::ranges::count(kLocalFuse, program) > 0) return std::nullopt;
    return mount.type.starts_with("fuse.") ? mount.type : "FUSE";
  }
  const auto* const known = std::ranges::find(kNetworkMagics, magic, [](const auto& entry) { return entry.first; });
  return known != kNetworkMagics.end() ? std::optional(std::string(known->second)) : std::nullopt;
}

std::optional<std::string> NetworkFileSystemOf(const std::string& path) {
  std::filesystem::path existing = path;
  struct statfs status = {};
  while (statfs(existing.c_str(), &status) != 0) {
    if (!existing.has_relative_path()) return std::nullopt;
    existing = existing.parent_path();
  }
  const auto magic = static_cast<uint32_t>(status.f_type);
  std::error_code unreadable;
  const bool needs_mount = magic == kFuseMagic || magic == kNinePMagic;
  return NetworkFileSystem(magic, needs_mount ? MountOf(std::filesystem::canonical(existing, unreadable)) : Mount());
}

}  // namespace moulin
