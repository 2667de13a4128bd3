#include "pipe/restored.h"

#include <algorithm>

#include "connector/pipe.h"

namespace moulin::pipe {

int64_t PauseRestoredPipes(catalog::Writer& writer, Millis now) {
  int64_t running = 0;
  for (catalog::ObjectRecord& record : writer.Objects(catalog::ObjectKind::kPipe)) {
    connector::Pipe pipe = connector::Pipe::From(std::move(record));
    running += pipe.Runs() ? 1 : 0;
    pipe.state.paused = true;
    if (pipe.state.kind == connector::PipeKind::kStreamToFiles) {
      // Its files are named by its creation and its version, and the versions after this one have been used.
      writer.DeleteObject(pipe.record);
      pipe.record.version = 0;
      pipe.record.created_at = std::max(now, pipe.record.created_at + 1);
    }
    writer.PutObject(pipe.Encoded());
  }
  return running;
}

}  // namespace moulin::pipe
