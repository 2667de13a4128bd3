#pragma once

#include <arrow/flight/sql/server.h>

#include "server/access/access.h"
#include "server/flight/modules/bridge.h"

namespace moulin::server::flight {

namespace fs = arrow::flight::sql;

/// What the server says of itself, to a client that may write.
fs::SqlInfoResultMap SqlInfo(const Limits& limits);

/// The half of Flight SQL that describes the server and its catalog. Its tickets are the commands themselves.
class MetadataServer : public fs::FlightSqlServerBase {
 public:
  using Context = af::ServerCallContext;
  using Descriptor = af::FlightDescriptor;
  using Info = arrow::Result<std::unique_ptr<af::FlightInfo>>;
  using Stream = arrow::Result<std::unique_ptr<af::FlightDataStream>>;

  MetadataServer(FlightService& service, const Limits& limits);

  Info GetFlightInfoSqlInfo(const Context&, const fs::GetSqlInfo&, const Descriptor&) override;
  Info GetFlightInfoXdbcTypeInfo(const Context&, const fs::GetXdbcTypeInfo&, const Descriptor&) override;
  Info GetFlightInfoCatalogs(const Context&, const Descriptor&) override;
  Info GetFlightInfoSchemas(const Context&, const fs::GetDbSchemas&, const Descriptor&) override;
  Info GetFlightInfoTables(const Context&, const fs::GetTables&, const Descriptor&) override;
  Info GetFlightInfoTableTypes(const Context&, const Descriptor&) override;
  Info GetFlightInfoPrimaryKeys(const Context&, const fs::GetPrimaryKeys&, const Descriptor&) override;
  Info GetFlightInfoExportedKeys(const Context&, const fs::GetExportedKeys&, const Descriptor&) override;
  Info GetFlightInfoImportedKeys(const Context&, const fs::GetImportedKeys&, const Descriptor&) override;
  Info GetFlightInfoCrossReference(const Context&, const fs::GetCrossReference&, const Descriptor&) override;

  Stream DoGetSqlInfo(const Context&, const fs::GetSqlInfo&) override;
  Stream DoGetXdbcTypeInfo(const Context&, const fs::GetXdbcTypeInfo&) override;
  Stream DoGetCatalogs(const Context&) override;
  Stream DoGetDbSchemas(const Context&, const fs::GetDbSchemas&) override;
  Stream DoGetTables(const Context&, const fs::GetTables&) override;
  Stream DoGetTableTypes(const Context&) override;
  Stream DoGetPrimaryKeys(const Context&, const fs::GetPrimaryKeys&) override;
  Stream DoGetExportedKeys(const Context&, const fs::GetExportedKeys&) override;
  Stream DoGetImportedKeys(const Context&, const fs::GetImportedKeys&) override;
  Stream DoGetCrossReference(const Context&, const fs::GetCrossReference&) override;

 protected:
  /// `records` is -1 if it is not known.
  static Info InfoOf(const arrow::Schema& schema, const Descriptor& descriptor, std::string ticket, int64_t records);

  FlightService& service_;

 private:
  static Info InfoOf(const std::shared_ptr<arrow::Schema>& schema, const Descriptor& descriptor);

  fs::SqlInfoResultMap sql_info_;
  /// Only for what it says to DoGetSqlInfo.
  fs::FlightSqlServerBase read_only_;
};

}  // namespace moulin::server::flight
