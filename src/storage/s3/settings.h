#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/text/properties.h"

namespace moulin::storage {

/// Whose dialect of S3 a service speaks. MinIO and its like speak Amazon's.
enum class Vendor : uint8_t { kAmazon, kAlibaba, kTencent };

struct AccessKeys {
  std::string id;
  std::string secret;
  std::string token;

  auto operator<=>(const AccessKeys&) const = default;
};

/// How to reach an object store and the services around it, with every default filled in. Endpoints have a scheme.
struct CloudSettings {
  Vendor vendor = Vendor::kAmazon;
  /// Both may be empty for Amazon, which leaves them to the SDK.
  std::string endpoint;
  std::string region;
  bool path_style = false;
  /// Empty for the SDK's chain.
  AccessKeys keys;
  std::string role;
  std::string external_id;
  std::string app_id;
  /// Empty for the vendor's own.
  std::string sts_endpoint;
  std::string queue_endpoint;

  /// `scheme` is s3, oss or cos, and `given` are a connection's settings with their secrets. The environment supplies
  /// what they lack. Throws InputError if they cannot work.
  static CloudSettings From(std::string_view scheme, const Properties& given);

  /// Whether the store is the vendor's own, and no other server that speaks its protocol.
  bool AtVendor() const;
  /// The name by which the service knows a bucket. COS's end in the account's APP_ID.
  std::string BucketName(const std::string& bucket) const;

  auto operator<=>(const CloudSettings&) const = default;
};

/// Throws InputError for those of a connection's settings that cannot work in any environment.
void CheckCloudSettings(std::string_view scheme, const Properties& given);

/// The host in a URL, in lower case and without its port.
std::string HostOf(std::string_view url);
bool IsLoopback(std::string_view url);
/// The region that the host of one of the vendors' services names, or "".
std::string RegionInHost(std::string_view url);

}  // namespace moulin::storage
