#include "common/format.h"
#include "common/text/text.h"
#include "connector/fed_streams.h"
#include "sql/statements/show.h"
#include "sql/statements/statements.h"

namespace moulin::sql {
namespace {

using catalog::ObjectKind;
using stream::Stream;

/// Without a privilege, any will do.
Stream TakeStream(Tokens& tokens, Context& context, std::optional<Privilege> privilege) {
  Stream stream = stream::GetStream(context.Transaction(), context.TakeName(tokens));
  context.GetObject(ObjectKind::kStream, stream.record.name, privilege);
  return stream;
}

StatementResult CreateStream(Tokens& tokens, Context& context, IfExists if_exists) {
  const catalog::Name name = context.TakeName(tokens);
  tokens.Expect("ON");
  tokens.Accept("TABLE");
  const catalog::Name table = context.TakeName(tokens);
  std::string comment;
  Properties properties;
  while (!tokens.AtEnd()) {
    if (const auto given = TakeComment(tokens)) {
      comment = *given;
    } else if (tokens.Accept("PROPERTIES") || tokens.Accept("WITH")) {
      properties.merge(tokens.PropertyList());
    } else {
      tokens.Fail("COMMENT or PROPERTIES");
    }
  }
  NeedToTakeName(context, name);
  const auto existing = context.Objects().Find(ObjectKind::kStream, name);
  if (existing && if_exists == IfExists::kReplace) {
    connector::CheckFeedsNoPipe(context.Transaction(), Stream::From(*existing),
                                "drop the pipe before replacing the stream");
  }
  if (!MakeWayFor(context, ObjectKind::kStream, name, if_exists)) return {};
  stream::CreateStream(context.Transaction(), name, *context.GetTable(table, Privilege::kSelect), comment, properties);
  KeepGrants(context, existing);
  return {};
}

StatementResult AlterStream(Tokens& tokens, Context& context) {
  Stream stream = TakeStream(tokens, context, Privilege::kOperate);
  constexpr std::string_view kWithoutPipe =
      "to pass or repeat changes on purpose, drop the pipe, move the stream, and create the pipe again";
  if (tokens.Accept("ACK THROUGH")) {
    connector::CheckNotStale(context.Transaction(), stream);
    connector::CheckFeedsNoPipe(context.Transaction(), stream, kWithoutPipe);
    const TxnId through(tokens.Integer());
    Acknowledge(context.Transaction(), stream, through,
                tokens.Accept("UNIT") ? std::optional(tokens.String()) : std::nullopt);
  } else if (tokens.Accept("RESET TO")) {
    connector::CheckFeedsNoPipe(context.Transaction(), stream, kWithoutPipe);
    Reset(context.Transaction(), stream, TxnId(tokens.Integer()));
  } else if (tokens.Accept("RESET")) {
    connector::CheckMayReseed(context.Transaction(), stream);
    Reset(context.Transaction(), stream, std::nullopt);
  } else if (tokens.Accept("SET") && tokens.Sees("COMMENT")) {
    stream.state.comment = *TakeComment(tokens);
    context.Objects().Update(stream.Encoded());
  } else {
    tokens.Fail("ACK THROUGH, RESET or SET COMMENT");
  }
  return {};
}

catalog::Name TableOf(Context& context, const Stream& stream) {
  try {
    const table::TablePtr table = context.Transaction().FindTable(stream.state.table);
    return table ? table->record.name : stream.state.table_name;
  } catch (const CorruptError&) {
    return context.Transaction().Snapshot().FindTable(stream.state.table).value().name;
  }
}

std::string StaleReasonOf(Context& context, const Stream& stream) {
  return StaleReason(stream, context.Transaction().FindTable(stream.state.table).get());
}

StatementResult ShowStreams(Tokens& tokens, Context& context) {
  Listing listing("name text, table_name text, type text, is_stale bool, comment text");
  for (catalog::ObjectRecord& record : ShownObjects(tokens, context, ObjectKind::kStream)) {
    const Stream stream = Stream::From(std::move(record));
    std::optional<bool> is_stale;
    context.State().UnlessDamaged(stream.record.name, [&] { is_stale = !StaleReasonOf(context, stream).empty(); });
    listing.Add({stream.record.name.name, TableOf(context, stream).ToString(), stream.state.type, is_stale,
                 TextOrNull(stream.state.comment)});
  }
  return {listing};
}

StatementResult ShowCreateStream(Tokens& tokens, Context& context) {
  const Stream stream = TakeStream(tokens, context, std::nullopt);
  const stream::StreamState& state = stream.state;
  return CreateStatement(Formatted(
      R"(CREATE STREAM {} ON TABLE {}{} PROPERTIES ("type" = "{}", "show_initial_rows" = "{}"))",
      SqlName(context, stream.record.name), SqlName(context, TableOf(context, stream)),
      state.comment.empty() ? "" : " COMMENT " + QuoteString(state.comment), state.type, state.show_initial_rows));
}

StatementResult DescribeStream(Tokens& tokens, Context& context) {
  if (tokens.AtEnd()) return {.for_duckdb = true};
  const Stream stream = TakeStream(tokens, context, std::nullopt);
  return Described(stream.record, "",
                   {{"comment", stream.state.comment},
                    {"table_name", TableOf(context, stream).ToString()},
                    {"type", stream.state.type},
                    {"stale_reason", StaleReasonOf(context, stream)}});
}

}  // namespace

std::vector<Syntax> StreamSyntax() {
  std::vector<Syntax> syntax = CreateForms("STREAM", Right::kWrite, CreateStream);
  syntax.insert(syntax.end(), {{"ALTER STREAM", AlterStream, Right::kWrite},
                               DropForm(ObjectKind::kStream, Right::kWrite),
                               {"SHOW STREAMS", ShowStreams, Right::kRead},
                               {"SHOW CREATE STREAM", ShowCreateStream, Right::kRead},
                               {"DESC STREAM", DescribeStream, Right::kRead},
                               {"DESCRIBE STREAM", DescribeStream, Right::kRead}});
  return syntax;
}

}  // namespace moulin::sql
