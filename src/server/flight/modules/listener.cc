#include <grpcpp/resource_quota.h>
#include <grpcpp/server_builder.h>

#include "common/text/text.h"
#include "server/flight/entry.h"
#include "server/flight/modules/gate.h"
#include "server/flight/modules/metadata.h"

namespace moulin::server::flight {
namespace {

using arrow::Result;
using arrow::Status;

/// The half of Flight SQL that runs statements.
class SqlServer final : public MetadataServer {
 public:
  using SchemaResult = Result<std::unique_ptr<af::SchemaResult>>;

  SqlServer(FlightService& service, const Limits& limits)
      : MetadataServer(service, limits), largest_message_(limits.message_bytes) {}

  Info GetFlightInfoStatement(const Context& context, const fs::StatementQuery& command,
                              const Descriptor& descriptor) override {
    return Query(context, {command.query, command.transaction_id}, descriptor);
  }

  Info GetFlightInfoPreparedStatement(const Context& context, const fs::PreparedStatementQuery& command,
                                      const Descriptor& descriptor) override {
    return Query(context, {.prepared = command.prepared_statement_handle}, descriptor);
  }

  SchemaResult GetSchemaStatement(const Context& context, const fs::StatementQuery& command,
                                  const Descriptor&) override {
    return Columns(context, {command.query, command.transaction_id});
  }

  SchemaResult GetSchemaPreparedStatement(const Context& context, const fs::PreparedStatementQuery& command,
                                          const Descriptor&) override {
    return Columns(context, {.prepared = command.prepared_statement_handle});
  }

  Stream DoGetStatement(const Context& context, const fs::StatementQueryTicket& ticket) override {
    return Caught([&] { return StreamOf(service_.Fetch(CallOf(context), ticket.statement_handle)); });
  }

  Result<af::CancelFlightInfoResult> CancelFlightInfo(const Context& context,
                                                      const af::CancelFlightInfoRequest& request) override {
    return Caught([&]() -> Result<af::CancelFlightInfoResult> {
      if (!request.info || request.info->endpoints().empty()) return Status::Invalid("the FlightInfo has no endpoint");
      const auto ticket = fs::StatementQueryTicket::Deserialize(request.info->endpoints().front().ticket.ticket);
      const bool running = ticket.ok() && service_.Cancel(CallOf(context), ticket->statement_handle);
      return af::CancelFlightInfoResult(running ? af::CancelStatus::kCancelling : af::CancelStatus::kNotCancellable);
    });
  }

  Result<int64_t> DoPutCommandStatementUpdate(const Context& context, const fs::StatementUpdate& command) override {
    return Caught([&]() -> Result<int64_t> {
      return service_.Update(CallOf(context), Checked({command.query, command.transaction_id}), nullptr);
    });
  }

  Result<int64_t> DoPutPreparedStatementUpdate(const Context& context, const fs::PreparedStatementUpdate& command,
                                               af::FlightMessageReader* reader) override {
    return Caught([&]() -> Result<int64_t> {
      const std::optional<Rows> rows = RowsOf(*reader, CallOf(context), largest_message_);
      return service_.Update(CallOf(context), {.prepared = command.prepared_statement_handle}, rows ? &*rows : nullptr);
    });
  }

  Status DoPutPreparedStatementQuery(const Context& context, const fs::PreparedStatementQuery& command,
                                     af::FlightMessageReader* reader, af::FlightMetadataWriter*) override {
    return Caught([&] {
      const std::optional<Rows> rows = RowsOf(*reader, CallOf(context), largest_message_);
      service_.Bind(CallOf(context), command.prepared_statement_handle, rows ? &*rows : nullptr);
      return Status::OK();
    });
  }

  Result<int64_t> DoPutCommandStatementIngest(const Context& context, const fs::StatementIngest& command,
                                              af::FlightMessageReader* reader) override {
    using IfAbsent = fs::TableDefinitionOptionsTableNotExistOption;
    using IfThere = fs::TableDefinitionOptionsTableExistsOption;
    return Caught([&]() -> Result<int64_t> {
      const auto [if_absent, if_there] = command.table_definition_options;
      if (!command.options.empty()) throw InputError("ingesting has no option '{}'", command.options.begin()->first);
      const std::optional<Rows> rows = RowsOf(*reader, CallOf(context), largest_message_);
      if (!rows) throw InputError("the rows have no Arrow schema");
      return service_.Ingest(CallOf(context),
                             {command.catalog, command.schema.value_or(""), command.table, command.temporary,
                              if_absent == IfAbsent::kCreate, if_there == IfThere::kAppend,
                              if_there == IfThere::kReplace, command.transaction_id.value_or("")},
                             *rows);
    });
  }

  Result<fs::ActionCreatePreparedStatementResult> CreatePreparedStatement(
      const Context& context, const fs::ActionCreatePreparedStatementRequest& request) override {
    return Caught([&]() -> Result<fs::ActionCreatePreparedStatementResult> {
      const Command command = Checked({request.query, request.transaction_id});
      const Signature signature = service_.Describe(CallOf(context), command);
      ARROW_ASSIGN_OR_RAISE(auto columns, SchemaOf(signature.columns));
      ARROW_ASSIGN_OR_RAISE(auto parameters, SchemaOf(signature.parameters));
      return fs::ActionCreatePreparedStatementResult{std::move(columns), std::move(parameters),
                                                     service_.Prepare(CallOf(context), command)};
    });
  }

  Status ClosePreparedStatement(const Context& context,
                                const fs::ActionClosePreparedStatementRequest& request) override {
    return Caught([&] {
      service_.ClosePrepared(CallOf(context), request.prepared_statement_handle);
      return Status::OK();
    });
  }

  Result<fs::ActionBeginTransactionResult> BeginTransaction(const Context& context,
                                                            const fs::ActionBeginTransactionRequest&) override {
    return Caught([&]() -> Result<fs::ActionBeginTransactionResult> {
      return fs::ActionBeginTransactionResult{service_.Begin(CallOf(context))};
    });
  }

  Status EndTransaction(const Context& context, const fs::ActionEndTransactionRequest& request) override {
    return Caught([&] {
      service_.End(CallOf(context), request.transaction_id, request.action == fs::ActionEndTransactionRequest::kCommit);
      return Status::OK();
    });
  }

  Result<af::SetSessionOptionsResult> SetSessionOptions(const Context& context,
                                                        const af::SetSessionOptionsRequest& request) override {
    return Caught([&]() -> Result<af::SetSessionOptionsResult> {
      af::SetSessionOptionsResult result;
      for (const auto& [name, value] : request.session_options) {
        if (const auto error = SetOption(CallOf(context), name, value)) result.errors[name] = {*error};
      }
      return result;
    });
  }

  Result<af::GetSessionOptionsResult> GetSessionOptions(const Context& context,
                                                        const af::GetSessionOptionsRequest&) override {
    return Caught([&]() -> Result<af::GetSessionOptionsResult> {
      af::GetSessionOptionsResult result;
      result.session_options = {{"catalog", std::string(FlightService::kCatalog)},
                                {"schema", service_.Database(CallOf(context))}};
      return result;
    });
  }

  Result<af::CloseSessionResult> CloseSession(const Context& context, const af::CloseSessionRequest&) override {
    return Caught([&]() -> Result<af::CloseSessionResult> {
      service_.CloseSession(CallOf(context));
      ExpireCookie(context);
      return af::CloseSessionResult(af::CloseSessionStatus::kClosed);
    });
  }

 private:
  Command Checked(Command command) const {
    CheckSize("the statement", std::ssize(command.sql), largest_message_);
    return command;
  }

  Info Query(const Context& context, const Command& command, const Descriptor& descriptor) {
    return Caught([&]() -> Info {
      const Answer answer = service_.Query(CallOf(context), Checked(command));
      ARROW_ASSIGN_OR_RAISE(const auto schema, SchemaOf(answer.columns));
      ARROW_ASSIGN_OR_RAISE(auto ticket, fs::CreateStatementQueryTicket(answer.ticket));
      // ADBC gives a result's count of records as that of the rows that were written. The command is not sent back, as
      // it may be larger than a client takes.
      const int64_t records = schema->num_fields() == 0 ? answer.written.value_or(-1) : -1;
      constexpr size_t kLongestEcho = 1 << 20;
      return InfoOf(*schema, descriptor.cmd.size() > kLongestEcho ? Descriptor::Command("") : descriptor,
                    std::move(ticket), records);
    });
  }

  SchemaResult Columns(const Context& context, const Command& command) {
    return Caught([&]() -> SchemaResult {
      ARROW_ASSIGN_OR_RAISE(const auto schema, SchemaOf(service_.Describe(CallOf(context), Checked(command)).columns));
      return af::SchemaResult::Make(*schema);
    });
  }

  std::optional<af::SetSessionOptionErrorValue> SetOption(const FlightCall& call, const std::string& name,
                                                          const af::SessionOptionValue& value) {
    using enum af::SetSessionOptionErrorValue;
    if (name != "catalog" && name != "schema") return kInvalidName;
    const auto* text = std::get_if<std::string>(&value);
    if (text == nullptr) return kInvalidValue;
    if (name == "catalog")
      return EqualsIgnoreCase(*text, FlightService::kCatalog) ? std::nullopt : std::optional(kInvalidValue);
    try {
      service_.Use(call, *text);
      return std::nullopt;
    } catch (const InputError&) {
      return kInvalidValue;
    }
  }

  int64_t largest_message_;
};

void SetLimits(grpc::ServerBuilder& builder, const Limits& limits) {
  constexpr int kCallsForSession = 4;
  constexpr int kOtherCalls = 64;
  // gRPC receives a message whole before it looks at its size, and an upload that it then stops can look like one that
  // has ended, which would commit a part of the rows. So sizes are checked by CheckSize.
  builder.SetMaxReceiveMessageSize(-1);
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads((limits.sessions * kCallsForSession) + kOtherCalls));
  // A client whose machine has gone would otherwise keep its calls for two hours.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, static_cast<int>(kMinute));
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, static_cast<int>(kMinute));
  // Two servers must not share a port.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
}

class GrpcListener final : public Listener {
 public:
  GrpcListener(FlightService& service, const ListenOptions& given) : server_(service, given.limits) {
    const auto location = af::Location::Parse(given.url);
    if (!location.ok()) throw InputError("{} is not an address to listen on", given.url);
    af::FlightServerOptions options(*location);
    if (!given.certificate.empty()) options.tls_certificates.push_back({given.certificate, given.key});
    AddGate(options, service);
    options.builder_hook = [&](void* builder) { SetLimits(*static_cast<grpc::ServerBuilder*>(builder), given.limits); };
    listening_ = server_.Init(options).ok();
  }

  ~GrpcListener() override {
    // Long enough for the statements that were stopped to say why.
    const auto deadline = std::chrono::system_clock::now() + std::chrono::milliseconds(500);
    if (listening_) std::ignore = server_.Shutdown(&deadline);
  }

  bool Listening() const { return listening_; }
  int Port() const override { return server_.port(); }

 private:
  SqlServer server_;
  bool listening_ = false;
};

}  // namespace
}  // namespace moulin::server::flight

moulin::server::flight::Listener* MoulinListenFlight(moulin::server::flight::FlightService& service,
                                                     const moulin::server::flight::ListenOptions& options) {
  moulin::server::flight::SilenceGrpc();
  auto listener = std::make_unique<moulin::server::flight::GrpcListener>(service, options);
  return listener->Listening() ? listener.release() : nullptr;
}
