#pragma once

// Alibaba's own protocols, which the AWS SDK does not speak, over its HTTP client.

#include <aws/core/http/HttpClient.h>
#include <aws/core/http/HttpTypes.h>
#include <aws/core/utils/Outcome.h>

#include <memory>
#include <string>

#include "storage/s3/sdk.h"
#include "storage/s3/settings.h"

namespace moulin::storage {

/// One attempt at a request each call. Safe on any thread.
class AlibabaClient {
 public:
  /// The body of the answer, or an error named by the service's code.
  using Outcome = Aws::Utils::Outcome<std::string, SdkError>;

  explicit AlibabaClient(std::string endpoint);

  /// A client of the STS that `settings` name.
  static AlibabaClient ForSts(const CloudSettings& settings);

  const std::string& Endpoint() const { return endpoint_; }

  /// An action of STS. The answer is JSON.
  Outcome CallSts(const AccessKeys& keys, const std::string& action, Properties parameters) const;
  /// A request to MNS, which has no body. `resource` is a path and an encoded query. The answer is XML.
  Outcome CallMns(const AccessKeys& keys, Aws::Http::HttpMethod method, const std::string& resource) const;

 private:
  Outcome Send(Aws::Http::HttpMethod method, const std::string& resource, const Properties& headers) const;

  std::string endpoint_;
  std::shared_ptr<Aws::Http::HttpClient> http_;
};

/// Everything but letters, digits and -_.~ as %XX.
std::string PercentEncoded(const std::string& text);

/// The text at a JSON pointer such as /Credentials/Expiration, or "".
std::string TextInJson(const std::string& json, const std::string& pointer);

}  // namespace moulin::storage
