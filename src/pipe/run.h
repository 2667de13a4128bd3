#pragma once

#include "connector/source.h"

namespace moulin::pipe {

/// Commits what is new in a pipe's source, and keeps in its record how the run ended: blocked, cut short by an outage,
/// or well. The caller holds the pipe's lock, and has read `pipe` since it took that. Throws what ended the run.
/// `admit` is called first, and may refuse it with an InputError, at which the pipe is then blocked.
std::vector<load::LoadOutcome> RunPipe(const connector::Pipe& pipe, connector::ChangeSource& source,
                                       const connector::PipeRun& run, const std::function<void()>& admit = {});

}  // namespace moulin::pipe
