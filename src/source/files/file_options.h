#pragma once

#include "connector/source.h"

namespace moulin::source {

/// The options of a pipe that loads files, parsed.
struct FileOptions {
  bool load_changed_files = false;
  bool by_events = false;
  std::string sqs_queue;
  std::string mns_queue;

  static FileOptions Of(const connector::Pipe& pipe);
};

// As SourceType's.
std::vector<connector::SourceOption> FileOptionList();
void CheckFileOptions(table::Transaction& transaction, const connector::Pipe& pipe, const connector::Pipe* before);

}  // namespace moulin::source
