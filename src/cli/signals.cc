#include "cli/signals.h"

#include <semaphore.h>
#include <atomic>
#include <csignal>

#include <mutex>
#include <thread>
#include "common/error.h"

namespace moulin::cli {
namespace {

std::atomic<bool> interrupted = false;
sem_t wake_relay;
std::mutex current_mutex;
std::stop_source* current = nullptr;

/// Does the cancelling, which is not safe in a signal handler. One thread serves every scope, as each statement has
/// one.
void Relay() {
  while (true) {
    sem_wait(&wake_relay);
    const std::scoped_lock lock(current_mutex);
    if (interrupted && current != nullptr) current->request_stop();
  }
}

void Handle(void (*handler)(int)) {
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESETHAND;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

}  // namespace

SignalScope::SignalScope() {
  static std::once_flag started;
  std::call_once(started, [] {
    sem_init(&wake_relay, 0, 0);
    std::thread(Relay).detach();
  });
  const std::scoped_lock lock(current_mutex);
  interrupted = false;
  current = &signalled_;
  Handle([](int /*signal*/) {
    interrupted = true;
    sem_post(&wake_relay);
  });
}

SignalScope::~SignalScope() {
  Handle(SIG_DFL);
  const std::scoped_lock lock(current_mutex);
  current = nullptr;
}

bool Interrupted() { return interrupted; }

void Pause(Millis duration) {
  try {
    Sleep(std::chrono::milliseconds(duration));
  } catch (const CancelledError&) {
    // The caller asks Interrupted.
  }
}

}  // namespace moulin::cli
