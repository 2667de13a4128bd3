#include <arrow/array.h>
#include <arrow/flight/client_cookie_middleware.h>
#include <arrow/flight/sql/client.h>

#include "server/flight/entry.h"
#include "server/flight/modules/bridge.h"

namespace moulin::server::flight {
namespace {

using namespace std::chrono_literals;

class GrpcLink final : public Link {
 public:
  explicit GrpcLink(const LinkOptions& given) : url_(given.url) {
    af::FlightClientOptions options = af::FlightClientOptions::Defaults();
    options.tls_root_certs = given.authorities;
    options.middleware.push_back(af::GetCookieFactory());
    if (!given.authorization.empty()) call_.headers.emplace_back("authorization", given.authorization);
    client_.emplace(Checked(af::FlightClient::Connect(Checked(af::Location::Parse(url_)), options)));
    // This begins the session.
    Checked(client_->SetSessionOptions(Within(30s), {}));
    connected_ = true;
  }

  ~GrpcLink() override { std::ignore = client_->CloseSession(Within(5s), {}); }

  void Run(const std::string& sql, const std::string& console, const std::stop_token& cancel,
           const Receiver& receive) override {
    af::FlightCallOptions call = call_;
    call.headers.emplace_back(kConsoleHeader, console);
    const auto info = Checked(client_->Execute(call, sql));
    if (info->endpoints().size() != 1) throw NotMoulin();
    const std::stop_callback on_cancel(cancel, [&] { AskToCancel(*info); });
    const auto reader = Checked(client_->DoGet(call_, info->endpoints().front().ticket));
    try {
      while (const auto batch = Checked(reader->Next()).data) {
        const auto kinds = std::dynamic_pointer_cast<arrow::Int32Array>(batch->GetColumnByName("kind"));
        const auto texts = std::dynamic_pointer_cast<arrow::BinaryArray>(batch->GetColumnByName("text"));
        if (!kinds || !texts || !batch->ValidateFull().ok()) throw NotMoulin();
        for (int64_t row = 0; row < batch->num_rows(); ++row) receive(kinds->Value(row), texts->GetView(row));
      }
    } catch (...) {
      reader->Cancel();
      throw;
    }
  }

 private:
  af::FlightCallOptions Within(std::chrono::seconds time) const {
    af::FlightCallOptions call = call_;
    call.timeout = time;
    return call;
  }

  void AskToCancel(const af::FlightInfo& info) {
    std::ignore =
        client_->CancelFlightInfo(Within(5s), af::CancelFlightInfoRequest(std::make_unique<af::FlightInfo>(info)));
  }

  InputError NotMoulin() const { return InputError("{} is not a Moulin server", url_); }

  template <typename T>
  T Checked(arrow::Result<T> result) const {
    if (result.ok()) return std::move(result).MoveValueUnsafe();
    const arrow::Status& status = result.status();
    const auto detail = af::FlightStatusDetail::UnwrapStatus(status);
    const auto is = [&](af::FlightStatusCode code) { return detail && detail->code() == code; };
    // Arrow adds what gRPC tells for debugging.
    const std::string message = status.message().substr(0, status.message().find(". gRPC client debug context"));
    if (is(af::FlightStatusCode::Unauthenticated))
      throw InputError("{}; give the token in MOULIN_TOKEN or with --token-file, or --user and MOULIN_PASSWORD",
                       message);
    if (!is(af::FlightStatusCode::Unavailable) && !is(af::FlightStatusCode::TimedOut)) throw InputError("{}", message);
    if (!connected_) {
      throw UnavailableError(
          "cannot connect to {}; check that it is the server's Flight SQL address, and whether it "
          "has TLS: {}",
          url_, message);
    }
    throw UnavailableError("no answer from {}: {}", url_, message);
  }

  std::string url_;
  af::FlightCallOptions call_;
  std::optional<af::sql::FlightSqlClient> client_;
  bool connected_ = false;
};

}  // namespace
}  // namespace moulin::server::flight

moulin::server::flight::Link* MoulinLinkFlight(const moulin::server::flight::LinkOptions& options) {
  moulin::server::flight::SilenceGrpc();
  return new moulin::server::flight::GrpcLink(options);
}
