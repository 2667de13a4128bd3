#include "connector/block.h"

#include "catalog/sql_name.h"
#include "common/format.h"
#include "common/text/text.h"

namespace moulin::connector {

std::string RemedyFor(const Block& block, const catalog::Name& pipe) {
  const std::string alter = "ALTER PIPE " + AsSql(pipe);
  switch (block.kind) {
    case BlockKind::kBadFile:
      return Formatted(
          "mend the file in place, or alter the table or the pipe, and it goes on by itself; {} SKIP, or removing the "
          "file, gives up its rows",
          alter);
    case BlockKind::kOpenFile:
      return "close the file, or have it written under a name that ends in .tmp and then renamed";
    case BlockKind::kOrder:
      return Formatted("run {0} SET 'order' = 'modified', or {0} SET 'order' = 'name'", alter);
    case BlockKind::kBadMessage:
      return Formatted(
          "alter the table, or CREATE OR REPLACE the pipe, so that the message fits, and it goes on by itself; {} SKIP "
          "gives up the message and its change",
          alter);
    case BlockKind::kLostMessages:
      return Formatted("{} SKIP accepts the loss; have the source send its rows again to make up for it", alter);
    case BlockKind::kLostLog:
      return Formatted(
          "point the connection at the right server, or run {} RESYNC, which copies all tables again and writes the "
          "difference",
          alter);
    case BlockKind::kStatement:
      break;
  }
  return "mend that, and the pipe goes on by itself; to change its statement, use CREATE OR REPLACE PIPE";
}

std::vector<table::Fix> FixesFor(const Block& block, const catalog::Name& pipe) {
  const std::string alter = "ALTER PIPE " + AsSql(pipe);
  const std::string skip = Formatted("{} SKIP {}", alter, QuoteString(block.place));
  switch (block.kind) {
    case BlockKind::kBadFile:
      return {RetryFix(pipe), SkipFileFix(pipe, block.place)};
    case BlockKind::kOrder:
      return {{"Order files by time", alter + " SET 'order' = 'modified'"},
              {"Order files by name", alter + " SET 'order' = 'name'"}};
    case BlockKind::kBadMessage:
      return {RetryFix(pipe), {"Skip the message", skip, "The table will not get the change in this message."}};
    case BlockKind::kLostMessages:
      return {{"Accept the loss", skip, "The table will not get the messages that the broker has deleted."}};
    case BlockKind::kLostLog:
      return {RetryFix(pipe),
              {"Copy all tables again", alter + " RESYNC",
               "The tables become what the source has now, and lose any rows that it lacks."}};
    case BlockKind::kOpenFile:
    case BlockKind::kStatement:
      break;
  }
  return {RetryFix(pipe)};
}

table::Fix ResumeFix(const catalog::Name& pipe) {
  return {"Resume the pipe", Formatted("ALTER PIPE {} SET PIPE_EXECUTION_PAUSED = false", AsSql(pipe))};
}

table::Fix RetryFix(const catalog::Name& pipe) {
  return {"Try again now", Formatted("ALTER PIPE {} REFRESH", AsSql(pipe))};
}

table::Fix SkipFileFix(const catalog::Name& pipe, const std::string& url) {
  return {"Skip the file", Formatted("ALTER PIPE {} SKIP {}", AsSql(pipe), QuoteString(url)),
          "The rows of this file will not be loaded."};
}

}  // namespace moulin::connector
