#pragma once

#include "server/flight/clients.h"
#include "server/flight/service.h"

namespace moulin::server::flight {

class LakeService final : public FlightService {
 public:
  LakeService(const table::Lake& lake, const Access& access, SessionCount& sessions)
      : lake_(lake), access_(access), clients_(lake, access, sessions) {}

  /// Stops all statements, and refuses new ones.
  void Stop() { clients_.Stop(); }

  void Authorize(const std::string& authorization) override { access_.Authorize(authorization); }
  std::string BearerFor(const std::string& authorization) override {
    const sql::SessionRights rights = access_.Authorize(authorization);
    return rights.role == sql::kAdmin ? authorization : "Bearer " + access_.TokenFor(rights);
  }
  bool IsReadOnly(const FlightCall& call) override { return access_.Authorize(call.authorization).read_only; }
  std::string NewSessionId() override { return clients_.NewId(); }
  void CloseSession(const FlightCall& call) override { clients_.Close(call); }
  std::string Database(const FlightCall& call) override;
  void Use(const FlightCall& call, const std::string& database) override;

  Answer Query(const FlightCall& call, const Command& command) override;
  Rows Fetch(const FlightCall& call, const std::string& ticket) override;
  bool Cancel(const FlightCall& call, const std::string& ticket) override;
  int64_t Update(const FlightCall& call, const Command& command, const Rows* parameters) override;
  int64_t Ingest(const FlightCall& call, const Ingestion& ingestion, const Rows& rows) override;

  Signature Describe(const FlightCall& call, const Command& command) override;
  std::string Prepare(const FlightCall& call, const Command& command) override;
  void Bind(const FlightCall& call, const std::string& prepared, const Rows* parameters) override;
  void ClosePrepared(const FlightCall& call, const std::string& prepared) override;

  std::string Begin(const FlightCall& call) override;
  void End(const FlightCall& call, const std::string& transaction, bool commit) override;

  std::vector<std::string> Databases(const FlightCall& call) override;
  std::vector<TableInfo> Tables(const FlightCall& call, const TableFilter& wanted, bool with_views_columns) override;

 private:
  using Parameters = std::shared_ptr<const sql::GivenRows>;

  /// A command's client, its lock, and what is to be run in it.
  struct Request {
    ClientSessionPtr client;
    std::shared_ptr<Clients::SessionLock> held;
    std::string sql;
    Parameters parameters;
  };

  Request Open(const FlightCall& call, const Command& command);
  static StatementRun::Work ScriptWork(const FlightCall& call, const Request& request, bool keeps_rows);
  StatementRun::Work ConsoleWork(const FlightCall& call, const Request& request) const;
  /// Null if `rows` is, or has no columns.
  Parameters Receive(const FlightCall& call, const std::string& handle, const Rows* rows);
  /// Calls `look` with a session that sees what the client's does.
  void Look(const FlightCall& call, const std::function<void(sql::Session&)>& look);

  const table::Lake& lake_;
  const Access& access_;
  Clients clients_;
};

}  // namespace moulin::server::flight
