#include "storage/s3/account.h"

#include <aws/s3/S3Client.h>

#include <map>
#include <ranges>

#include "common/error.h"
#include "common/text/text.h"

namespace moulin::storage {

std::shared_ptr<Account> Account::For(const CloudSettings& settings) {
  constexpr size_t kMostKept = 64;
  static std::mutex mutex;
  // Never destroyed, as the SDK's own statics may be gone by then.
  static auto& accounts = *new std::map<CloudSettings, std::shared_ptr<Account>>();
  const std::scoped_lock lock(mutex);
  if (const auto found = accounts.find(settings); found != accounts.end()) return found->second;
  if (accounts.size() >= kMostKept) accounts.clear();
  return accounts.emplace(settings, std::make_shared<Account>(settings)).first->second;
}

Account::Account(CloudSettings settings)
    : settings_(std::move(settings)), credentials_(std::make_shared<Credentials>(settings_)) {
  auto config = ConfigFor<Aws::S3::S3ClientConfiguration>(settings_.endpoint, settings_.region);
  config.useVirtualAddressing = !settings_.path_style;
  // Uploads carry an MD5, and TLS covers the rest.
  config.payloadSigningPolicy = Aws::Client::AWSAuthV4Signer::PayloadSigningPolicy::Never;
  s3_ = std::make_shared<Aws::S3::S3Client>(credentials_, nullptr, config);
  signing_region_ = config.region;
}

void Account::KeepEmptyNames(Aws::AmazonWebServiceRequest& request, const std::string& key) const {
  if (!key.starts_with('/') && key.find("//") == std::string::npos) return;
  // This is the SDK's only hook between making the URL and sending it, so the request has to be signed again.
  request.SetRequestSignedHandler([this, key](const Aws::Http::HttpRequest& signed_request) {
    auto& http = const_cast<Aws::Http::HttpRequest&>(signed_request);
    Aws::Http::URI& uri = http.GetUri();
    std::vector<std::string> names = Aws::Utils::StringUtils::Split(uri.GetPath(), '/');
    names.resize(names.size() - Aws::Utils::StringUtils::Split(key, '/').size());
    for (const auto name : std::views::split(key, '/')) names.emplace_back(name.begin(), name.end());
    uri.SetPath("");
    for (const std::string& name : names) uri.AddPathSegment(name);
    http.DeleteHeader(Aws::Http::AWS_AUTHORIZATION_HEADER);
    using Signer = Aws::Client::AWSAuthV4Signer;
    Signer(credentials_, "s3", signing_region_, Signer::PayloadSigningPolicy::Never, false).SignRequest(http);
  });
}

bool Account::SaysExpired(const SdkError& error) {
  const std::string& code = error.GetExceptionName();
  return code.starts_with("ExpiredToken") || code == "SecurityTokenExpired" || code == "TokenRefreshRequired";
}

void Account::Fail(std::string_view action, std::string_view what, const SdkError& error,
                   std::string_view endpoint) const {
  if (endpoint.empty()) endpoint = settings_.endpoint;
  const int status = StatusOf(error);
  const std::string region =
      PropertyOr({error.GetResponseHeaders().begin(), error.GetResponseHeaders().end()}, "x-amz-bucket-region");
  const bool refused = status == 401 || status == 403;
  std::string advice;
  if (status == 0) {
    advice = Formatted("; check that {} can be reached", endpoint.empty() ? "AWS" : endpoint);
  } else if (!region.empty() && region != settings_.region && (status == 301 || status == 307 || status == 400)) {
    advice = Formatted("; the bucket is in {}, so give that as REGION, or as AWS_REGION", OnOneLine(region));
  } else if (error.GetExceptionName() == "InvalidObjectState") {
    advice = "; the object is archived, so restore it first";
  } else if (refused && credentials_->Anonymous()) {
    advice = "; no keys were found, so give some in a connection, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
  } else if (refused) {
    advice = "; check the keys and what they are allowed to do";
  }
  throw UnavailableError("cannot {} {}: {}{}", action, what, Explain(error, credentials_->Secrets()), advice);
}

}  // namespace moulin::storage
