#include "storage/s3/credentials.h"

#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/sts/STSClient.h>
#include <aws/sts/model/AssumeRoleRequest.h>

#include "common/error.h"
#include "common/threads/cancellation.h"
#include "storage/s3/alibaba.h"
#include "storage/s3/sdk.h"

namespace moulin::storage {
namespace {

constexpr const char* kSessionName = "moulin";
constexpr int kSessionSeconds = 3600;
constexpr Millis kRenewAhead = 5 * kMinute;
/// The chain keeps its own keys fresh, but when it has none each try may wait for a metadata service.
constexpr Millis kAskChainEvery = 30 * kSecond;
constexpr std::string_view kNoKeys =
    "no keys were found to assume it with; give the connection some, or set them in "
    "the environment";

Aws::Auth::AWSCredentials ForSdk(const AccessKeys& keys) { return {keys.id, keys.secret, keys.token}; }

}  // namespace

Credentials::Credentials(CloudSettings settings) : settings_(std::move(settings)) {}

Credentials::Session Credentials::OwnKeys() {
  if (!settings_.keys.id.empty()) return {settings_.keys};
  if (!chain_) chain_ = std::make_unique<Aws::Auth::DefaultAWSCredentialsProviderChain>();
  const Aws::Auth::AWSCredentials found = chain_->GetAWSCredentials();
  return {{found.GetAWSAccessKeyId(), found.GetAWSSecretKey(), found.GetSessionToken()},
          found.GetExpiration().Millis()};
}

Credentials::Session Credentials::AssumeRole(const AccessKeys& own) const {
  const auto failure = [&](std::string_view reason) {
    return UnavailableError("cannot assume the role {}: {}", settings_.role, reason);
  };
  const auto refusal = [&](const SdkError& error) {
    const std::string reason = Explain(error, {own.id, own.secret, own.token, settings_.external_id});
    return failure(own.id.empty() ? Formatted("{}; {}", reason, kNoKeys) : reason);
  };
  Session session;
  if (settings_.role.starts_with("acs:")) {
    if (own.id.empty()) throw failure(kNoKeys);
    Properties parameters = {{"RoleArn", settings_.role},
                             {"RoleSessionName", kSessionName},
                             {"DurationSeconds", std::to_string(kSessionSeconds)}};
    if (!settings_.external_id.empty()) parameters["ExternalId"] = settings_.external_id;
    const AlibabaClient sts = AlibabaClient::ForSts(settings_);
    const auto outcome = Retrying([&] { return sts.CallSts(own, "AssumeRole", parameters); });
    if (!outcome.IsSuccess()) throw refusal(outcome.GetError());
    const auto field = [&](const std::string& name) { return TextInJson(outcome.GetResult(), "/Credentials/" + name); };
    session = {{field("AccessKeyId"), field("AccessKeySecret"), field("SecurityToken")},
               Aws::Utils::DateTime(field("Expiration"), Aws::Utils::DateFormat::ISO_8601).Millis()};
  } else {
    Aws::STS::Model::AssumeRoleRequest request;
    request.WithRoleArn(settings_.role).WithRoleSessionName(kSessionName).WithDurationSeconds(kSessionSeconds);
    if (!settings_.external_id.empty()) request.SetExternalId(settings_.external_id);
    const Aws::STS::STSClient sts(
        ForSdk(own), nullptr, ConfigFor<Aws::STS::STSClientConfiguration>(settings_.sts_endpoint, settings_.region));
    const auto outcome = Retrying([&] { return sts.AssumeRole(request); });
    if (!outcome.IsSuccess()) throw refusal(outcome.GetError());
    const auto& given = outcome.GetResult().GetCredentials();
    session = {{given.GetAccessKeyId(), given.GetSecretAccessKey(), given.GetSessionToken()},
               given.GetExpiration().Millis()};
  }
  if (session.keys.id.empty()) throw failure("the answer has no keys in it; check STS_ENDPOINT");
  return session;
}

AccessKeys Credentials::Fresh() {
  const auto renewing = Locked(renewing_);
  if (SystemClock().Now() >= renew_at_) {
    try {
      Session session = OwnKeys();
      if (!settings_.role.empty()) session = AssumeRole(session.keys);
      const Millis now = SystemClock().Now();
      const Millis life = session.expiry - now;
      const Millis good_for = std::max(life - std::min(kRenewAhead, life / 2), kSecond);
      renew_at_ = now + (settings_.role.empty() ? std::min(good_for, kAskChainEvery) : good_for);
      failure_.clear();
      const std::scoped_lock reading(reading_);
      session_ = std::move(session);
    } catch (const UnavailableError& error) {
      // The threads that were waiting share this answer, and the old keys serve for as long as they last.
      failure_ = error.what();
      const Millis now = SystemClock().Now();
      renew_at_ = now + std::max((session_.expiry - now) / 10, kSecond);
    }
  }
  if (!failure_.empty() && SystemClock().Now() >= session_.expiry) throw UnavailableError("{}", failure_);
  return session_.keys;
}

void Credentials::Expire() {
  const auto renewing = Locked(renewing_);
  renew_at_ = 0;
}

bool Credentials::Anonymous() {
  const std::scoped_lock reading(reading_);
  return session_.keys.id.empty();
}

std::vector<std::string> Credentials::Secrets() {
  const std::scoped_lock reading(reading_);
  return {session_.keys.token,   session_.keys.secret, session_.keys.id,     settings_.keys.token,
          settings_.keys.secret, settings_.keys.id,    settings_.external_id};
}

Aws::Auth::AWSCredentials Credentials::GetAWSCredentials() {
  const std::scoped_lock reading(reading_);
  return ForSdk(session_.keys);
}

}  // namespace moulin::storage
