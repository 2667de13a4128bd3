#include "storage/s3/location.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "common/error.h"
#include "common/text/text.h"
#include "storage/local/local_store.h"

namespace moulin::storage {
namespace {

constexpr std::string_view kAfterScheme = "://";

std::string SchemeOf(std::string_view url) {
  const size_t end = url.find(kAfterScheme);
  const std::string scheme = end == std::string_view::npos ? "" : Lower(url.substr(0, end));
  if (scheme == "s3" || scheme == "s3a" || scheme == "s3n") return "s3";
  if (scheme == "cos" || scheme == "cosn") return "cos";
  return scheme == "oss" ? scheme : "";
}

}  // namespace

bool IsBucketUrl(std::string_view url) { return !SchemeOf(url).empty(); }

BucketLocation BucketLocation::Parse(std::string_view url) {
  BucketLocation location{.scheme = SchemeOf(url)};
  if (location.scheme.empty()) throw InputError("{} is not an s3://, oss:// or cos:// URL", url);
  url.remove_prefix(url.find(kAfterScheme) + kAfterScheme.size());
  location.bucket = url.substr(0, url.find('/'));
  location.key = url.substr(std::min(url.size(), location.bucket.size() + 1));
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_'; };
  if (location.bucket.empty() || !std::ranges::all_of(location.bucket, allowed)) {
    // The URL is not quoted, as some tools put keys in it.
    throw InputError(
        "a location is {}://bucket/folder, with only a bucket's name before the folder; an endpoint and "
        "keys belong in a connection",
        location.scheme);
  }
  return location;
}

std::string FolderUrl(const std::string& given) {
  if (!IsBucketUrl(given)) return LocalUrl(given);
  BucketLocation location = BucketLocation::Parse(given);
  while (location.key.ends_with('/')) location.key.pop_back();
  const std::string path = "/" + location.key + "/";
  if (path.find("/./") != std::string::npos || path.find("/../") != std::string::npos) {
    throw InputError("a bucket has no folders '.' and '..'; spell out {}", given);
  }
  return location.Url();
}

std::string PercentDecoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = 0;
    const bool escape = text[i] == '%' && i + 2 < text.size() &&
                        std::from_chars(&text[i + 1], &text[i + 2] + 1, byte, 16).ptr == &text[i + 2] + 1;
    decoded += escape ? static_cast<char>(byte) : text[i];
    if (escape) i += 2;
  }
  return decoded;
}

std::string FormDecoded(std::string text) {
  std::ranges::replace(text, '+', ' ');
  return PercentDecoded(text);
}

}  // namespace moulin::storage
