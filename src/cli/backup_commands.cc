#include "cli/backup_commands.h"

#include <CLI/CLI.hpp>

#include "cli/output.h"
#include "common/format.h"
#include "common/text/text.h"
#include "pipe/restored.h"
#include "table/admin/backup.h"

namespace moulin::cli {
namespace {

void Tell(std::string_view what, const table::BackupReport& report) {
  for (const std::string& warning : report.warnings) Say("warning: " + OnOneLine(warning));
  Say(Formatted("{} {}: {}, of which {} copied ({})", what, OnOneLine(report.url), Counted(report.files, "file"),
                report.files_copied, Counted(report.bytes_copied, "byte")));
}

int RunRestore(const table::RestoreOptions& options) {
  int64_t paused = 0;
  const auto pause = [&](catalog::Writer& writer) { paused = pipe::PauseRestoredPipes(writer, SystemClock().Now()); };
  Tell("restored from", table::Restore(options, pause));
  if (paused > 0) {
    Say(Formatted("paused {}; resume each with ALTER PIPE p SET PIPE_EXECUTION_PAUSED = false",
                  Counted(paused, "pipe")));
  }
  return 0;
}

}  // namespace

void AddBackup(CLI::App& app, std::function<int(const table::Lake&)>& command) {
  const auto folder = std::make_shared<std::string>();
  CLI::App* backup = app.add_subcommand("backup", "Copy the whole lake as of one moment, while it is in use");
  backup->add_option("--to", *folder, "A folder of backups, here or in a bucket")->type_name("URL")->required();
  backup->callback([&command, folder] {
    command = [folder](const table::Lake& lake) {
      Tell("backed up to", table::BackUp(lake, *folder));
      return 0;
    };
  });
}

void AddRestore(CLI::App& app, const table::LakeOptions& lake, std::function<int()>& command) {
  const auto options = std::make_shared<table::RestoreOptions>();
  CLI::App* restore = app.add_subcommand("restore", "Make a lake from a backup, with its pipes paused");
  restore->add_option("--from", options->backup, "A folder of backups, for its newest, or one file of its catalogs/")
      ->type_name("URL")
      ->required();
  restore->add_flag("--reuse-warehouse", options->reuse_warehouse,
                    "The warehouse may hold files, and no other catalog will use it again");
  restore->add_flag("--allow-damage", options->allow_damage, "Go on though files of the backup are missing or damaged");
  restore->callback([&command, &lake, options] {
    options->lake = lake.location;
    options->warehouse = lake.warehouse;
    command = [options] { return RunRestore(*options); };
  });
}

}  // namespace moulin::cli
