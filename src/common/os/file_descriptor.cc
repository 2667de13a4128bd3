#include "common/os/file_descriptor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "common/error.h"

namespace moulin {

FileDescriptor::FileDescriptor(std::string path, int flags, int mode)
    : path_(std::move(path)), fd_(open(path_.c_str(), flags | O_CLOEXEC, mode)) {
  if (fd_ < 0) ThrowSystemError("open", path_);
}

FileDescriptor::~FileDescriptor() {
  if (fd_ >= 0) close(fd_);
}

size_t FileDescriptor::ReadAt(int64_t offset, std::span<char> buffer) const {
  size_t done = 0;
  while (done < buffer.size()) {
    const ssize_t count = pread(fd_, buffer.data() + done, buffer.size() - done, offset + static_cast<int64_t>(done));
    if (count == 0) break;
    if (count > 0) done += count;
    if (count < 0 && errno != EINTR) ThrowSystemError("read", path_);
  }
  return done;
}

void FileDescriptor::WriteAt(int64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(fd_, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) ThrowSystemError("write", path_);
    bytes.remove_prefix(count);
    offset += count;
  }
}

void FileDescriptor::Sync() const {
  if (fsync(fd_) == 0) return;
  // Some file systems, such as SMB, have no way to sync a folder.
  struct stat status = {};
  if (errno == EINVAL && fstat(fd_, &status) == 0 && S_ISDIR(status.st_mode)) return;
  ThrowSystemError("sync", path_);
}

void ThrowSystemError(std::string_view action, std::string_view path) {
  const std::string reason = std::generic_category().message(errno);
  throw UnavailableError("cannot {} {}: {}", action, path, reason);
}

void CreateFolders(const std::string& path) {
  if (access(path.c_str(), F_OK) == 0) return;
  const std::string parent = std::filesystem::absolute(path).parent_path();
  CreateFolders(parent);
  if (mkdir(path.c_str(), 0777) != 0 && errno != EEXIST) ThrowSystemError("create the folder", path);
  FileDescriptor(parent, O_RDONLY | O_DIRECTORY).Sync();
}

}  // namespace moulin
