#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace moulin {

/// An open file of the operating system. Every failure is an UnavailableError that names the path.
class FileDescriptor {
 public:
  /// `flags` and `mode` are those of open(2).
  FileDescriptor(std::string path, int flags, int mode = 0666);
  FileDescriptor(FileDescriptor&& other) noexcept : path_(std::move(other.path_)), fd_(std::exchange(other.fd_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&&) = delete;
  ~FileDescriptor();

  int Get() const { return fd_; }
  const std::string& Path() const { return path_; }

  /// Fills `buffer` unless the file ends first. Returns how many bytes were read. Safe on any thread, as is WriteAt.
  size_t ReadAt(int64_t offset, std::span<char> buffer) const;
  void WriteAt(int64_t offset, std::string_view bytes) const;
  void Sync() const;

 private:
  std::string path_;
  int fd_;
};

/// Throws an UnavailableError for errno: "cannot <action> <path>: <reason>".
[[noreturn]] void ThrowSystemError(std::string_view action, std::string_view path);

/// Creates a folder and its parents so that they survive a power cut.
void CreateFolders(const std::string& path);

}  // namespace moulin
