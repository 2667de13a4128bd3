#include "sql/context/kafka_clause.h"

#include <algorithm>
#include <array>

#include "common/format.h"
#include "common/text/text.h"
#include "format/file_reader.h"
#include "format/messages.h"
#include "kafka/settings.h"
#include "kafka/topics.h"
#include "sql/access/confinement.h"
#include "sql/context/columns.h"

namespace moulin::sql {
namespace {

using kafka::Topics;

/// The arguments of read_kafka before its MAP.
enum Argument : uint8_t {
  kBrokers,
  kTopic,
  kPattern,
  kGroup,
  kStartOffsets,
  kEndOffsets,
  kStartTime,
  kEndTime,
  kKeyFormat,
  kValueFormat,
  kMostErrors,
  kArguments,
};

bool IsLiteral(const Token& token) { return token.kind == TokenKind::kString || token.kind == TokenKind::kNumber; }

std::string TakeArgument(Tokens& tokens, Context& context) {
  const Token& next = tokens.Peek(1);
  const bool alone = next.kind == TokenKind::kSymbol && (next.text == "," || next.text == ")");
  if (alone && (IsLiteral(tokens.Peek()) || tokens.Peek().kind == TokenKind::kQuotedName)) return tokens.Take().text;
  if (next.kind == TokenKind::kSymbol && next.text == "=") {
    throw InputError("read_kafka takes its arguments by position: read_kafka('host:port', 'topic', '', 'group', ...)");
  }
  const duckdb::Value value = context.Evaluate(tokens.Expression());
  return value.IsNull() ? "" : value.ToString();
}

/// Its errors quote nothing, as any token may be a password.
Properties TakeMap(Tokens& tokens) {
  const auto refuse = [] {
    return InputError("read_kafka's settings are strings in pairs: MAP('kafka.security.protocol', 'SASL_SSL', ...)");
  };
  if (!tokens.Accept("MAP (")) throw refuse();
  std::vector<std::string> texts;
  while (!tokens.Accept(")")) {
    if (!IsLiteral(tokens.Peek()) && !tokens.Sees("true") && !tokens.Sees("false")) throw refuse();
    texts.push_back(tokens.Take().text);
    if (!tokens.Accept(",") && !tokens.Sees(")")) throw refuse();
  }
  if (texts.size() % 2 != 0) throw refuse();
  Properties settings;
  for (size_t i = 0; i < texts.size(); i += 2) {
    if (!settings.emplace(texts[i], texts[i + 1]).second) throw InputError("read_kafka's MAP has a setting twice");
  }
  return settings;
}

Millis TimeOf(Context& context, const std::string& text) {
  if (text.empty()) return -1;
  std::optional<Millis> time = ParseInteger(text);
  if (!time) {
    const duckdb::Value value = context.Evaluate(Formatted("epoch_ms(TRY_CAST({} AS TIMESTAMPTZ))", QuoteString(text)));
    if (!value.IsNull()) time = value.GetValue<int64_t>();
  }
  if (time >= 0) return *time;
  throw InputError("read_kafka's time cannot be {}; give milliseconds since 1970, or a timestamp", QuoteString(text));
}

Topics TakeCall(Tokens& tokens, Context& context) {
  tokens.Expect("read_kafka (");
  std::array<std::string, kArguments> arguments;
  Properties settings;
  for (size_t count = 0; !tokens.Accept(")"); ++count) {
    if (count > 0) tokens.Expect(",");
    if (tokens.Sees("MAP") || count == kArguments) {
      settings = TakeMap(tokens);
      tokens.Expect(")");
      break;
    }
    arguments.at(count) = TakeArgument(tokens, context);
  }
  if (!arguments[kPattern].empty()) {
    throw InputError("read_kafka's third argument, a pattern of topics, must be ''; the group is the fourth");
  }
  for (const Argument format : {kKeyFormat, kValueFormat}) {
    if (arguments.at(format).empty() || EqualsIgnoreCase(arguments.at(format), "raw")) continue;
    throw InputError("read_kafka's key and value formats must be 'raw'; to parse messages, put USING JSON after it");
  }
  constexpr int64_t kLimitOfErrors = 100'000;
  if (!arguments[kMostErrors].empty()) ParseNumber("MAX_ERROR_NUMBER", arguments[kMostErrors], 0, kLimitOfErrors);
  settings["bootstrap.servers"] = arguments[kBrokers];
  if (!arguments[kGroup].empty()) settings["group.id"] = arguments[kGroup];
  return {.names = Split(arguments[kTopic], ','),
          .settings = kafka::CheckKafkaSettings(settings),
          .start = {arguments[kStartOffsets], TimeOf(context, arguments[kStartTime])},
          .end = {arguments[kEndOffsets], TimeOf(context, arguments[kEndTime])}};
}

Topics TakeTopic(Tokens& tokens) {
  tokens.Expect("KAFKA");
  Topics topics{.connection = tokens.Name()};
  tokens.Expect("TOPIC");
  topics.names = Split(tokens.String(), ',');
  return topics;
}

/// Whether a format comes next, and not the USING of a join or a sample.
bool SeesFormat(Tokens& tokens) {
  const size_t start = tokens.Position();
  if (tokens.Sees("(")) tokens.SkipNested();
  const bool format = tokens.Accept("USING") && tokens.SeesName() && !tokens.Sees("SAMPLE");
  tokens.Seek(start);
  return format;
}

format::FileFormat TakeFormat(Tokens& tokens, Context& context) {
  format::FileFormat format;
  table::Definition declared;
  if (tokens.Sees("(")) {
    tokens.List([&] { format.declared.push_back(TakeColumn(tokens, context, tokens.Name(), declared).field); });
  }
  tokens.Expect("USING");
  format.name = tokens.Name();
  while (tokens.Accept("OPTIONS")) format.options.merge(tokens.PropertyList());
  format = format::CheckFormat(std::move(format));
  format::CheckMessageFormat(format);
  return format;
}

}  // namespace

bool SeesKafka(Tokens& tokens) {
  const Token& third = tokens.Peek(2);
  return tokens.Sees("read_kafka (") ||
         (tokens.Sees("KAFKA") && third.kind == TokenKind::kWord && EqualsIgnoreCase(third.text, "TOPIC"));
}

bool SeesOffsetColumn(Tokens& tokens) {
  if (!tokens.Sees("OFFSET") || tokens.Position() == 0) return false;
  // The clause follows a whole expression or name, and a column follows what cannot end one.
  static constexpr auto kBefore = std::to_array<std::string_view>(
      {"SELECT", "DISTINCT", "BY",   "WHERE", "HAVING", "QUALIFY", "ON",  "AND", "OR", "NOT",
       "AS",     "CASE",     "WHEN", "THEN",  "ELSE",   "BETWEEN", "SET", "(",   "[",  ",",
       "+",      "-",        "/",    "=",     "<",      ">",       "|",   ":"});
  const bool counts = tokens.Peek(1).kind == TokenKind::kNumber;
  tokens.Seek(tokens.Position() - 1);
  const bool column = std::ranges::any_of(kBefore, [&](std::string_view word) { return tokens.Sees(word); });
  tokens.Take();
  return column && !counts;
}

load::Origin TakeKafkaSource(Tokens& tokens, Context& context) {
  RefuseIfConfined(context.Rights(), "reading Kafka");
  const Topics topics = tokens.Sees("KAFKA") ? TakeTopic(tokens) : TakeCall(tokens, context);
  load::Origin source{.type = kafka::kType, .address = topics.Encoded()};
  if (SeesFormat(tokens)) source.format = TakeFormat(tokens, context);
  return source;
}

std::string TakeKafkaTarget(Tokens& tokens, Context& context) {
  RefuseIfConfined(context.Rights(), "writing to Kafka");
  const Topics topics = TakeTopic(tokens);
  if (topics.names.size() > 1) throw InputError("a pipe writes one topic; create a stream and a pipe for each");
  return topics.Encoded();
}

}  // namespace moulin::sql
