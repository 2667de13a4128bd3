#include "catalog/postgres/modules/postgres_session.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <condition_variable>

#include <future>
#include <thread>
#include "catalog/backend.h"
#include "catalog/postgres/modules/postgres_url.h"
#include "common/format.h"
#include "common/text/text.h"
#include "common/threads/cancellation.h"

namespace moulin::catalog {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

constexpr milliseconds kBeat(kLeaseTime / 10);
constexpr Millis kLongestStatement = kMinute;
constexpr Oid kByteaType = 17;
constexpr Oid kBigintType = 20;
constexpr Oid kIntegerType = 23;

/// libpq's messages run over several lines, and may repeat.
std::string FirstLine(std::string_view message) { return std::string(Trim(message.substr(0, message.find('\n')))); }

/// The server's own words, without the detail, which may quote a row that holds a secret.
std::string ReasonOf(const PGresult* failure) {
  const char* primary = PQresultErrorField(failure, PG_DIAG_MESSAGE_PRIMARY);
  return FirstLine(primary != nullptr ? primary : PQresultErrorMessage(failure));
}

[[noreturn]] void Throw(const PGresult* failure, const std::string& catalog) {
  const char* field = PQresultErrorField(failure, PG_DIAG_SQLSTATE);
  const std::string_view state = field != nullptr ? field : "";
  const std::string reason = ReasonOf(failure);
  if (state == "23505") throw ConflictError("another commit took the same name or id ({})", reason);
  if (state == "40001" || state == "40P01") {
    throw ConflictError("another transaction got in the way in the catalog {} ({}); try again", catalog, reason);
  }
  // Iceberg's own tables have columns of limited length if another engine made them.
  if (state == "54000" || state == "22001")
    throw InputError("a name or path is too long for the catalog {} ({})", catalog, reason);
  if (state == "55P03") throw BusyError("the catalog {} is locked by another writer ({})", catalog, reason);
  if (state == "XX001" || state == "XX002") {
    throw CorruptError("the catalog {} is damaged ({}); restore it from a backup", catalog, reason);
  }
  throw UnavailableError("the catalog {} failed: {}", catalog, reason);
}

/// Tries again, as libpq gives the code of a refusal only if it is asked for beforehand.
bool IsOutOfConnections(PGconn* refused) {
  if (PQconnectionNeedsPassword(refused) != 0) return false;
  PQsetErrorVerbosity(refused, PQERRORS_SQLSTATE);
  PQreset(refused);
  return PQstatus(refused) == CONNECTION_OK ||
         std::string_view(PQerrorMessage(refused)).find(" 53300\n") != std::string_view::npos;
}

struct ConnectAttempt {
  std::unique_ptr<PGconn, void (*)(PGconn*)> connection{nullptr, PQfinish};
  /// Why there is no connection.
  std::string reason;
  bool is_full = false;
};

ConnectAttempt TryToConnect(const std::string& url, bool tell_if_full) {
  const std::string lease = std::to_string(kLeaseTime);
  // The URL overrides what comes before it.
  const std::array<const char*, 9> names = {"connect_timeout",  "keepalives_idle",      "keepalives_interval",
                                            "tcp_user_timeout", "target_session_attrs", "fallback_application_name",
                                            "dbname",           "client_encoding"};
  const std::array values = {"10", "10", "2", lease.c_str(), "primary", "moulin", url.c_str(), "UTF8"};
  ConnectAttempt attempt;
  attempt.connection.reset(PQconnectdbParams(names.data(), values.data(), 1));
  if (PQstatus(attempt.connection.get()) == CONNECTION_OK) return attempt;
  return {.reason = FirstLine(PQerrorMessage(attempt.connection.get())),
          .is_full = tell_if_full && IsOutOfConnections(attempt.connection.get())};
}

/// libpq moves on from a silent host only in its blocking call. So that runs on a thread which a cancel leaves behind.
ConnectAttempt TryToConnectUnlessCancelled(const std::string& url, bool tell_if_full) {
  std::packaged_task task([url, tell_if_full] { return TryToConnect(url, tell_if_full); });
  std::future<ConnectAttempt> attempt = task.get_future();
  std::thread(std::move(task)).detach();
  return Awaited(attempt);
}

/// `?` and `?1` as `$1`.
std::string WithDollars(const std::string& sql) {
  std::string spelled;
  int count = 0;
  for (size_t i = 0; i < sql.size(); ++i) {
    spelled += sql[i] == '?' ? '$' : sql[i];
    if (sql[i] == '?' && (sql[i + 1] < '0' || sql[i + 1] > '9')) spelled += std::to_string(++count);
  }
  return spelled;
}

SqlValue CellAt(const PGresult* result, int row, int column) {
  if (PQgetisnull(result, row, column) != 0) return {};
  std::string value(PQgetvalue(result, row, column), PQgetlength(result, row, column));
  const Oid type = PQftype(result, column);
  if (type != kBigintType && type != kIntegerType) return value;
  if (PQfformat(result, column) == 0) return ParseInteger(value).value();
  uint64_t number = static_cast<int8_t>(value[0]) < 0 ? UINT64_MAX : 0;
  for (const char byte : value) number = (number << 8) | static_cast<uint8_t>(byte);
  return static_cast<int64_t>(number);
}

PostgresSession::Reply ReplyOf(PGresult* result) {
  PostgresSession::Reply reply{.changed = ParseInteger(PQcmdTuples(result)).value_or(0)};
  for (int row = 0; row < PQntuples(result); ++row) {
    std::vector<SqlValue> cells(PQnfields(result));
    for (int column = 0; column < std::ssize(cells); ++column) cells[column] = CellAt(result, row, column);
    reply.rows.emplace_back(std::move(cells));
  }
  return reply;
}

}  // namespace

PostgresServer::PostgresServer(const std::string& url)
    : url_(url), name_(ShownUrl(url)), heart_([this](const std::stop_token& stop) {
        std::condition_variable_any wake;
        std::unique_lock lock(mutex_);
        while (!wake.wait_for(lock, stop, kBeat, [&] { return stop.stop_requested(); })) {
          ++beats_;
          for (PostgresSession* session : sessions_) session->Beat();
        }
      }) {}

bool PostgresServer::AnyLost() {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(sessions_, [](PostgresSession* session) { return session->Lost(); });
}

PostgresSession::PostgresSession(PostgresServer& server) : server_(server) {
  const std::scoped_lock lock(server_.mutex_);
  server_.sessions_.insert(this);
}

PostgresSession::~PostgresSession() {
  const std::scoped_lock lock(server_.mutex_);
  server_.sessions_.erase(this);
}

void PostgresSession::Beat() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  PGconn* connection = lock ? connection_.get() : nullptr;
  if (connection == nullptr) return;
  const auto idle = steady_clock::now() - last_sent_;
  if (PQconsumeInput(connection) == 0 || (!in_use_ && idle > milliseconds(kLeaseTime / 2))) return connection_.reset();
  // The reply to the last beat.
  while (PQisBusy(connection) == 0 && Result(PQgetResult(connection), PQclear)) {
  }
  if (in_use_ && idle > kBeat / 2 && PQtransactionStatus(connection) != PQTRANS_ACTIVE) {
    PQsendQuery(connection, "");
    last_sent_ = steady_clock::now();
  }
}

bool PostgresSession::Lost() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || !in_use_ || !in_transaction_) return false;
  pollfd socket = {.fd = PQsocket(connection_.get()), .events = POLLRDHUP};
  return socket.fd < 0 || poll(&socket, 1, 0) > 0;
}

void PostgresSession::Connect(bool patient) {
  const auto deadline = steady_clock::now() + milliseconds(kLeaseTime);
  const int64_t first_beat = server_.beats_;
  // A wait for most of which this process was frozen is not held against the server.
  const auto has_time = [&] {
    return steady_clock::now() < deadline || (server_.beats_ - first_beat) * kBeat < milliseconds(kLeaseTime / 2);
  };
  for (milliseconds pause(20);; pause = std::min(pause * 2, milliseconds(500))) {
    ConnectAttempt attempt = TryToConnectUnlessCancelled(server_.url_, !patient);
    connection_.reset(attempt.connection.release());
    if (connection_) break;
    if (!has_time() || !(patient || attempt.is_full))
      throw UnavailableError("cannot connect to the catalog {}: {}", server_.name_, attempt.reason);
    Sleep(pause);
  }
  prepared_.clear();
  PQsetNoticeProcessor(connection_.get(), [](void* /*context*/, const char* /*notice*/) {}, nullptr);
  try {
    const char* encoding = PQparameterStatus(connection_.get(), "server_encoding");
    if (PQserverVersion(connection_.get()) < 14'0000 || encoding == nullptr || std::string_view(encoding) != "UTF8") {
      throw InputError("the catalog {} needs PostgreSQL 14 or later, and a database with ENCODING 'UTF8'",
                       server_.name_);
    }
    // A plan that is prepared while a table is small must still suit it when one commit has made it large.
    Run(Formatted(
        "SET idle_session_timeout = {0}; SET idle_in_transaction_session_timeout = {0}; SET tcp_user_timeout = {0}; "
        "SET statement_timeout = {1}; SET default_transaction_isolation = 'read committed'; "
        "SET enable_seqscan = off; SET jit = off; "
        "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'",
        kLeaseTime, kLongestStatement));
  } catch (const Error&) {
    connection_.reset();
    throw;
  }
}

void PostgresSession::Break(const std::string& reason) {
  connection_.reset();
  throw UnavailableError("lost the connection to the catalog {} ({}); run the transaction again", server_.name_,
                         reason);
}

void PostgresSession::Ready() {
  if (!connection_) Break(Formatted("it restarted, or heard nothing of this process for {} s", kLeaseTime / kSecond));
  if (PQtransactionStatus(connection_.get()) == PQTRANS_ACTIVE) Await(1);
  last_sent_ = steady_clock::now();
}

PostgresSession::Result PostgresSession::Await(int sent) {
  PGconn* connection = connection_.get();
  Result last(nullptr, PQclear);
  const auto failed = [&] { return last && PQresultStatus(last.get()) == PGRES_FATAL_ERROR; };
  const auto reason = [&] { return failed() ? ReasonOf(last.get()) : FirstLine(PQerrorMessage(connection)); };
  if (sent == 0) Break(reason());
  // Waits are added up, so that time for which this process was frozen is not held against the server.
  constexpr int kWait = 100;
  // Giving up ends the session, whose locks may be other threads', so it is only for a server that is stuck.
  constexpr Millis kWaitOnceCancelled = 3 * kSecond;
  for (Millis waited = 0;;) {
    if (PQisBusy(connection) != 0) {
      pollfd socket = {.fd = PQsocket(connection), .events = POLLIN};
      if (poll(&socket, 1, kWait) == 0) waited += kWait;
      if (PQconsumeInput(connection) == 0) Break(reason());
      if (waited > (Cancelled() ? kWaitOnceCancelled : kLongestStatement + kLeaseTime)) Break("it does not answer");
      continue;
    }
    Result next(PQgetResult(connection), PQclear);
    if (!next) break;
    if (!failed()) last = std::move(next);
  }
  if (PQstatus(connection) != CONNECTION_OK) Break(reason());
  in_transaction_ = PQtransactionStatus(connection) != PQTRANS_IDLE;
  if (failed()) Throw(last.get(), server_.name_);
  return last;
}

PostgresSession::Result PostgresSession::Run(const std::string& script) {
  Ready();
  return Await(PQsendQuery(connection_.get(), script.c_str()));
}

PostgresSession::Reply PostgresSession::Start(const std::string& script, bool patient) {
  const std::scoped_lock lock(mutex_);
  in_use_ = true;
  try {
    if (connection_) return ReplyOf(Run(script).get());
  } catch (const UnavailableError&) {
    // If it broke, that may have been at any time since its last use.
    if (connection_) throw;
    CheckCancelled();
  }
  Connect(patient);
  return ReplyOf(Run(script).get());
}

void PostgresSession::End(const std::string& script) {
  const std::scoped_lock lock(mutex_);
  in_use_ = false;
  try {
    if (connection_ && !script.empty()) Run(script);
  } catch (const Error&) {
    connection_.reset();
  }
}

void PostgresSession::Close() {
  const std::scoped_lock lock(mutex_);
  in_use_ = false;
  connection_.reset();
}

PostgresSession::Reply PostgresSession::Script(const std::string& script) {
  const std::scoped_lock lock(mutex_);
  return ReplyOf(Run(script).get());
}

const std::string& PostgresSession::Prepared(const std::string& sql) {
  if (const auto found = prepared_.find(sql); found != prepared_.end()) return found->second;
  std::string name = Formatted("s{}", prepared_.size());
  Await(PQsendPrepare(connection_.get(), name.c_str(), WithDollars(sql).c_str(), 0, nullptr));
  return prepared_[sql] = std::move(name);
}

// The server would refuse it too, but only by aborting the transaction, and with it the snapshot.
void PostgresSession::CheckStorable(const std::string& statement, int parameter, const std::string& text) {
  if (std::ranges::all_of(text, [](uint8_t byte) { return byte > 0 && byte < 0x80; })) return;
  if (text.find('\0') == std::string::npos && ValidUtf8(text) == text) return;
  const Result described = Await(PQsendDescribePrepared(connection_.get(), statement.c_str()));
  if (PQparamtype(described.get(), parameter) == kByteaType) return;
  throw InputError("in a PostgreSQL catalog, names and definitions must be valid UTF-8 without NUL");
}

PostgresSession::Reply PostgresSession::Query(const std::string& sql, const std::vector<SqlValue>& parameters) {
  const std::scoped_lock lock(mutex_);
  Ready();
  const std::string& statement = Prepared(sql);
  // In binary, text and bytea are both plain bytes.
  constexpr int kBinary = 1;
  const int count = static_cast<int>(parameters.size());
  std::vector<std::string> numbers(count);
  std::vector<const char*> values(count);
  std::vector<int> lengths(count);
  std::vector<int> formats(count);
  for (int i = 0; i < count; ++i) {
    if (const auto* number = std::get_if<int64_t>(&parameters[i])) {
      values[i] = (numbers[i] = std::to_string(*number)).c_str();
    } else if (const auto* text = std::get_if<std::string>(&parameters[i])) {
      CheckStorable(statement, i, *text);
      values[i] = text->data();
      lengths[i] = static_cast<int>(text->size());
      formats[i] = kBinary;
    }
  }
  return ReplyOf(Await(PQsendQueryPrepared(connection_.get(), statement.c_str(), count, values.data(), lengths.data(),
                                           formats.data(), kBinary))
                     .get());
}

}  // namespace moulin::catalog
