#include "storage/s3/sdk.h"

#include <aws/core/Aws.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/http/HttpClientFactory.h>
#include <aws/core/http/curl/CurlHttpClient.h>
#include <aws/core/http/standard/StandardHttpRequest.h>
#include <aws/core/utils/StringUtils.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

#include "common/clock.h"
#include "common/error.h"
#include "common/ids.h"
#include "common/os/installation.h"
#include "common/text/secrets.h"
#include "common/text/text.h"
#include "common/threads/cancellation.h"
#include "storage/s3/settings.h"

namespace moulin::storage {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;
namespace http = Aws::Http;

constexpr int kMostAttempts = 8;
constexpr Millis kFirstPause = 50;
/// No attempt starts this long after the first failure.
constexpr Millis kRetryTime = 20 * kSecond;
constexpr Millis kConnectTime = 5 * kSecond;
/// Without a byte. It is longer than a queue's longest poll.
constexpr Millis kStallTime = 30 * kSecond;
constexpr Millis kTimeToCleanUp = 500;

thread_local steady_clock::time_point attempt_start;

/// The SDK can cancel a request only when bytes arrive, but curl reports progress every second.
class StoppableClient final : public http::CurlHttpClient {
 public:
  using CurlHttpClient::CurlHttpClient;

 protected:
  void OverrideOptionsOnConnectionHandle(CURL* handle) const override {
    attempt_start = steady_clock::now();
    curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, &ShouldAbort);
    // In a key, "/../" is just text.
    curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
  }

 private:
  static int ShouldAbort(void* /*unused*/, curl_off_t /*due*/, curl_off_t /*received*/, curl_off_t /*to_send*/,
                         curl_off_t /*sent*/) {
    const bool slow = steady_clock::now() - attempt_start > milliseconds(kTimeToCleanUp);
    return slow && Cancelled() ? 1 : 0;
  }
};

class StoppableClients final : public http::HttpClientFactory {
 public:
  std::shared_ptr<http::HttpClient> CreateHttpClient(const Aws::Client::ClientConfiguration& config) const override {
    return std::make_shared<StoppableClient>(config);
  }
  std::shared_ptr<http::HttpRequest> CreateHttpRequest(const Aws::String& uri, http::HttpMethod method,
                                                       const Aws::IOStreamFactory& streams) const override {
    return CreateHttpRequest(http::URI(uri), method, streams);
  }
  std::shared_ptr<http::HttpRequest> CreateHttpRequest(const http::URI& uri, http::HttpMethod method,
                                                       const Aws::IOStreamFactory& streams) const override {
    auto request = std::make_shared<http::Standard::StandardHttpRequest>(uri, method);
    request->SetResponseStreamFactory(streams);
    return request;
  }
  void InitStaticState() override { http::CurlHttpClient::InitGlobalState(); }
};

/// Never the path that is built into curl. LocateSystemFiles has given SSL_CERT_FILE its default.
std::string CertificateFile() {
  const std::string own = FromEnvironment("AWS_CA_BUNDLE");
  return own.empty() ? FromEnvironment("SSL_CERT_FILE") : own;
}

bool IsTransient(const SdkError& error) {
  const int status = StatusOf(error);
  if (status == 501) return false;
  const std::string& code = error.GetExceptionName();
  // A conflict with another request, or a body that was damaged on its way.
  constexpr std::array kPassing = {"ConditionalRequestConflict", "OperationAborted", "BadDigest", "IncompleteBody"};
  // The SDK calls some refusals retryable because the clock may be off, and has then made up for that.
  return error.ShouldRetry() || status == 408 || status == 429 || status >= 500 ||
         error.GetErrorType() == Aws::Client::CoreErrors::NETWORK_CONNECTION ||
         code.find("Throttl") != std::string::npos || std::ranges::count(kPassing, code) > 0;
}

void Hide(std::string& text, const std::string& secret) {
  if (secret.empty()) return;
  for (size_t at = 0; (at = text.find(secret, at)) != std::string::npos; at += kHiddenSecret.size()) {
    text.replace(at, secret.size(), kHiddenSecret);
  }
}

}  // namespace

void StartSdk() {
  static std::once_flag once;
  std::call_once(once, [] {
    Aws::SDKOptions options;
    options.httpOptions.httpClientFactory_create_fn = [] { return std::make_shared<StoppableClients>(); };
    options.httpOptions.compliantRfc3986Encoding = true;
    // preservePathSeparators stays off: with it the SDK signs the path "/" as "//", and STS and SQS refuse that.
    Aws::InitAPI(options);
  });
}

void Configure(Aws::Client::ClientConfiguration& config, const std::string& endpoint, const std::string& region) {
  if (!endpoint.empty()) config.endpointOverride = endpoint;
  if (!region.empty()) config.region = region;
  config.maxConnections = 64;
  config.connectTimeoutMs = kConnectTime;
  config.requestTimeoutMs = kStallTime;
  config.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(0);
  config.followRedirects = Aws::Client::FollowRedirectsPolicy::NEVER;
  config.caFile = CertificateFile();
  config.allowSystemProxy = !IsLoopback(endpoint);
  config.disableExpectHeader = true;
  // OSS, COS and older MinIO refuse the trailing checksums that the SDK sends by default.
  config.checksumConfig.requestChecksumCalculation = Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED;
  config.checksumConfig.responseChecksumValidation = Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED;
}

int StatusOf(const SdkError& error) { return std::max(static_cast<int>(error.GetResponseCode()), 0); }

std::string Explain(const SdkError& error, const std::vector<std::string>& secrets) {
  constexpr size_t kMostShown = 400;
  const std::string& code = error.GetExceptionName();
  std::string message = error.GetMessage();
  for (const std::string& secret : secrets) {
    Hide(message, secret);
    Hide(message, Aws::Utils::StringUtils::URLEncode(secret.c_str()));
  }
  // This one may quote all that was signed.
  if (code == "SignatureDoesNotMatch") message = "the secret key is wrong";
  message = OnOneLine(Trim(message).substr(0, kMostShown));
  if (message.ends_with('.')) message.pop_back();
  if (StatusOf(error) == 0) return message;
  return Formatted("{} (HTTP {}{}{})", message, StatusOf(error), code.empty() ? "" : " ", OnOneLine(code));
}

bool Attempts::Again(const SdkError& error) {
  if (!IsTransient(error)) return false;
  // Or a request that stalled, or was long on its way, would never get a second attempt.
  if (made_ == 1) first_failure_ = steady_clock::now();
  const Millis longest = kFirstPause << (made_ - 1);
  const auto until = steady_clock::now() + milliseconds((longest / 2) + (NewRandomId() % (longest / 2)));
  const bool again = ++made_ <= kMostAttempts && until < first_failure_ + milliseconds(kRetryTime);
  CheckCancelled();
  if (again) SleepUntil(until);
  return again;
}

}  // namespace moulin::storage
