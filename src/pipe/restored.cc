#include "pipe/restored.h"

#include <algorithm>

#include "connector/pipe.h"
#include "connector/sink.h"

namespace moulin::pipe {

int64_t PauseRestoredPipes(catalog::Writer& writer, Millis now) {
  int64_t running = 0;
  for (catalog::ObjectRecord& record : writer.Objects(catalog::ObjectKind::kPipe)) {
    connector::Pipe pipe = connector::Pipe::From(std::move(record));
    running += pipe.Runs() ? 1 : 0;
    pipe.state.paused = true;
    if (const auto restored = pipe.Loads() ? nullptr : SinkOf(pipe.state).restored) restored(writer, pipe, now);
    writer.PutObject(pipe.Encoded());
  }
  return running;
}

}  // namespace moulin::pipe
