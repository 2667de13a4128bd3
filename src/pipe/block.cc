#include "pipe/block.h"

#include "catalog/sql_name.h"
#include "common/format.h"

namespace moulin::pipe {

std::string RemedyFor(const Block& block, const catalog::Name& pipe) {
  const std::string alter = "ALTER PIPE " + AsSql(pipe);
  switch (block.kind) {
    case BlockKind::kBadFile:
      return Formatted("mend or remove the file, or alter the table, and the pipe goes on by itself; {} SKIP passes it",
                       alter);
    case BlockKind::kOpenFile:
      return "close the file, or have it written under a name that ends in .tmp and then renamed";
    case BlockKind::kOrder:
      return Formatted("run {0} SET 'order' = 'modified', or {0} SET 'order' = 'name'", alter);
    case BlockKind::kBadMessage:
      return Formatted("alter the table, and the pipe goes on by itself; {} SKIP passes the message", alter);
    case BlockKind::kLostMessages:
      return Formatted("{} SKIP accepts the loss; have the source send its rows again to make up for it", alter);
    case BlockKind::kStatement:
      break;
  }
  return "mend that, and the pipe goes on by itself; to change its statement, use CREATE OR REPLACE PIPE";
}

}  // namespace moulin::pipe
