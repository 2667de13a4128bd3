#include "cli/output.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <iostream>

#include "cli/progress.h"
#include "cli/signals.h"
#include "common/error.h"
#include "common/os/file_descriptor.h"

namespace moulin::cli {

namespace {

mode_t OutputMode() {
  struct stat status = {};
  return fstat(STDOUT_FILENO, &status) == 0 ? status.st_mode : 0;
}

}  // namespace

void Output::Write(std::string_view text) {
  constexpr size_t kEnoughToWrite = 1 << 16;
  waiting_ += text;
  if (waiting_.size() >= kEnoughToWrite) Flush();
}

void Output::Flush() {
  const std::string text = std::exchange(waiting_, {});
  if (text.empty()) return;
  HideProgress();
  const bool to_file = S_ISREG(OutputMode());
  for (std::string_view rest = text; !rest.empty();) {
    // A write to a full pipe would wait through a signal that came just before it, so write only what has room.
    constexpr int kPollMillis = 50;
    pollfd room = {.fd = STDOUT_FILENO, .events = POLLOUT};
    const bool ready = poll(&room, 1, kPollMillis) > 0;
    const ssize_t count =
        ready ? write(STDOUT_FILENO, rest.data(), to_file ? rest.size() : std::min<size_t>(rest.size(), PIPE_BUF)) : 0;
    if (count < 0 && errno == EPIPE) throw OutputClosed();
    if (count < 0 && errno != EINTR) ThrowSystemError("write to", "standard output");
    if (count > 0) rest.remove_prefix(count);
    if (!rest.empty() && Interrupted()) throw CancelledError("interrupted");
  }
}

void Output::Note(std::string_view text) { Say(text); }

void Output::Deliver() {
  Flush();
  if (S_ISREG(OutputMode()) && fdatasync(STDOUT_FILENO) != 0) ThrowSystemError("sync", "standard output");
  if (!S_ISFIFO(OutputMode())) return;
  // What is left in a pipe when its reader goes is lost, though writing it succeeded.
  const auto unread = [] {
    int bytes = 0;
    return ioctl(STDOUT_FILENO, FIONREAD, &bytes) == 0 && bytes > 0;
  };
  while (unread()) {
    pollfd closed = {.fd = STDOUT_FILENO};
    if (poll(&closed, 1, 2) > 0 && unread()) throw OutputClosed();
    if (Interrupted() && unread()) throw CancelledError("interrupted");
  }
}

void CheckOutputOpen() {
  pollfd closed = {.fd = STDOUT_FILENO};
  if (poll(&closed, 1, 0) > 0) throw OutputClosed();
}

void Say(std::string_view line) {
  HideProgress();
  std::cerr << std::string(line) + "\n";
}

}  // namespace moulin::cli
