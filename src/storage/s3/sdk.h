#pragma once

// What every use of the AWS SDK shares: starting it, timeouts, certificates, retries and cancellation.

#include <aws/core/client/AWSError.h>
#include <aws/core/client/ClientConfiguration.h>
#include <aws/core/client/CoreErrors.h>

#include <chrono>
#include <string>
#include <vector>

namespace moulin::storage {

using SdkError = Aws::Client::AWSError<Aws::Client::CoreErrors>;

/// Starts the SDK on first use. It is never shut down, so its clients may be in use until the process ends.
void StartSdk();

/// An empty `endpoint` or `region` is left to the SDK. The client makes no retries of its own.
void Configure(Aws::Client::ClientConfiguration& config, const std::string& endpoint, const std::string& region);

/// The settings for a client of any service.
template <typename Config>
Config ConfigFor(const std::string& endpoint, const std::string& region) {
  StartSdk();
  // Otherwise the constructor would ask the instance metadata service for the region.
  Config config(Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = true});
  Configure(config, endpoint, region);
  return config;
}

/// The HTTP status, or zero if there was no answer.
int StatusOf(const SdkError& error);

/// What went wrong and what would help, with `secrets` hidden: services quote requests back.
std::string Explain(const SdkError& error, const std::vector<std::string>& secrets);

/// The attempts at one request, made on the thread that owns this. Cancelling ends an attempt that has been
/// waiting for a moment. A quick one goes through, so that cancelled work can clean up after itself.
class Attempts {
 public:
  /// Whether to try again, in which case it has waited. Throws CancelledError instead of waiting if stopped.
  bool Again(const SdkError& error);

 private:
  std::chrono::steady_clock::time_point first_failure_;
  int made_ = 1;
};

/// Returns the SDK's outcome of `send`, once that is a success, a refusal, or has been an outage for some seconds.
template <typename Send>
auto Retrying(const Send& send) {
  Attempts attempts;
  while (true) {
    auto outcome = send();
    if (outcome.IsSuccess() || !attempts.Again(outcome.GetError())) return outcome;
  }
}

}  // namespace moulin::storage
