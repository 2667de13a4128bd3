#include "cli/signals.h"

#include <semaphore.h>
#include <atomic>
#include <csignal>

#include "common/error.h"

namespace moulin::cli {
namespace {

std::atomic<bool> interrupted = false;
sem_t wake_relay;

void Handle(void (*handler)(int)) {
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESETHAND;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

}  // namespace

SignalScope::SignalScope() {
  interrupted = false;
  sem_init(&wake_relay, 0, 0);
  relay_ = std::thread([this] {
    while (sem_wait(&wake_relay) != 0) {
    }
    if (interrupted) signalled_.request_stop();
  });
  Handle([](int /*signal*/) {
    interrupted = true;
    sem_post(&wake_relay);
  });
}

SignalScope::~SignalScope() {
  Handle(SIG_DFL);
  sem_post(&wake_relay);
  relay_.join();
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
