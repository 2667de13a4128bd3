#include "storage/s3/settings.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "common/error.h"
#include "common/os/installation.h"
#include "common/text/secrets.h"
#include "common/text/text.h"

namespace moulin::storage {
namespace {

std::string FirstOf(std::initializer_list<std::string> values) {
  const auto found = std::ranges::find_if_not(values, &std::string::empty);
  return found == values.end() ? "" : *found;
}

bool IsAddress(const std::string& host) {
  return host.starts_with('[') || (!host.empty() && host.find_first_not_of("0123456789.") == std::string::npos);
}

bool IsAmazons(const std::string& host) {
  return host.ends_with(".amazonaws.com") || host.ends_with(".amazonaws.com.cn");
}
bool IsAlibabas(const std::string& host) { return host.ends_with(".aliyuncs.com"); }
bool IsTencents(const std::string& host) { return host.ends_with(".myqcloud.com") || host.ends_with(".tencentcos.cn"); }

bool HasOnly(std::string_view text, std::string_view punctuation) {
  return std::ranges::all_of(text, [&](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || punctuation.find(c) != std::string_view::npos;
  });
}

std::string EndpointUrl(std::string_view name, std::string_view given) {
  std::string url(Trim(given));
  if (url.empty()) return url;
  if (url.find("://") == std::string::npos) url = "https://" + url;
  while (url.ends_with('/')) url.pop_back();
  if ((!url.starts_with("http://") && !url.starts_with("https://")) || !HasOnly(url, ":/.-_[]") ||
      HostOf(url).empty()) {
    // Not quoted, as it may have a password in it.
    throw InputError("{} must be a host or a URL, such as s3.eu-west-1.amazonaws.com or http://127.0.0.1:9000", name);
  }
  return url;
}

std::string RegionName(std::string_view given) {
  const std::string region(Trim(given));
  if (!HasOnly(region, "-_")) throw InputError("REGION must be a name such as eu-west-1, not '{}'", given);
  return region.starts_with("oss-") || region.starts_with("cos-") ? region.substr(4) : region;
}

void CheckRole(std::string_view scheme, const std::string& role) {
  if (role.empty() || role.starts_with("arn:") || role.starts_with("acs:ram:")) return;
  if (scheme == "cos") throw InputError("Tencent's roles are not supported; give ACCESS_KEY and SECRET_KEY");
  throw InputError("ROLE_ARN must be like arn:aws:iam::ACCOUNT:role/NAME or acs:ram::ACCOUNT:role/NAME, not '{}'",
                   role);
}

/// By the names that the vendor's own tools read. The SDK's chain reads Amazon's.
AccessKeys KeysInEnvironment(Vendor vendor) {
  const auto read = [](const char* id, const char* secret, const char* token) {
    return AccessKeys{FromEnvironment(id), FromEnvironment(secret), FromEnvironment(token)};
  };
  AccessKeys keys;
  if (vendor == Vendor::kTencent) {
    keys = read("TENCENTCLOUD_SECRET_ID", "TENCENTCLOUD_SECRET_KEY", "TENCENTCLOUD_SESSION_TOKEN");
  } else if (vendor == Vendor::kAlibaba) {
    keys = read("OSS_ACCESS_KEY_ID", "OSS_ACCESS_KEY_SECRET", "OSS_SESSION_TOKEN");
    if (keys.id.empty()) {
      keys = read("ALIBABA_CLOUD_ACCESS_KEY_ID", "ALIBABA_CLOUD_ACCESS_KEY_SECRET", "ALIBABA_CLOUD_SECURITY_TOKEN");
    }
  }
  return keys.id.empty() ? AccessKeys() : keys;
}

void FindEndpoint(CloudSettings& settings, std::string_view scheme, const Properties& given) {
  const bool amazon = scheme == "s3";
  settings.endpoint = EndpointUrl("ENDPOINT", PropertyOr(given, "ENDPOINT"));
  settings.region = RegionName(PropertyOr(given, "REGION"));
  if (settings.endpoint.empty() && (amazon || settings.region.empty())) {
    settings.endpoint = EndpointUrl(
        "AWS_ENDPOINT_URL", FirstOf({FromEnvironment("AWS_ENDPOINT_URL_S3"), FromEnvironment("AWS_ENDPOINT_URL")}));
  }
  settings.region = RegionName(FirstOf({settings.region, RegionInHost(settings.endpoint), FromEnvironment("AWS_REGION"),
                                        FromEnvironment("AWS_DEFAULT_REGION")}));
  if (amazon || !settings.endpoint.empty()) return;
  if (settings.region.empty()) {
    throw InputError(
        "{}:// needs a connection with an ENDPOINT or a REGION, or else AWS_ENDPOINT_URL or AWS_REGION "
        "in the environment",
        scheme);
  }
  settings.endpoint = scheme == "oss" ? Formatted("https://oss-{}.aliyuncs.com", settings.region)
                                      : Formatted("https://cos.{}.myqcloud.com", settings.region);
}

}  // namespace

CloudSettings CloudSettings::From(std::string_view scheme, const Properties& given) {
  CloudSettings settings;
  FindEndpoint(settings, scheme, given);
  const std::string host = HostOf(settings.endpoint);
  if (scheme == "oss" || IsAlibabas(host)) settings.vendor = Vendor::kAlibaba;
  if (scheme == "cos" || IsTencents(host)) settings.vendor = Vendor::kTencent;

  // MinIO and its like seldom have a host name for each bucket, while OSS and COS take nothing else.
  const bool amazon = settings.vendor == Vendor::kAmazon;
  settings.path_style = given.contains("PATH_STYLE")
                            ? ParseBool("PATH_STYLE", PropertyOr(given, "PATH_STYLE"))
                            : IsAddress(host) || host == "localhost" || (amazon && !settings.AtVendor());

  // A key that was pasted or read from a file often comes with a line break.
  const auto trimmed = [&](std::string_view name) { return std::string(Trim(PropertyOr(given, name))); };
  settings.keys = {trimmed("ACCESS_KEY_ID"), trimmed("SECRET_ACCESS_KEY"), trimmed("SESSION_TOKEN")};
  if (given.contains("ACCESS_KEY_ID") && (settings.keys.id.empty() || settings.keys.secret.empty())) {
    throw InputError("the connection's key is empty; give both its parts, or neither");
  }
  if (settings.keys.id.empty()) settings.keys = KeysInEnvironment(settings.vendor);
  if (!std::ranges::all_of(settings.keys.id + settings.keys.token, [](unsigned char c) { return c >= ' '; })) {
    throw InputError("the connection's key has a line break or a control character in it");
  }
  settings.role = trimmed("ROLE_ARN");
  CheckRole(scheme, settings.role);
  settings.external_id = trimmed("EXTERNAL_ID");
  settings.app_id = trimmed("APP_ID");

  settings.sts_endpoint = EndpointUrl(
      "STS_ENDPOINT", FirstOf({trimmed("STS_ENDPOINT"), amazon ? FromEnvironment("AWS_ENDPOINT_URL_STS") : "",
                               settings.AtVendor() ? "" : settings.endpoint}));
  settings.queue_endpoint = EndpointUrl(
      "QUEUE_ENDPOINT", FirstOf({trimmed("QUEUE_ENDPOINT"), amazon ? FromEnvironment("AWS_ENDPOINT_URL_SQS") : ""}));
  return settings;
}

bool CloudSettings::AtVendor() const {
  const std::string host = HostOf(endpoint);
  return host.empty() || IsAmazons(host) || IsAlibabas(host) || IsTencents(host);
}

std::string CloudSettings::BucketName(const std::string& bucket) const {
  const bool lacks_it = vendor == Vendor::kTencent && AtVendor() && !app_id.empty() && !bucket.ends_with("-" + app_id);
  return lacks_it ? bucket + "-" + app_id : bucket;
}

void CheckCloudSettings(std::string_view scheme, const Properties& given) {
  for (const auto& [name, value] : given) {
    if (IsReference(value)) continue;
    if (name.ends_with("ENDPOINT")) EndpointUrl(name, value);
    if (name == "REGION") RegionName(value);
    if (name == "PATH_STYLE") ParseBool(name, value);
    if (name == "ROLE_ARN") CheckRole(scheme, std::string(Trim(value)));
  }
  if (scheme != "s3" && !given.contains("ENDPOINT") && !given.contains("REGION")) {
    throw InputError("a connection of TYPE {} needs an ENDPOINT or a REGION", Upper(scheme));
  }
}

std::string HostOf(std::string_view url) {
  if (const size_t scheme = url.find("://"); scheme != std::string_view::npos) url.remove_prefix(scheme + 3);
  return Lower(url.substr(0, url.starts_with('[') ? url.find(']') + 1 : url.find_first_of(":/")));
}

bool IsLoopback(std::string_view url) {
  const std::string host = HostOf(url);
  return host == "localhost" || host.ends_with(".localhost") || host == "[::1]" ||
         (IsAddress(host) && host.starts_with("127."));
}

std::string RegionInHost(std::string_view url) {
  const std::string host = HostOf(url);
  if (!IsAmazons(host) && !IsAlibabas(host) && !IsTencents(host)) return "";
  const std::vector<std::string> labels = Split(host, '.');
  // From the right, as a bucket's or an account's name may come first.
  for (auto label = labels.rbegin(); label != labels.rend(); ++label) {
    std::string_view region = *label;
    for (const std::string_view prefix : {"s3-", "oss-"}) {
      if (region.starts_with(prefix)) region.remove_prefix(prefix.size());
    }
    if (region.ends_with("-internal")) region.remove_suffix(std::string_view("-internal").size());
    if (region.find('-') == 2) return std::string(region);
  }
  return "";
}

}  // namespace moulin::storage
