#pragma once

// What the files that make up BucketStore share.

#include <aws/s3/S3Client.h>

#include <memory>
#include <optional>
#include <string>

#include "common/error.h"
#include "storage/s3/account.h"
#include "storage/url.h"

namespace moulin::storage {

namespace s3 = Aws::S3::Model;

inline constexpr int kNotFound = 404;
inline constexpr int kPreconditionFailed = 412;
inline constexpr int kNotImplemented = 501;

/// A key in a bucket, and the means to send requests about it.
struct RemoteObject {
  RemoteObject(std::shared_ptr<Account> owner, std::string named)
      : account(std::move(owner)),
        url(std::move(named)),
        location(BucketLocation::Parse(url)),
        bucket(account->Settings().BucketName(location.bucket)) {}

  template <typename Request>
  Request NewRequest() const {
    Request request;
    request.WithBucket(bucket).SetKey(location.key);
    account->KeepEmptyNames(request, location.key);
    return request;
  }

  /// Returns the outcome of one of the client's operations, after any retries.
  template <typename Request, typename Outcome>
  Outcome Send(Outcome (Aws::S3::S3Client::*operation)(const Request&) const, const Request& request) const {
    if (const auto error = account->S3Outage().Current()) return Outcome(Aws::S3::S3Error(*error));
    const auto started = std::chrono::steady_clock::now();
    Outcome outcome = account->Call([&] {
      if (const auto body = request.IsStreaming() ? request.GetBody() : nullptr) {
        body->clear();
        body->seekg(0);
      }
      return (account->S3().*operation)(request);
    });
    account->S3Outage().Note(started, outcome);
    return outcome;
  }

  /// The outcome's result, if it has one.
  template <typename Outcome>
  auto Expect(std::string_view action, Outcome outcome) const {
    if (!outcome.IsSuccess()) account->Fail(action, url, outcome.GetError());
    return outcome.GetResultWithOwnership();
  }

  std::shared_ptr<Account> account;
  std::string url;
  BucketLocation location;
  std::string bucket;
};

template <typename Outcome>
bool FailedWith(const Outcome& outcome, int status) {
  return !outcome.IsSuccess() && StatusOf(outcome.GetError()) == status;
}

/// Whether the outcome says that there is no such key. A missing bucket is a failure, where the answer tells.
template <typename Outcome>
bool IsAbsent(const Outcome& outcome) {
  return FailedWith(outcome, kNotFound) && outcome.GetError().GetErrorType() != Aws::S3::S3Errors::NO_SUCH_BUCKET;
}

/// Without its quotes, which some servers leave out of listings.
inline std::string VersionOf(std::string tag) {
  std::erase(tag, '"');
  return tag;
}

/// In whole seconds, as only listings have more.
inline Millis TimeOf(const Aws::Utils::DateTime& time) { return time.Millis() / kSecond * kSecond; }

}  // namespace moulin::storage
