#include "cli/serve_command.h"

#include <CLI/CLI.hpp>

#include "cli/mirror_command.h"
#include "cli/signals.h"
#include "common/format.h"
#include "common/text/properties.h"
#include "server/server.h"

namespace moulin::cli {
namespace {

/// Adds an option that one of our parsers reads. What that throws is a wrong call.
CLI::Option* AddParsed(CLI::App& app, const std::string& name, const std::string& help,
                       const std::function<void(const std::string&)>& parse) {
  const auto set = [name, parse](const std::string& value) {
    try {
      parse(value);
    } catch (const InputError& error) {
      throw CLI::ValidationError(name, error.what());
    }
  };
  return app.add_option_function<std::string>(name, set, help);
}

CLI::Option* AddAddress(CLI::App& app, const std::string& name, server::Address& address, const std::string& help) {
  return AddParsed(app, name, help, [&address](const std::string& value) { address = server::Address::Parse(value); })
      ->type_name("HOST:PORT")
      ->default_str(address.ToString());
}

void AddSizeLimit(CLI::App& app, const std::string& name, int64_t& limit, const std::string& help) {
  const auto parse = [&limit](const std::string& value) {
    limit = ParseSize("the limit", value);
    if (limit < 1 << 10 || limit > 1 << 30) throw InputError("the limit must be from 1KB to 1GB");
  };
  AddParsed(app, name, help, parse)->type_name("SIZE")->default_str(Formatted("{}MB", limit >> 20));
}

void AddTimeLimit(CLI::App& app, const std::string& name, Millis& limit, const std::string& help) {
  const auto parse = [&limit](const std::string& value) {
    limit = ParseDuration("the limit", value, kSecond);
    if (limit <= 0 || limit > 365 * kDay) throw InputError("the limit must be from 1ms to 365d");
  };
  AddParsed(app, name, help, parse)->type_name("TIME")->default_str(Formatted("{}s", limit / kSecond));
}

void AddAccess(CLI::App& serve, server::AccessOptions& access) {
  serve.add_option("--token-file", access.token_file, "Tokens, one a line: read-only:TOKEN or read-write:TOKEN")
      ->type_name("FILE");
  serve.add_option("--allow-root", access.roots, "A folder under which remote clients may have volumes; repeatable")
      ->type_name("URL")
      ->allow_extra_args(false);
  const auto tls = [&access]() -> server::Tls& { return access.tls ? *access.tls : access.tls.emplace(); };
  CLI::Option* certificate = AddParsed(serve, "--tls-cert", "A PEM certificate chain, for all ports",
                                       [tls](const std::string& path) { tls().certificate_file = path; });
  CLI::Option* key =
      AddParsed(serve, "--tls-key", "Its PEM key", [tls](const std::string& path) { tls().key_file = path; });
  certificate->type_name("FILE")->needs(key);
  key->type_name("FILE")->needs(certificate);
}

void AddLimits(CLI::App& serve, server::Limits& limits) {
  AddSizeLimit(serve, "--max-request-size", limits.request_bytes, "The largest HTTP body");
  AddTimeLimit(serve, "--request-timeout", limits.request_time, "How long a request or a login may take to arrive");
  AddSizeLimit(serve, "--max-message-size", limits.message_bytes, "The largest message of a SQL client");
  AddTimeLimit(serve, "--statement-timeout", limits.statement_time, "How long a statement may run");
  AddTimeLimit(serve, "--idle-timeout", limits.idle_time, "How long a session may lie unused");
  serve.add_option("--max-sessions", limits.sessions, "How many sessions may be open")
      ->check(CLI::Range(1, 100'000))
      ->capture_default_str();
}

void AddOptimizing(CLI::App& serve, optimize::QueueOptions& options) {
  serve.add_option("--min-optimizers", options.min_threads, "Optimizer threads to keep while there is no work")
      ->check(CLI::Range(0, 256))
      ->capture_default_str();
  serve.add_option("--max-optimizers", options.max_threads, "The most of them; with 0, merging is left to processes")
      ->check(CLI::Range(0, 256))
      ->capture_default_str();
  const auto set_policy = [&options](const std::string& name) {
    const bool quota = ParseChoice("the policy", name, {"quota", "balanced"}) == "quota";
    options.policy = quota ? optimize::Policy::kQuota : optimize::Policy::kBalanced;
  };
  AddParsed(serve, "--optimizing-policy", "Which task goes first: quota or balanced", set_policy)->default_str("quota");
  AddTimeLimit(serve, "--optimizer-timeout", options.timeout, "How long an optimizer process may be silent");
}

int RunServe(const table::Lake& lake, const server::ServeOptions& options) {
  const SignalScope signals;
  const server::Server server(lake, options);
  while (!Interrupted()) Pause(kSecond);
  return 0;
}

/// Adds the options of a command that serves, once it has done `prepare`.
void AddServing(CLI::App& serve, const std::string& lake_location, std::function<int(const table::Lake&)>& command,
                const std::function<void(const table::Lake&)>& prepare) {
  const auto options = std::make_shared<server::ServeOptions>();
  AddAddress(serve, "--http", options->http, "The Iceberg REST catalog and /healthz; port 0 is any free one");
  AddAddress(serve, "--flight", options->flight, "Flight SQL; port 0 is any free one")
      ->each([options](const std::string& /*address*/) { options->flight_required = true; });
  AddAddress(serve, "--postgres", options->postgres, "PostgreSQL's protocol; port 0 is any free one")
      ->each([options](const std::string& /*address*/) { options->postgres_required = true; });
  serve.add_option("--vcluster", options->cluster, "Take only this virtual cluster's pipes and tables")
      ->type_name("NAME");
  AddOptimizing(serve, options->optimizing);
  AddAccess(serve, options->access);
  AddLimits(serve, options->access.limits);
  serve.callback([&command, &lake_location, options, prepare] {
    if (options->optimizing.min_threads > options->optimizing.max_threads) {
      throw CLI::ValidationError("--min-optimizers", "it cannot be more than --max-optimizers");
    }
    command = [&lake_location, options, prepare](const table::Lake& lake) {
      options->lake_location = lake_location;
      if (prepare) prepare(lake);
      return RunServe(lake, *options);
    };
  });
}

}  // namespace

void AddServe(CLI::App& app, const std::string& lake_location, std::function<int(const table::Lake&)>& command) {
  AddServing(*app.add_subcommand("serve", "Run pipes, keep tables optimized and answer clients, until stopped"),
             lake_location, command, nullptr);

  const auto options = std::make_shared<MirrorOptions>();
  CLI::App* mirror =
      app.add_subcommand("mirror", "Copy a PostgreSQL or MySQL database, keep the copy current, and serve");
  mirror
      ->add_option("url", options->url,
                   "The database, as postgresql://USER@HOST/DATABASE or mysql://USER@HOST/DATABASE")
      ->required();
  mirror
      ->add_option("--database", options->database,
                   "The lake's database for its tables; by default named as the source's")
      ->type_name("NAME");
  mirror->add_option("--tables", options->tables, "Only these tables, such as public.*; repeatable")
      ->type_name("NAMES")
      ->delimiter(',')
      ->allow_extra_args(false);
  mirror->add_option("--exclude", options->exclude, "Not these tables and columns, such as users.password; repeatable")
      ->type_name("NAMES")
      ->delimiter(',')
      ->allow_extra_args(false);
  mirror->add_flag("--ignore-cascades", options->ignores_cascades,
                   "Accept that MySQL's binlog lacks what foreign keys do");
  AddServing(*mirror, lake_location, command, [options](const table::Lake& lake) { SetUpMirror(lake, *options); });
}

}  // namespace moulin::cli
