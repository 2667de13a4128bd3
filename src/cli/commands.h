#pragma once

#include <string>
#include <vector>

#include "cli/remote.h"
#include "sql/tail.h"
#include "table/admin/opened_lake.h"

namespace moulin::cli {

// Each returns the process's exit code, or throws.

struct SqlOptions {
  /// Scripts from -c and -f, in the order given. With none, standard input is read.
  struct Script {
    std::string file;
    std::string text;
  };
  std::vector<Script> scripts;
  std::string format = "table";
  bool timing = false;
};
int RunSql(const table::Lake& lake, const SqlOptions& options);
int RunSql(const RemoteOptions& server, const SqlOptions& options);

int RunTail(const table::Lake& lake, const sql::TailOptions& options);
int RunTail(const RemoteOptions& server, const sql::TailOptions& options);

/// `format` is "text" or "jsonl".
int RunStatus(const table::Lake& lake, const std::string& format);
int RunStatus(const RemoteOptions& server, const std::string& format);

/// An empty `table` is all of them.
int RunCheck(const table::Lake& lake, const std::string& table);

struct ReplicateOptions {
  std::string name;
  table::LakeOptions target;
  bool follow = false;
};
int RunReplicate(const table::Lake& lake, const ReplicateOptions& options);

int RunMoveCatalog(const std::string& lake, const std::string& target);

}  // namespace moulin::cli
