#include "common/os/network_file_system.h"

#include <gtest/gtest.h>
#include <linux/magic.h>

namespace moulin {
namespace {

constexpr uint32_t kFuse = 0x65735546;

TEST(NetworkFileSystem, IsToldByItsMagicNumber) {
  EXPECT_EQ(NetworkFileSystem(NFS_SUPER_MAGIC, {}), "NFS");
  EXPECT_EQ(NetworkFileSystem(SMB_SUPER_MAGIC, {}), "SMB");
  EXPECT_EQ(NetworkFileSystem(AFS_SUPER_MAGIC, {}), "AFS");
  for (const uint32_t local :
       std::initializer_list<uint32_t>{EXT4_SUPER_MAGIC, BTRFS_SUPER_MAGIC, TMPFS_MAGIC, OVERLAYFS_SUPER_MAGIC})
    EXPECT_EQ(NetworkFileSystem(local, {}), std::nullopt);
}

TEST(NetworkFileSystem, AVirtualMachinesSharedFolderIsNone) {
  EXPECT_EQ(NetworkFileSystem(V9FS_MAGIC, {"9p", "rw,trans=tcp,port=564"}), "9p");
  EXPECT_EQ(NetworkFileSystem(V9FS_MAGIC, {"9p", "rw,trans=virtio"}), std::nullopt);
  EXPECT_EQ(NetworkFileSystem(V9FS_MAGIC, {"9p", "rw,trans=fd,rfd=5,wfd=5"}), std::nullopt);
  EXPECT_EQ(NetworkFileSystem(kFuse, {"virtiofs"}), std::nullopt);
}

TEST(NetworkFileSystem, FuseIsOneUnlessItIsKnownToBeLocal) {
  EXPECT_EQ(NetworkFileSystem(kFuse, {"fuse.sshfs"}), "fuse.sshfs");
  EXPECT_EQ(NetworkFileSystem(kFuse, {"fuse"}), "FUSE");
  EXPECT_EQ(NetworkFileSystem(kFuse, {"fuse.fuse-overlayfs"}), std::nullopt);
  EXPECT_EQ(NetworkFileSystem(kFuse, {"fuseblk"}), std::nullopt);
}

}  // namespace
}  // namespace moulin
