#include "common/format.h"
#include "common/text/text.h"
#include "sql/access/confinement.h"
#include "sql/statements/show.h"
#include "sql/statements/statements.h"
#include "sql/system_tables/system_tables.h"

namespace moulin::sql {
namespace {

using catalog::ObjectKind;

/// Parses the name of a volume whose files are about to be listed.
catalog::Name TakeListedVolume(Tokens& tokens, Context& context) {
  catalog::Name name = context.TakeName(tokens);
  CheckVolume(context.State(), Privilege::kSelect, name);
  return name;
}

StatementResult CreateVolume(Tokens& tokens, Context& context, IfExists if_exists) {
  const catalog::Name name = context.TakeName(tokens);
  volume::Volume volume;
  tokens.Expect("LOCATION");
  tokens.Accept("=");
  volume.location = tokens.String();
  while (!tokens.AtEnd()) {
    if (tokens.Accept("USING CONNECTION") || tokens.Accept("CONNECTION")) {
      tokens.Accept("=");
      volume.connection = tokens.DottedName().back();
      continue;
    }
    const std::string option = KnownName("volume option", tokens.Name(), {"RECURSIVE", "DIRECTORY", "COMMENT"});
    tokens.Accept("=");
    if (option == "RECURSIVE") {
      volume.recursive = ParseBool(option, tokens.Value());
    } else if (option == "COMMENT") {
      volume.comment = tokens.String();
    } else {
      // A volume is listed afresh each time it is used, so there is no directory to turn on or refresh.
      for (const auto& [key, value] : tokens.PropertyList()) {
        ParseBool(KnownName("DIRECTORY option", key, {"enable", "auto_refresh"}), value);
      }
    }
  }
  context.Rights().CheckUrl(context.Lake(), volume.location);
  const auto replaced = context.Objects().Find(ObjectKind::kVolume, name);
  if (!MakeWayFor(context, ObjectKind::kVolume, name, if_exists)) return {};
  volume::CreateVolume(context.Transaction(), name, volume);
  KeepGrants(context, replaced);
  return {};
}

StatementResult ShowVolumes(Tokens& tokens, Context& context) {
  Listing listing("name text, location text, recursive bool, comment text, connection text");
  for (const catalog::ObjectRecord& record : ShownObjects(tokens, context, ObjectKind::kVolume)) {
    const volume::Volume volume = volume::Volume::From(record);
    listing.Add({record.name.name, volume.location, volume.recursive, TextOrNull(volume.comment),
                 TextOrNull(volume.connection)});
  }
  return {listing};
}

StatementResult ShowDirectory(Tokens& tokens, Context& context) {
  return {VolumeDirectory(context.Transaction(), TakeListedVolume(tokens, context))};
}

StatementResult ShowCreateVolume(Tokens& tokens, Context& context) {
  const catalog::ObjectRecord record = context.GetObject(ObjectKind::kVolume, context.TakeName(tokens), std::nullopt);
  const volume::Volume volume = volume::Volume::From(record);
  std::string sql = Formatted("CREATE {}VOLUME {} LOCATION {}", volume.IsLocal() ? "" : "EXTERNAL ",
                              SqlName(context, record.name), QuoteString(volume.location));
  if (!volume.connection.empty()) sql += " USING CONNECTION " + SqlName(volume.connection);
  if (volume.recursive) sql += " RECURSIVE = true";
  if (!volume.comment.empty()) sql += " COMMENT " + QuoteString(volume.comment);
  return CreateStatement(sql);
}

StatementResult DescribeVolume(Tokens& tokens, Context& context) {
  if (tokens.AtEnd()) return {.for_duckdb = true};
  tokens.Accept("EXTENDED");
  const catalog::ObjectRecord record = context.GetObject(ObjectKind::kVolume, context.TakeName(tokens), std::nullopt);
  const volume::Volume volume = volume::Volume::From(record);
  return Described(record, "",
                   {{"comment", volume.comment},
                    {"location", volume.location},
                    {"connection", volume.connection},
                    {"recursive", volume.recursive ? "true" : "false"}});
}

/// Every use lists the volume afresh, so this only shows that it can be listed.
StatementResult AlterVolume(Tokens& tokens, Context& context) {
  const volume::Volume volume = volume::GetVolume(context.Transaction(), TakeListedVolume(tokens, context));
  tokens.Expect("REFRESH");
  return {.note = Counted(std::ssize(ListFiles(context.Lake(), volume)), "file")};
}

}  // namespace

std::vector<Syntax> VolumeSyntax() {
  std::vector<Syntax> syntax = {{"SHOW VOLUME DIRECTORY", ShowDirectory, Right::kRead}};
  for (const std::string object : {"VOLUME", "EXTERNAL VOLUME"}) {
    // A new volume could lie over the files of any other.
    std::ranges::move(CreateForms(object, Right::kAdmin, CreateVolume), std::back_inserter(syntax));
    syntax.insert(syntax.end(), {{"DROP " + object, DropForm(ObjectKind::kVolume, Right::kWrite).run, Right::kWrite},
                                 {"ALTER " + object, AlterVolume, Right::kWrite},
                                 {"SHOW " + object + "S", ShowVolumes, Right::kRead},
                                 {"SHOW CREATE " + object, ShowCreateVolume, Right::kRead},
                                 {"DESC " + object, DescribeVolume, Right::kRead},
                                 {"DESCRIBE " + object, DescribeVolume, Right::kRead}});
  }
  return syntax;
}

}  // namespace moulin::sql
