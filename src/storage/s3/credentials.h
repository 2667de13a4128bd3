#pragma once

#include <aws/core/auth/AWSCredentialsProvider.h>

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "common/clock.h"
#include "storage/s3/settings.h"

namespace moulin::storage {

/// The keys that requests are signed with: those given or those of the SDK's chain, or a role's, which is assumed with
/// them and again before it expires. Safe on any thread.
class Credentials final : public Aws::Auth::AWSCredentialsProvider {
 public:
  explicit Credentials(CloudSettings settings);

  /// Keys that are good now, or empty ones if none are to be found. Throws UnavailableError if the role cannot be
  /// assumed. The SDK's clients sign with those that this last returned.
  AccessKeys Fresh();
  /// Has Fresh get new keys, as the service says that these have expired.
  void Expire();

  bool Anonymous();
  /// All that an error must not show.
  std::vector<std::string> Secrets();

  Aws::Auth::AWSCredentials GetAWSCredentials() override;

 private:
  struct Session {
    AccessKeys keys;
    Millis expiry = INT64_MAX;
  };

  Session OwnKeys();
  Session AssumeRole(const AccessKeys& own) const;

  const CloudSettings settings_;

  std::timed_mutex renewing_;
  std::unique_ptr<Aws::Auth::AWSCredentialsProvider> chain_;
  Millis renew_at_ = 0;
  std::string failure_;

  /// Written with both locks held.
  std::mutex reading_;
  Session session_{.expiry = 0};
};

}  // namespace moulin::storage
