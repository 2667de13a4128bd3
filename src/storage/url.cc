#include "storage/url.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <filesystem>

#include "common/error.h"
#include "common/text/secrets.h"
#include "common/text/text.h"

namespace moulin::storage {
namespace {

constexpr std::string_view kAfterScheme = "://";

}  // namespace

std::string LocalPath(const std::string& url) {
  // The system would take what comes before it for the whole.
  if (const size_t nul = url.find('\0'); nul != std::string::npos) {
    throw InputError("a path cannot hold a NUL byte, as the one that starts with '{}' does",
                     WithoutLogin(url.substr(0, nul)));
  }
  for (const std::string_view scheme : {"file://", "file:"}) {
    if (url.starts_with(scheme)) return url.substr(scheme.size());
  }
  if (url.find("://") != std::string::npos) {
    throw InputError("cannot reach {}: a volume or a warehouse is a folder, or an s3://, oss:// or cos:// URL",
                     WithoutLogin(url));
  }
  return url;
}

std::string LocalUrl(const std::string& path_or_url) {
  const std::string given = LocalPath(path_or_url);
  if (given.empty()) throw InputError("the location is empty; name a folder");
  std::error_code error;
  std::string path = std::filesystem::absolute(given, error);
  if (!error) path = std::filesystem::weakly_canonical(path, error);
  if (error == std::errc::filename_too_long || error == std::errc::too_many_symbolic_link_levels) {
    throw InputError("cannot use the path {}: {}", given, error.message());
  }
  if (error) throw UnavailableError("cannot examine {}: {}", given, error.message());
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return "file://" + path;
}

std::string BucketSchemeOf(std::string_view url) {
  const size_t end = url.find(kAfterScheme);
  const std::string scheme = end == std::string_view::npos ? "" : Lower(url.substr(0, end));
  if (scheme == "s3" || scheme == "s3a" || scheme == "s3n") return "s3";
  if (scheme == "cos" || scheme == "cosn") return "cos";
  return scheme == "oss" ? scheme : "";
}

bool IsBucketUrl(std::string_view url) { return !BucketSchemeOf(url).empty(); }

BucketLocation BucketLocation::Parse(std::string_view url) {
  BucketLocation location{.scheme = BucketSchemeOf(url)};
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

bool IsInFolder(const std::string& url, const std::string& folder) {
  const auto plain = [](const std::string& text) { return text.starts_with("file:") ? LocalPath(text) : text; };
  const std::string path = plain(url);
  const std::string start = plain(folder);
  return path.starts_with(start) && (path + "/").find("/../", start.size() - 1) == std::string::npos &&
         path.find('\0') == std::string::npos;
}

}  // namespace moulin::storage
