#include "server/postgres/conversation.h"

#include "server/postgres/wire/responses.h"

namespace moulin::server::postgres {
namespace {

class Conversation {
 public:
  Conversation(Socket& socket, PostgresClient& client, Activity& activity, const Limits& limits)
      : socket_(socket), client_(client), activity_(activity), limits_(limits), portals_(socket, client, limits) {}

  void Run() {
    client_.RespondReady(socket_.Output());
    for (Request request; (request = Read()).type != 'X';) {
      const bool ends_batch = request.type == 'S' || request.type == 'Q' || request.type == 'F';
      if (skips_ && request.type != 'S') continue;
      const bool has_failed = !Try([&] { Answer(request); });
      skips_ = has_failed && !ends_batch;
      if (ends_batch) client_.RespondReady(socket_.Output());
      ends_batch || has_failed || request.type == 'H' ? socket_.Flush() : socket_.FlushIfFull();
    }
  }

 private:
  Request Peek() {
    socket_.deadline = Deadline::clock::now() + std::chrono::milliseconds(client_.IdleLimit());
    try {
      const Request request = PeekRequest(socket_, limits_.message_bytes);
      socket_.deadline = Deadline::clock::now() + std::chrono::milliseconds(limits_.idle_time);
      return request;
    } catch (const TimeoutError&) {
      throw FatalError(SqlState{client_.InBlock() ? "25P03" : "57P05"},
                       "the session was idle for more than its limit of {:g} s",
                       static_cast<double>(client_.IdleLimit()) / kSecond);
    }
  }

  Request Read() {
    CheckCancelled();
    Peek();
    return ReadRequest(socket_, limits_.message_bytes);
  }

  /// False if the work has failed, and the client has been told.
  bool Try(const std::function<void()>& work) {
    try {
      work();
      return true;
    } catch (const DisconnectError&) {
      throw;
    } catch (const FatalError&) {
      throw;
    } catch (const std::exception&) {
      CheckCancelled();
      RespondWithError(socket_.Output(), std::current_exception(), false);
    }
    portals_.Fail();
    return false;
  }

  void Watched(const std::function<void()>& work) { activity_.Watch(client_.TimeLimit(), work); }

  void Answer(const Request& request) {
    std::string& out = socket_.Output();
    switch (request.type) {
      case 'Q':
        return Query(TextOf(request.body));
      case 'P':
        Parse(ParseRequest::From(request.body));
        return Respond(out, Response::kParseComplete);
      case 'B':
        Watched([&] { portals_.Bind(BindRequest::From(request.body)); });
        return Respond(out, Response::kBindComplete);
      case 'D':
        return Describe(Subject::From(request.body));
      case 'E':
        return Execute(ExecuteRequest::From(request.body), false);
      case 'C':
        portals_.Close(Subject::From(request.body));
        return Respond(out, Response::kCloseComplete);
      case 'S':
        return Watched([&] { portals_.Sync(); });
      case 'F':
        throw InputError(sql_state::kNotSupported, "functions are called in SQL here, and there are no large objects");
      // A flush, or the rest of a COPY that has failed.
      case 'H':
      case 'd':
      case 'c':
      case 'f':
        return;
      default:
        throw FatalError(sql_state::kProtocolViolation, "a client has no message of type {:d}", request.type);
    }
  }

  void Query(const std::string& text) {
    std::vector<sql::Statement> script = sql::SplitScript(text);
    if (script.empty()) script.emplace_back();
    for (const sql::Statement& statement : script)
      Watched([&] { portals_.Execute(statement, &statement == &script.back()); });
    Watched([&] { portals_.Sync(); });
  }

  void Parse(const ParseRequest& request) {
    std::vector<sql::Statement> script = sql::SplitScript(request.sql);
    if (script.size() > 1)
      throw InputError(sql_state::kSyntax, "cannot insert multiple commands into a prepared statement");
    portals_.Prepare(request.name,
                     std::make_shared<Prepared>(script.empty() ? sql::Statement() : script[0], request.types));
  }

  // No answer is due before a Flush or a Sync, so these two may look at the message after theirs.

  /// Running a portal tells its columns without binding it twice.
  void Describe(const Subject& subject) {
    if (const Request next = subject.is_portal ? Peek() : Request(); next.type == 'E') {
      const ExecuteRequest execute = ExecuteRequest::From(next.body);
      if (execute.portal == subject.name) {
        Read();
        return Execute(execute, true);
      }
    }
    Watched([&] { portals_.Describe(subject); });
  }

  void Execute(const ExecuteRequest& request, bool describes) {
    const bool is_last = !client_.InBlock() && Peek().type == 'S';
    Watched([&] {
      portals_.Execute(request.portal, {.describes = describes, .most_rows = request.most_rows, .is_last = is_last});
    });
  }

  Socket& socket_;
  PostgresClient& client_;
  Activity& activity_;
  const Limits& limits_;
  Portals portals_;
  /// After an error in the extended protocol, up to the next Sync.
  bool skips_ = false;
};

}  // namespace

void Converse(Socket& socket, PostgresClient& client, Activity& activity, const Limits& limits) {
  Conversation(socket, client, activity, limits).Run();
}

}  // namespace moulin::server::postgres
