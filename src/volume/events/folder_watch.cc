#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <map>

#include "common/os/file_descriptor.h"
#include "common/threads/cancellation.h"
#include "storage/url.h"
#include "volume/events/event_source.h"

namespace moulin::volume {
namespace {

class Descriptor {
 public:
  Descriptor(int fd, const std::string& folder) : fd_(fd) {
    if (fd < 0) ThrowSystemError("watch", folder);
  }
  Descriptor(const Descriptor&) = delete;
  ~Descriptor() { close(fd_); }

  int Get() const { return fd_; }

 private:
  int fd_;
};

class FolderWatch final : public EventSource {
 public:
  explicit FolderWatch(const Volume& volume)
      : location_(volume.location),
        recursive_(volume.recursive),
        inotify_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC), location_) {
    Watch(location_);
  }

  std::vector<Event> Receive(Millis wait) override {
    // The folder may not have been there, or have been replaced.
    if (folders_.empty()) {
      Watch(location_);
      if (!folders_.empty()) return {{.incomplete = true}};
      wait = std::min(wait, kSecond);
    }
    const Descriptor stopped(eventfd(0, EFD_CLOEXEC), location_);
    const std::stop_callback wake(CancelToken(), [&] { eventfd_write(stopped.Get(), 1); });
    std::array<pollfd, 2> waiting = {{{inotify_.Get(), POLLIN}, {stopped.Get(), POLLIN}}};
    poll(waiting.data(), waiting.size(), static_cast<int>(wait));
    CheckCancelled();

    std::vector<Event> events;
    std::string buffer(size_t{64} << 10, '\0');
    const ssize_t size = read(inotify_.Get(), buffer.data(), buffer.size());
    for (size_t at = 0; std::cmp_less(at, size);) {
      inotify_event seen{};
      std::memcpy(&seen, &buffer[at], sizeof(seen));
      Note(seen, seen.len > 0 ? &buffer[at + sizeof(seen)] : "", events);
      at += sizeof(seen) + seen.len;
    }
    return events;
  }

  void Acknowledge(const std::vector<Event>& /*events*/) override {}

 private:
  void Watch(const std::string& url) {
    const std::string path = storage::LocalPath(url);
    const int watch = inotify_add_watch(inotify_.Get(), path.c_str(),
                                        IN_CLOSE_WRITE | IN_MOVED_TO | IN_CREATE | IN_MOVE_SELF | IN_ONLYDIR);
    if (watch < 0 && (errno == ENOENT || errno == ENOTDIR)) return;
    if (watch < 0) ThrowSystemError("watch", path);
    folders_[watch] = url;
    if (!recursive_) return;
    std::error_code gone;
    for (std::filesystem::directory_iterator entry(path, gone), end; !gone && entry != end; entry.increment(gone)) {
      if (entry->is_directory(gone) && !entry->is_symlink(gone)) Watch(url + "/" + entry->path().filename().string());
    }
  }

  void Note(const inotify_event& seen, const std::string& name, std::vector<Event>& events) {
    const auto has = [&](uint32_t flags) { return (seen.mask & flags) != 0; };
    const auto folder = folders_.find(seen.wd);
    if (has(IN_Q_OVERFLOW) || (has(IN_MOVE_SELF) && folder != folders_.end())) {
      for (const auto& [watch, url] : std::exchange(folders_, {})) inotify_rm_watch(inotify_.Get(), watch);
      Watch(location_);
      events.push_back({.incomplete = true});
    } else if (folder == folders_.end()) {
      return;
    } else if (has(IN_IGNORED)) {
      folders_.erase(folder);
    } else if (!has(IN_ISDIR)) {
      events.push_back({.urls = {folder->second + "/" + name}, .whole = has(IN_MOVED_TO)});
    } else if (recursive_) {
      // Files may have come before the watch did.
      Watch(folder->second + "/" + name);
      events.push_back({.incomplete = true});
    }
  }

  std::string location_;
  bool recursive_;
  Descriptor inotify_;
  std::map<int, std::string> folders_;
};

}  // namespace

std::unique_ptr<EventSource> WatchFolder(const Volume& volume) { return std::make_unique<FolderWatch>(volume); }

}  // namespace moulin::volume
