#include <unistd.h>

#include <chrono>
#include <iostream>

#include "cli/commands.h"
#include "cli/line_editor.h"
#include "cli/progress.h"
#include "cli/signals.h"
#include "common/error.h"
#include "common/text/text.h"
#include "sql/parse/redaction.h"

namespace moulin::cli {
namespace {

/// Where statements run: in this process, or on a server.
struct Backend {
  /// Prints what the statement gives.
  std::function<void(const sql::Statement&)> execute;
  std::function<bool()> in_transaction;
};

class Runner {
 public:
  Runner(Backend backend, Output& output, bool timing)
      : backend_(std::move(backend)), output_(output), timing_(timing) {}

  /// Runs statements up to the first that fails, which it reports. `origin` names their script, if it is worth naming.
  bool Run(const std::vector<sql::Statement>& statements, const std::string& origin) {
    for (const sql::Statement& statement : statements) {
      const auto start = std::chrono::steady_clock::now();
      try {
        backend_.execute(statement);
        if (Interrupted()) throw CancelledError("interrupted, after this statement had finished");
      } catch (const Error& error) {
        output_.Flush();
        Say(Formatted("error: {}{}", origin.empty() ? "" : Formatted("{}, line {}: ", origin, statement.line),
                      error.what()));
        return false;
      }
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
      if (timing_) Say(Formatted("Time: {:.6f} s", taken.count()));
    }
    return true;
  }

  bool RunStandardInput() {
    sql::StatementSplitter splitter;
    for (std::string line; std::getline(std::cin, line);) {
      if (!Run(splitter.Add(line + "\n"), "standard input")) return false;
    }
    return Run(splitter.Finish(), "standard input");
  }

  void RunShell() {
    LineEditor editor;
    Say("Moulin. End statements with ';'. Ctrl-D or 'exit' leaves.");
    sql::StatementSplitter splitter;
    std::string typed;
    while (true) {
      const bool continued = splitter.Pending();
      const LineEditor::Input input = editor.Read(continued                   ? "   ...> "
                                                  : backend_.in_transaction() ? "moulin*> "
                                                                              : "moulin> ");
      if (!input.line) Say("");
      if (input.interrupted) {
        splitter = {};
        typed.clear();
        continue;
      }
      if (!input.line || (!continued && AsksToLeave(*input.line))) return;
      typed += *input.line;
      const std::vector<sql::Statement> statements = splitter.Add(*input.line);
      if (!splitter.Pending()) {
        if (!Trim(typed).empty() && !sql::HasErasure(typed) && sql::WithPasswordsHidden(sql::Redacted(typed)) == typed)
          editor.Remember(std::string(Trim(typed)));
        splitter = {};
        typed.clear();
      }
      Run(statements, "");
    }
  }

  void WarnIfUncommitted() const {
    if (backend_.in_transaction()) Say("warning: the transaction was not committed, so it was rolled back");
  }

 private:
  static bool AsksToLeave(const std::string& line) {
    std::string word = Lower(Trim(line));
    if (word.ends_with(';')) word.pop_back();
    return word == "exit" || word == "quit" || word == ".exit" || word == ".quit" || word == "\\q";
  }

  Backend backend_;
  Output& output_;
  bool timing_;
};

int RunScripts(Backend backend, Output& output, const SqlOptions& options) {
  Runner runner(std::move(backend), output, options.timing);
  for (const SqlOptions::Script& script : options.scripts) {
    const std::vector<sql::Statement> statements = sql::SplitScript(script.text);
    const bool several_lines = !statements.empty() && statements.back().line > 1;
    if (!runner.Run(statements, script.file.empty() && several_lines ? "-c" : script.file)) return 1;
  }
  if (options.scripts.empty()) {
    if (isatty(STDIN_FILENO) != 0) {
      runner.RunShell();
    } else if (!runner.RunStandardInput()) {
      return 1;
    }
  }
  runner.WarnIfUncommitted();
  return 0;
}

}  // namespace

int RunSql(const table::Lake& lake, const SqlOptions& options) {
  sql::Session session(lake, {.user = sql::ProcessUser(), .client = "command line"});
  Output output;
  const auto printer = NewPrinter(options.format, output);
  const auto execute = [&](const sql::Statement& statement) {
    const SignalScope signals;
    const ProgressBar bar([&] { return session.Progress(); });
    session.Execute(statement, *printer);
  };
  return RunScripts({execute, [&] { return session.InTransaction(); }}, output, options);
}

int RunSql(const RemoteOptions& server, const SqlOptions& options) {
  Output output;
  Remote remote(server, output);
  const auto execute = [&](const sql::Statement& statement) {
    const SignalScope signals;
    const ProgressBar bar([] { return std::nullopt; });
    remote.Run({.format = options.format, .line = statement.line, .column = statement.column}, statement.text);
  };
  return RunScripts({execute, [&] { return remote.InTransaction(); }}, output, options);
}

}  // namespace moulin::cli
