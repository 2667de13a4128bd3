#include "cli/commands.h"
#include "cli/signals.h"
#include "common/error.h"

namespace moulin::cli {
namespace {

/// Only when the reader has a round's rows does the stream move, so a kill repeats rows and loses none.
int RunRounds(const sql::TailOptions& options, Output& output, const std::function<void()>& print,
              const std::function<void()>& acknowledge) {
  constexpr Millis kPause = 100;
  const auto round = [&] {
    print();
    if (options.peek) return;
    output.Deliver();
    acknowledge();
  };
  try {
    round();
    while (options.follow && !Interrupted()) {
      Pause(kPause);
      CheckOutputOpen();
      round();
    }
  } catch (const CancelledError&) {
    if (!options.follow) throw;
  }
  return 0;
}

}  // namespace

int RunTail(const table::Lake& lake, const sql::TailOptions& options) {
  const SignalScope signals;
  sql::Session session(lake);
  Output output;
  sql::Tail tail(lake, session, options, output);
  return RunRounds(options, output, [&] { tail.Print(); }, [&] { tail.Acknowledge(); });
}

int RunTail(const RemoteOptions& server, const sql::TailOptions& options) {
  using Action = server::flight::ConsoleRequest::Action;
  Output output;
  Remote remote(server, output);
  const SignalScope signals;
  const auto ask = [&](Action action) {
    remote.Run({.action = action, .format = options.format, .follow = options.follow, .peek = options.peek},
               options.stream);
  };
  return RunRounds(options, output, [&] { ask(Action::kPrintTail); }, [&] { ask(Action::kAcknowledgeTail); });
}

}  // namespace moulin::cli
