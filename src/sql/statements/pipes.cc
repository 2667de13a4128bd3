#include "common/format.h"
#include "common/text/text.h"
#include "connector/run_summary.h"
#include "connector/sink.h"
#include "kafka/topics.h"
#include "pipe/endpoints.h"
#include "pipe/lifecycle.h"
#include "source/mirror/mirror_source.h"
#include "source/mirror/status.h"
#include "sql/access/confinement.h"
#include "sql/access/pipe_grants.h"
#include "sql/context/kafka_clause.h"
#include "sql/context/source_clause.h"
#include "sql/parse/redaction.h"
#include "sql/pipes/pipe_runner.h"
#include "sql/pipes/table_sink.h"
#include "sql/statements/show.h"
#include "sql/statements/statements.h"

namespace moulin::sql {
namespace {

using catalog::ObjectKind;
using connector::Pipe;

void CheckOption(const Context& context, const std::string& name) {
  const connector::SourceOption* option = pipe::FindSourceOption(name);
  if (option != nullptr && option->local_only != nullptr) RefuseIfConfined(context.Rights(), option->local_only);
}

/// `NAME = 'value' ...`, up to AS or the end.
Properties TakeOptions(Tokens& tokens, const Context& context) {
  Properties options;
  while (!tokens.AtEnd() && !tokens.Sees("AS")) {
    if (tokens.Sees("COPY INTO") || tokens.Sees("INSERT INTO") || tokens.Sees("MERGE INTO")) tokens.Fail("AS");
    const std::string name = tokens.Peek().kind == TokenKind::kString ? tokens.String() : tokens.Name();
    CheckOption(context, name);
    tokens.Accept("=");
    options[name] = tokens.Value();
    tokens.Accept(",");
  }
  return options;
}

void TakeExport(Tokens& tokens, Context& context, connector::PipeState& state) {
  tokens.Expect("COPY INTO");
  state.source_type = connector::kStreamSource;
  if (tokens.Accept("VOLUME")) {
    state.sink_type = connector::kVolumeSink;
    state.output = context.Objects().Get(ObjectKind::kVolume, context.TakeName(tokens)).name;
    CheckVolume(context.State(), Privilege::kInsert, state.output);
  } else {
    state.sink_type = kafka::kType;
    state.sink_address = TakeKafkaTarget(tokens, context);
  }
  tokens.Expect("FROM");
  state.input = context.GetObject(ObjectKind::kStream, context.TakeName(tokens), Privilege::kSelect).name;
  tokens.Expect("USING");
  state.output_format = ParseChoice("USING", tokens.Name(), SinkOf(state).formats);
}

StatementResult CreatePipe(Tokens& tokens, Context& context, IfExists if_exists) {
  const catalog::Name name = context.TakeName(tokens);
  const Properties options = TakeOptions(tokens, context);
  tokens.Expect("AS");
  const auto replaced = context.Objects().Find(ObjectKind::kPipe, name);
  if (!MakeWayFor(context, ObjectKind::kPipe, name, if_exists)) {
    tokens.Rest();
    return {};
  }
  connector::PipeState state{
      .creator = UserName(context), .confined = context.Rights().confined, .roots = context.Rights().roots};
  const size_t start = tokens.Position();
  if (SeesExport(tokens)) {
    TakeExport(tokens, context, state);
  } else if (tokens.Sees("COPY")) {
    pipe::SetCopy(context.Transaction(), state, TakeCopy(tokens, context));
  } else {
    TakeStatementOnStream(tokens, context, state);
  }
  state.statement = Redacted(tokens.TextSince(start));
  NoteSession(context, state);
  pipe::CreatePipe(context.Transaction(), name, std::move(state), options, context.Hooks());
  NeedToRun(context.GetGrants(), context.Transaction(), Pipe::From(context.Objects().Get(ObjectKind::kPipe, name)));
  KeepGrants(context, replaced);
  return {};
}

/// Without a privilege, any will do.
Pipe GetPipe(Context& context, const catalog::Name& name, std::optional<Privilege> privilege) {
  return Pipe::From(context.GetObject(ObjectKind::kPipe, name, privilege));
}

std::string ReasonOf(Context& context, const Pipe& pipe) {
  const std::string reason = pipe.Reason();
  return reason.empty() || SeesErrorsOf(context.GetGrants(), context.Transaction(), pipe) ? reason : kHiddenError;
}

std::string TablesLeftOut(table::Transaction& transaction, const Pipe& pipe) {
  std::string lines;
  for (const mirror::TableStatus& table : mirror::StatusOfTables(transaction, pipe)) {
    if (table.phase == mirror::TablePhase::kLeftOut)
      lines += Formatted("\n{} is {}", table.source_table, table.Summary());
  }
  return lines;
}

/// Carries out a statement that runs the pipe, which `run` gets the id of.
StatementResult Operate(const Tokens& tokens, Context& context, const catalog::Name& name, std::string_view statement,
                        const std::function<StatementResult(ObjectId)>& run) {
  BeginOwnCommits(tokens, context, statement);
  ObjectId id;
  bool may_see = false;
  context.InScratchTransaction([&] {
    const Pipe pipe = GetPipe(context, name, Privilege::kOperate);
    id = pipe.record.id;
    may_see = SeesErrorsOf(context.GetGrants(), context.Transaction(), pipe);
  });
  StatementResult result;
  Veiled(may_see, statement, [&] {
    result = run(id);
    if (!may_see && result.failure) std::rethrow_exception(result.failure);
  });
  return may_see ? result : StatementResult();
}

StatementResult Refresh(Context& context, const catalog::Name& name, ObjectId id) {
  PipeRunner runner(context.Lake(), id);
  std::vector<load::LoadOutcome> outcomes = runner.Run(true, context.Hooks().progress);
  const auto unread = [&] { return std::ranges::find(outcomes, load::kUndecided, &load::LoadOutcome::status); };
  if (unread() != outcomes.end()) {
    // A file that could not be read just then gets one more chance.
    std::erase_if(outcomes, [](const load::LoadOutcome& outcome) { return outcome.status == load::kUndecided; });
    std::ranges::move(runner.Run(true), std::back_inserter(outcomes));
  }
  std::string problems;
  for (const load::LoadOutcome& outcome : outcomes) {
    if (outcome.error.empty() || outcome.status == load::kUndecided) continue;
    problems += Formatted("\n{} {}", NameOf(outcome.status), outcome.NameAndError());
  }
  StatementResult result{.note =
                             Formatted("pipe {} loaded {}{}", name.name, connector::RunSummary(outcomes), problems)};
  std::optional<Pipe> after;
  context.InScratchTransaction([&] {
    after = connector::FindPipe(context.Transaction(), id);
    if (after && mirror::IsMirror(*after)) result.note += TablesLeftOut(context.Transaction(), *after);
  });
  if (unread() != outcomes.end()) {
    result.failure =
        std::make_exception_ptr(UnavailableError("{} was not loaded: {}", unread()->name, unread()->error));
  } else if (after && !after->state.blocks.empty()) {
    result.note = Formatted("pipe {} loaded {}", name.name, connector::RunSummary(outcomes));
    result.failure = std::make_exception_ptr(InputError("pipe {} is BLOCKED: {}", after->Name(), after->Reason()));
  }
  return result;
}

StatementResult Skip(Tokens& tokens, Context& context, const catalog::Name& name) {
  const std::optional<std::string> place = tokens.AtEnd() ? std::nullopt : std::optional(tokens.String());
  return Operate(tokens, context, name, "ALTER PIPE SKIP", [&](ObjectId id) -> StatementResult {
    return {.note = Formatted("pipe {} skipped {}", name.name, PipeRunner(context.Lake(), id).Skip(place))};
  });
}

StatementResult Resync(Tokens& tokens, Context& context, const catalog::Name& name) {
  std::optional<std::string> table;
  if (tokens.Accept("TABLE")) table = tokens.SeesName() ? Join(tokens.DottedName(), ".") : tokens.String();
  return Operate(tokens, context, name, "ALTER PIPE RESYNC", [&](ObjectId id) {
    PipeRunner(context.Lake(), id).Resync(table);
    return Refresh(context, name, id);
  });
}

StatementResult AlterPipe(Tokens& tokens, Context& context) {
  const catalog::Name name = context.TakeName(tokens);
  if (tokens.Accept("REFRESH"))
    return Operate(tokens, context, name, "ALTER PIPE REFRESH",
                   [&](ObjectId id) { return Refresh(context, name, id); });
  if (tokens.Accept("RESYNC")) return Resync(tokens, context, name);
  if (tokens.Accept("SKIP")) return Skip(tokens, context, name);
  if (!tokens.Accept("SET"))
    tokens.Fail("SET, REFRESH, RESYNC or SKIP; a pipe's statement cannot be altered, so drop it and create it again");
  if (tokens.AtEnd()) tokens.Fail("an option");
  tokens.Accept("OPTIONS");
  const Properties options = tokens.Sees("(") ? tokens.PropertyList() : TakeOptions(tokens, context);
  for (const auto& [option, value] : options) CheckOption(context, option);
  tokens.ExpectEnd();
  context.InTransaction(
      [&] { pipe::AlterPipe(context.Transaction(), GetPipe(context, name, Privilege::kOperate), options); });
  return {};
}

std::string FullName(const pipe::Endpoint& end) {
  return end.name.db.empty() ? end.name.name : std::string(kWorkspace) + "." + end.name.ToString();
}
std::string InputName(const Pipe& pipe) { return FullName(pipe::InputOf(pipe)); }
std::string OutputName(Context& context, const Pipe& pipe) {
  return FullName(pipe::OutputOf(context.Transaction(), pipe));
}

StatementResult ShowPipes(Tokens& tokens, Context& context) {
  Listing listing(
      "name text, status text, input_name text, output_name text, invalid_reason text, pipe_name text, pipe_kind text, "
      "copy_statement text");
  for (catalog::ObjectRecord& record : ShownObjects(tokens, context, ObjectKind::kPipe)) {
    const Pipe pipe = Pipe::From(std::move(record));
    listing.Add({pipe.record.name.name, pipe.Status(), InputName(pipe), OutputName(context, pipe),
                 TextOrNull(ReasonOf(context, pipe)), pipe.record.name.name, Upper(pipe.state.source_type),
                 pipe.state.statement});
  }
  return {Filtered(tokens, context, std::move(listing))};
}

StatementResult ShowCreatePipe(Tokens& tokens, Context& context) {
  const Pipe pipe = GetPipe(context, context.TakeName(tokens), std::nullopt);
  std::string sql = "CREATE PIPE " + SqlName(context, pipe.record.name);
  for (const auto& [name, value] : pipe.state.options) sql += Formatted(" {} = {}", name, QuoteString(value));
  if (!pipe.state.comment.empty()) sql += " COMMENT = " + QuoteString(pipe.state.comment);
  return CreateStatement(sql + " AS " + pipe.state.statement);
}

std::string LatencyOf(Context& context, const Pipe& pipe) {
  const auto latency = SourceOf(pipe.state).latency;
  return latency != nullptr ? latency(context.Transaction(), pipe) : "{}";
}

StatementResult DescribePipe(Tokens& tokens, Context& context) {
  if (tokens.AtEnd()) return {.for_duckdb = true};
  if (tokens.Peek(1).kind != TokenKind::kEnd) tokens.Accept("EXTENDED");
  const Pipe pipe = GetPipe(context, context.TakeName(tokens), std::nullopt);
  const connector::PipeState& state = pipe.state;
  std::vector<std::pair<std::string, std::string>> facts = {{"comment", state.comment},
                                                            {"properties", SqlProperties(state.options)},
                                                            {"copy_statement", state.statement},
                                                            {"pipe_status", pipe.Status()},
                                                            {"output_name", OutputName(context, pipe)},
                                                            {"input_name", InputName(pipe)},
                                                            {"invalid_reason", ReasonOf(context, pipe)},
                                                            {"pipe_latency", LatencyOf(context, pipe)}};
  if (mirror::IsMirror(pipe) && SeesErrorsOf(context.GetGrants(), context.Transaction(), pipe)) {
    for (const mirror::TableStatus& table : mirror::StatusOfTables(context.Transaction(), pipe)) {
      facts.emplace_back("table " + table.name, table.Summary());
    }
  }
  return Described(pipe.record, state.creator, facts);
}

}  // namespace

std::vector<Syntax> PipeSyntax() {
  std::vector<Syntax> syntax = CreateForms("PIPE", Right::kWrite, CreatePipe);
  syntax.insert(syntax.end(), {{"ALTER PIPE", AlterPipe, Right::kWrite, true},
                               DropForm(ObjectKind::kPipe, Right::kWrite),
                               {"SHOW PIPES", ShowPipes, Right::kRead},
                               {"SHOW CREATE PIPE", ShowCreatePipe, Right::kRead},
                               {"DESC PIPE", DescribePipe, Right::kRead},
                               {"DESCRIBE PIPE", DescribePipe, Right::kRead}});
  return syntax;
}

}  // namespace moulin::sql
