// PostgreSQL's protocol: a whole conversation with an open server, and the values in it.

#include <sys/socket.h>
#include <unistd.h>

#include <future>

#include "columnar/vectors.h"
#include "server/postgres/connections.h"
#include "server/postgres/values/cells.h"
#include "server/postgres/wire/bytes.h"
#include "support/temp_folder.h"
#include "table/admin/opened_lake.h"
#include "targets.h"

namespace moulin::fuzz {
namespace {

namespace pg = server::postgres;
using namespace std::string_literals;

/// Messages are given as lines, each with its type first and `~` for a zero, so that a mutation keeps their lengths
/// right. The first is the start-up message, and a line of type `!` is sent as it is.
std::string OnTheWire(std::string_view lines) {
  std::string bytes;
  for (bool is_first = true; !lines.empty(); is_first = false) {
    std::string body(TakeUntil(lines, '\n'));
    std::ranges::replace(body, '~', '\0');
    std::ranges::replace(body, '^', '\n');
    const std::string type = is_first ? "" : body.substr(0, 1);
    body.erase(0, type.size());
    if (type != "!") pg::Put(bytes += type, static_cast<int32_t>(body.size() + 4));
    bytes += body;
  }
  return bytes;
}

std::vector<std::string> Conversations() {
  std::vector<std::string> seeds = {
      "QBEGIN READ ONLY; SET LOCAL TIME ZONE 'UTC'; SHOW DateStyle; SAVEPOINT s; ROLLBACK TO s; COMMIT; DISCARD ALL~",
      ("Ps~SELECT $1 + 1, "
       "$2~~\2~~~\27~~\3\361\nDSs~\nBp~s~~\2~\1~~~\2~~~\4~~~\7~~~\5{a,b}~\1~\1\nDPp~\nEp~~~~\1\nH\nCPp~\nS"),
      "QBEGIN; DECLARE c BINARY CURSOR FOR VALUES (1), (2), (3); FETCH 1 FROM c; MOVE ABSOLUTE 2 c; CLOSE c; END~",
      ("QCREATE TEMP TABLE t (a INT, b TEXT[], c DATE); COPY t FROM STDIN (FORMAT csv, HEADER, ESCAPE '\\')~\n"
       "da,b,c^1,\"{x,\\\"y\\\"}\",2026-01-02^\nd,,^\nc\nQCOPY t TO STDOUT (NULL 'nil')~"),
      "QCREATE TEMP TABLE t (a BYTEA, b DOUBLE)~\nQCOPY t (a, b) FROM STDIN~\nd\\\\x00ff\t1e3^\\101\\n\t\\N^\\.^\nc",
      "QCREATE TEMP TABLE t (a INT); COPY t FROM STDIN BINARY~\ndPGCOPY^\377\r^~~~~~~~~~~\1~~~\4~~~\7\377\377\nc"};
  for (std::string& seed : seeds) seed = "~\3~~user~u~options~-c application_name=a~~\n" + seed + "\nX";
  return seeds;
}

class OpenServer {
 public:
  /// False if it has answered with an error.
  bool Converse(const std::string& bytes) {
    std::array<int, 2> ends{};
    Require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0, "there are sockets");
    auto serving = std::async(std::launch::async, [&] { connections_.Serve(ends[0]); });
    auto sending = std::async(std::launch::async, [&] {
      // A client that closes its end has its statement cancelled, so a seed ends by its own last message.
      send(ends[1], bytes.data(), bytes.size(), MSG_NOSIGNAL);
      if (!bytes.ends_with("X\0\0\0\4"s)) shutdown(ends[1], SHUT_WR);
    });
    std::string answer;
    std::array<char, 4096> piece{};
    constexpr size_t kMostRead = 1 << 20;
    for (ssize_t size = 0; answer.size() < kMostRead && (size = read(ends[1], piece.data(), piece.size())) > 0;)
      answer.append(piece.data(), size);
    shutdown(ends[1], SHUT_RDWR);
    serving.get();
    sending.get();
    close(ends[1]);
    Require(answer.find("\0CXX000\0"s) == std::string::npos, "no message leads to an internal error");
    return answer.find("ERROR\0"s) == std::string::npos && answer.find("FATAL\0"s) == std::string::npos;
  }

  duckdb::ClientContext& DuckDb() { return session_.DuckDb(); }

 private:
  testing::TempFolder folder_;
  table::OpenedLake lake_{{.location = folder_.Path("lake"), .threads = 1, .memory = 512 << 20}};
  server::Access access_{
      lake_.Get(), {.limits = {.request_time = 200, .statement_time = 5 * kSecond, .idle_time = 200}}, {}};
  server::SessionCount sessions_{1};
  pg::Connections connections_{lake_.Get(), access_, sessions_};
  sql::Session session_{lake_.Get()};
};

OpenServer& TheServer() {
  static OpenServer server;
  return server;
}

std::string CellOf(duckdb::Vector& values, const sql::PostgresType& type, pg::WireFormat format) {
  duckdb::Vector cells = Encode(TheServer().DuckDb(), values, 1, type, format);
  return duckdb::StringValue::Get(cells.GetValue(0));
}

/// As `type:format:cell`.
std::vector<std::string> Values() {
  std::vector<std::string> seeds;
  const auto result = TheServer().DuckDb().Query(
      "SELECT true, 7::SMALLINT, 1::BIGINT << 40, 1.5::FLOAT, -1234.5678, 'é', '\\x00a'::BLOB, '[1]'::JSON, DATE "
      "'2026-01-02', "
      "TIME '01:02:03', TIMETZ '01:02:03+04', TIMESTAMPTZ '2026-01-02 03:04:05+06', INTERVAL '1 month -2 days', "
      "'101'::BIT, "
      "'00000000-0000-0000-0000-000000000007'::UUID, ['a b', NULL], [0.5, 10], [TIMESTAMP '2026-01-02']",
      false);
  const auto row = result->Fetch();
  for (duckdb::Vector& values : row->data) {
    const sql::PostgresType type = sql::PostgresTypeOf(values.GetType());
    seeds.push_back(type.name + ":t:" + CellOf(values, type, pg::WireFormat::kText));
    seeds.push_back(type.name + ":b:" + CellOf(values, type, pg::WireFormat::kBinary));
  }
  return seeds;
}

bool DecodeValue(std::string_view input) {
  const sql::PostgresType* type = sql::FindPostgresType(TakeUntil(input, ':'));
  const pg::WireFormat format = TakeUntil(input, ':') == "t" ? pg::WireFormat::kText : pg::WireFormat::kBinary;
  if (type == nullptr) return false;
  duckdb::Vector cell(duckdb::LogicalType::BLOB, 1);
  columnar::FlatData<duckdb::string_t>(cell)[0] = columnar::Unowned(input);
  try {
    duckdb::Vector values = Decode(TheServer().DuckDb(), cell, 1, *type, format);
    CellOf(values, sql::PostgresTypeOf(values.GetType()), pg::WireFormat::kBinary);
    return true;
  } catch (const pg::BadCellError&) {
    return false;
  }
}

}  // namespace

std::vector<Target> ProtocolTargets() {
  return {{"postgres_protocol", Conversations,
           [](std::string_view lines) { return TheServer().Converse(OnTheWire(lines)); }, 3000},
          {"postgres_values", Values, DecodeValue, 20'000}};
}

}  // namespace moulin::fuzz
