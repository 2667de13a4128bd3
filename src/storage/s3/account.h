#pragma once

#include <aws/core/AmazonWebServiceRequest.h>

#include <memory>
#include <string_view>

#include "storage/s3/credentials.h"
#include "storage/s3/outage.h"
#include "storage/s3/sdk.h"

namespace Aws::S3 {  // NOLINT(readability-identifier-naming)
class S3Client;
}

namespace moulin::storage {

/// One identity at one service, with its open connections. Safe on any thread.
class Account {
 public:
  /// The process keeps one for each of the settings that it has seen lately. Nothing is contacted.
  static std::shared_ptr<Account> For(const CloudSettings& settings);

  explicit Account(CloudSettings settings);

  const CloudSettings& Settings() const { return settings_; }
  const std::shared_ptr<Credentials>& GetCredentials() const { return credentials_; }
  const Aws::S3::S3Client& S3() const { return *s3_; }
  Outage& S3Outage() { return outage_; }

  /// The SDK drops the empty names in a key such as "a//b", and so would ask for another object. This puts them back.
  void KeepEmptyNames(Aws::AmazonWebServiceRequest& request, const std::string& key) const;

  /// As Retrying, with fresh keys for each attempt.
  template <typename Send>
  auto Call(const Send& send) const {
    const auto attempt = [&] {
      credentials_->Fresh();
      return send();
    };
    auto outcome = Retrying(attempt);
    if (outcome.IsSuccess() || !SaysExpired(outcome.GetError())) return outcome;
    credentials_->Expire();
    return Retrying(attempt);
  }

  /// Throws an UnavailableError: "cannot <action> <what>: <reason>; <advice>". A refusal is one too, as it ends when a
  /// key or a policy is put right, and no file is to blame. `endpoint` is the store's unless it is given.
  [[noreturn]] void Fail(std::string_view action, std::string_view what, const SdkError& error,
                         std::string_view endpoint = "") const;

 private:
  static bool SaysExpired(const SdkError& error);

  CloudSettings settings_;
  std::shared_ptr<Credentials> credentials_;
  std::shared_ptr<const Aws::S3::S3Client> s3_;
  std::string signing_region_;
  Outage outage_;
};

}  // namespace moulin::storage
