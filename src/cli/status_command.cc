#include "cli/commands.h"
#include "cli/signals.h"
#include "common/format.h"
#include "common/text/text.h"
#include "iceberg/json/json_reader.h"

namespace moulin::cli {
namespace {

constexpr const char* kQuery = "FROM information_schema.problems";

/// Keeps the query's rows, which come as JSON lines from a session and from a server alike.
struct Collected final : sql::Terminal {
  void Write(std::string_view text) override { lines += text; }
  void Flush() override {}
  void Note(std::string_view /*text*/) override {}

  std::string lines;
};

std::string Described(const iceberg::JsonValue& problem) {
  const auto text = [&](std::string_view column) { return OnOneLine(problem.FindString(column).value_or("")); };
  const std::string object = problem.Find("object_name") ? text("db_name") + "." + text("object_name") : "the lake";
  const std::string since = problem.Find("since") ? " since " + text("since") : "";
  return Formatted("{}: {}{}\n  {}\n  remedy: {}\n", object, text("kind"), since, text("message"), text("remedy"));
}

int Report(const Collected& collected, const std::string& format) {
  const std::vector<std::string> lines = Split(Trim(collected.lines), '\n');
  Output output;
  if (lines.empty() && format == "text") output.Write("no problems\n");
  for (const std::string& line : lines) {
    output.Write(format == "text" ? Described(iceberg::JsonValue::Parse(line)) : line + "\n");
  }
  output.Flush();
  return lines.empty() ? 0 : 1;
}

}  // namespace

int RunStatus(const table::Lake& lake, const std::string& format) {
  sql::Session session(lake);
  Collected collected;
  const SignalScope signals;
  session.Execute({kQuery}, *NewPrinter("jsonl", collected));
  return Report(collected, format);
}

int RunStatus(const RemoteOptions& server, const std::string& format) {
  Collected collected;
  Remote remote(server, collected);
  const SignalScope signals;
  remote.Run({.format = "jsonl"}, kQuery);
  return Report(collected, format);
}

}  // namespace moulin::cli
