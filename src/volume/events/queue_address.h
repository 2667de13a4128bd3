#pragma once

#include <string>

#include "storage/s3/settings.h"

namespace moulin::volume {

/// Where a queue of SQS or MNS is.
struct QueueAddress {
  std::string name;
  /// Empty unless the queue was given with it.
  std::string account;
  std::string region;
  /// Empty for the vendor's own in that region.
  std::string endpoint;

  /// `queue` is a name, a URL or an ARN. Throws InputError, which names the `option`, for anything else.
  static QueueAddress From(std::string_view option, const std::string& queue, const storage::CloudSettings& settings);
};

}  // namespace moulin::volume
