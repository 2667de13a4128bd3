#include "volume/events/queue_address.h"

#include <algorithm>
#include <cctype>

#include "common/error.h"
#include "common/text/text.h"

namespace moulin::volume {
namespace {

bool IsPlain(std::string_view text) {
  return std::ranges::all_of(text,
                             [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.'; });
}

}  // namespace

QueueAddress QueueAddress::From(std::string_view option, const std::string& queue,
                                const storage::CloudSettings& settings) {
  const std::string given(Trim(queue));
  QueueAddress address{.name = given};
  std::string origin;
  if (given.starts_with("https://") || given.starts_with("http://")) {
    // https://sqs.REGION.amazonaws.com/ACCOUNT/NAME or https://ACCOUNT.mns.REGION.aliyuncs.com/queues/NAME
    const std::vector<std::string> parts = Split(given, '/');
    const bool whole = parts.size() >= 5 && parts[2].find('@') == std::string::npos;
    address.name = whole ? parts.back() : "";
    if (whole && parts[parts.size() - 2] != "queues") address.account = parts[parts.size() - 2];
    if (whole) origin = parts[0] + "//" + parts[2];
    address.region = storage::RegionInHost(origin);
  } else if (const std::vector<std::string> parts = Split(given, ':'); parts.size() >= 5) {
    // arn:aws:sqs:REGION:ACCOUNT:NAME or acs:mns:REGION:ACCOUNT:/queues/NAME
    address = {.name = parts.back().substr(parts.back().rfind('/') + 1),
               .account = parts[parts.size() - 2],
               .region = parts[parts.size() - 3]};
    if (parts[parts.size() - 4] != "sqs" && parts[parts.size() - 4] != "mns") address.name.clear();
  }
  if (address.name.empty() || !IsPlain(address.name + address.account + address.region)) {
    throw InputError("{} must be a queue's name, URL or ARN", option);
  }

  // A stand-in for the store stands in for its queues too, even if it gives them the vendor's URLs.
  const bool stand_in =
      !settings.AtVendor() &&
      (storage::IsLoopback(settings.endpoint) ? origin.empty() || !address.region.empty() : origin.empty());
  address.endpoint = !settings.queue_endpoint.empty() ? settings.queue_endpoint : stand_in ? settings.endpoint : origin;
  if (address.region.empty()) address.region = storage::RegionInHost(address.endpoint);
  if (address.region.empty()) address.region = settings.region;
  return address;
}

}  // namespace moulin::volume
