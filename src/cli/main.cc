#include <openssl/crypto.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <fstream>
#include <functional>
#include <sstream>

#include "cli/backup_commands.h"
#include "cli/commands.h"
#include "cli/optimizer_command.h"
#include "cli/output.h"
#include "cli/serve_command.h"
#include "common/error.h"
#include "common/os/installation.h"
#include "common/text/secrets.h"
#include "common/text/text.h"
#include "optimize/service/scheduler.h"

namespace moulin::cli {
namespace {

constexpr int kWrongCall = 2;

using Command = std::function<int(const table::Lake&)>;

/// Turns what one of our parsers throws into a wrong call.
CLI::Validator Parses(const std::function<void(const std::string&)>& parse) {
  return {[parse](const std::string& value) -> std::string {
            try {
              parse(value);
              return "";
            } catch (const InputError& error) {
              return error.what();
            }
          },
          ""};
}

std::shared_ptr<RemoteOptions> AddRemote(CLI::App& command) {
  const auto remote = std::make_shared<RemoteOptions>();
  CLI::Option* server = command.add_option("--server", "Work through this server's Flight SQL port, and open no lake")
                            ->type_name("URL")
                            ->check(Parses([remote](const std::string& url) { remote->url = ServerUrl(url); }));
  command.add_option("--token-file", remote->token_file, "Holds the server's token; by default it is $MOULIN_TOKEN")
      ->type_name("FILE")
      ->needs(server);
  command.add_option("--user", remote->user, "Log in as this user, with the password in $MOULIN_PASSWORD")
      ->type_name("NAME")
      ->needs(server)
      ->excludes("--token-file");
  command
      .add_option("--ca-file", remote->ca_file, "PEM certificates to trust for grpc+tls://, in place of the system's")
      ->type_name("FILE")
      ->needs(server);
  return remote;
}

void AddSql(CLI::App& app, Command& command, std::function<int()>& lakeless) {
  const auto options = std::make_shared<SqlOptions>();
  CLI::App* sql = app.add_subcommand("sql", "Run SQL: from -c and -f, or else in a shell or from standard input");
  const auto add_file = [options](const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    if (!file) throw CLI::ValidationError("-f", path + " cannot be read");
    std::ostringstream text;
    text << file.rdbuf();
    options->scripts.push_back({path, text.str()});
  };
  sql->add_option_function<std::string>(
         "-c,--command", [options](const std::string& text) { options->scripts.push_back({"", text}); },
         "Statements to run")
      ->type_name("SQL")
      ->trigger_on_parse();
  sql->add_option_function<std::string>("-f,--file", add_file, "A script to run")
      ->check(CLI::ExistingFile)
      ->trigger_on_parse();
  sql->add_option("--format", options->format, "How to print rows")
      ->transform(CLI::IsMember({"table", "csv", "jsonl"}, CLI::ignore_case));
  sql->add_flag("--timing", options->timing, "Print each statement's time");
  sql->callback([&command, &lakeless, options, remote = AddRemote(*sql)] {
    command = [options](const table::Lake& lake) { return RunSql(lake, *options); };
    if (!remote->url.empty()) lakeless = [remote, options] { return RunSql(*remote, *options); };
  });
}

void AddTail(CLI::App& app, Command& command, std::function<int()>& lakeless) {
  const auto options = std::make_shared<sql::TailOptions>();
  CLI::App* tail = app.add_subcommand("tail", "Print a stream's unread changes, and move it past them");
  tail->add_option("stream", options->stream, "The stream")->required();
  tail->add_flag("-f,--follow", options->follow, "Go on as changes come");
  tail->add_flag("--peek", options->peek, "Do not move the stream");
  tail->add_option("--format", options->format, "How to print changes")
      ->transform(CLI::IsMember({"table", "csv", "jsonl", "debezium-json"}, CLI::ignore_case));
  tail->callback([&command, &lakeless, options, remote = AddRemote(*tail)] {
    command = [options](const table::Lake& lake) { return RunTail(lake, *options); };
    if (!remote->url.empty()) lakeless = [remote, options] { return RunTail(*remote, *options); };
  });
}

void AddStatus(CLI::App& app, Command& command, std::function<int()>& lakeless) {
  const auto format = std::make_shared<std::string>("text");
  CLI::App* status = app.add_subcommand("status", "List the problems that need a person; exit with 1 if there is one");
  status->add_option("--format", *format, "How to print them")
      ->transform(CLI::IsMember({"text", "jsonl"}, CLI::ignore_case));
  status->callback([&command, &lakeless, format, remote = AddRemote(*status)] {
    command = [format](const table::Lake& lake) { return RunStatus(lake, *format); };
    if (!remote->url.empty()) lakeless = [remote, format] { return RunStatus(*remote, *format); };
  });
}

void AddCheck(CLI::App& app, Command& command) {
  const auto table = std::make_shared<std::string>();
  CLI::App* check = app.add_subcommand("check", "Verify the files, counts and keys of a table, or of all");
  check->add_option("table", *table, "The table");
  check->callback([&command, table] { command = [table](const table::Lake& lake) { return RunCheck(lake, *table); }; });
}

void AddReplicate(CLI::App& app, const table::LakeOptions& source, Command& command) {
  const auto options = std::make_shared<ReplicateOptions>();
  CLI::App* replicate = app.add_subcommand("replicate", "Copy a table or a database to another lake");
  replicate->add_option("name", options->name, "The table or database")->required();
  replicate->add_option("--to", options->target.location, "The other lake")->type_name("LAKE")->required();
  replicate
      ->add_option("--to-warehouse", options->target.warehouse, "Where the other lake keeps its tables, if it is new")
      ->type_name("URL");
  replicate->add_flag("-f,--follow", options->follow, "Go on as it changes");
  replicate->callback([&command, &source, options] {
    options->target.threads = source.threads;
    options->target.memory = source.memory;
    options->target.hooks = source.hooks;
    command = [options](const table::Lake& lake) { return RunReplicate(lake, *options); };
  });
}

void AddLakeOptions(CLI::App& app, table::LakeOptions& lake) {
  const auto set_memory = [&lake](const std::string& size) {
    constexpr int64_t kLeast = 32 << 20;
    lake.memory = ParseSize("the memory limit", size);
    if (lake.memory < kLeast) throw InputError("the memory limit must be at least 32MB");
  };
  lake.location = "./lake";
  app.add_option("--lake", lake.location, "The lake's folder or postgresql:// URL; it is created on first use")
      ->type_name("LAKE")
      ->envname("MOULIN_LAKE")
      ->capture_default_str();
  app.add_option("--warehouse", lake.warehouse, "Where a new lake keeps its tables")->type_name("URL");
  app.add_option("--threads", lake.threads, "Threads to work on; by default one for each core")
      ->check(CLI::Range(1, 4096));
  app.add_option("--memory", "Memory limit, such as 2GB; by default most of the machine's")
      ->type_name("SIZE")
      ->check(Parses(set_memory));
}

/// The commands, and the long options of the program and of the command that was given.
std::vector<std::string> KnownWords(CLI::App& app) {
  std::vector<std::string> words;
  for (CLI::App* command : app.get_subcommands(nullptr)) words.push_back(command->get_name());
  std::vector<CLI::App*> given = app.get_subcommands();
  given.push_back(&app);
  for (CLI::App* part : given) {
    for (const CLI::Option* option : part->get_options()) {
      for (const std::string& name : option->get_lnames()) words.push_back("--" + name);
    }
  }
  return words;
}

int Main(int argc, char** argv) {
  CLI::App app("Moulin, a streaming lakehouse in one program", "moulin");
  app.set_version_flag("--version", "moulin " MOULIN_VERSION);
  app.require_subcommand(1);
  app.fallthrough();
  table::LakeOptions lake{
      .hooks = {optimize::Scheduler::AfterWrite, [](const std::string& text) { Say("warning: " + OnOneLine(text)); }}};
  Command command;
  std::function<int()> lakeless;
  AddLakeOptions(app, lake);
  AddSql(app, command, lakeless);
  AddServe(app, lake.location, command);
  AddOptimizer(app, lake, lakeless);
  AddTail(app, command, lakeless);
  AddReplicate(app, lake, command);
  AddStatus(app, command, lakeless);
  AddCheck(app, command);
  AddBackup(app, command);
  AddRestore(app, lake, lakeless);
  std::string move_to;
  CLI::App* move = app.add_subcommand("move-catalog", "Move a lake's catalog from its folder to PostgreSQL");
  move->add_option("--to", move_to, "An empty database, as a postgresql:// URL")->type_name("URL")->required();
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    const std::vector<std::string> unknown = app.remaining(true);
    if (error.get_exit_code() == 0 || unknown.empty()) return app.exit(error) == 0 ? 0 : kWrongCall;
    const std::string word = WithoutLogin(unknown.front()).substr(0, unknown.front().find('='));
    Say(Formatted("error: '{}' was not expected{}\nRun with --help for more information.", word,
                  DidYouMean(word, KnownWords(app))));
    return kWrongCall;
  }
  try {
    lake.is_for_backup = app.got_subcommand("backup");
    if (move->parsed()) return RunMoveCatalog(lake.location, move_to);
    return lakeless ? lakeless() : command(table::OpenedLake(lake).Get());
  } catch (const OutputClosed&) {
    return 128 + SIGPIPE;
  } catch (const std::exception& error) {
    Say("error: " + columnar::MessageOf(error));
    return 1;
  }
}

}  // namespace
}  // namespace moulin::cli

int main(int argc, char** argv) {
  // A closed pipe is to be an error that we see, so that what was not delivered is not acknowledged.
  std::signal(SIGPIPE, SIG_IGN);
  moulin::LocateSystemFiles();
  // gRPC's threads outlive main, so OpenSSL must not tear itself down under them.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  return moulin::cli::Main(argc, argv);
}
