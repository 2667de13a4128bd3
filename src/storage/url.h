#pragma once

#include <string>
#include <string_view>

namespace moulin::storage {

/// The path in a "file:" URL, or the path given. Throws InputError for other schemes, and for a NUL byte.
std::string LocalPath(const std::string& url);

/// The one spelling of a local folder or file: "file://" and its absolute path, with links resolved and no final
/// slash. As in Iceberg's metadata, nothing in it is percent-encoded. Throws InputError for other schemes.
std::string LocalUrl(const std::string& path_or_url);

/// s3, oss or cos, also for Hadoop's names of them. Empty for any other.
std::string BucketSchemeOf(std::string_view url);

/// Whether the scheme is s3, oss or cos, or Hadoop's name for one of them, in any case.
bool IsBucketUrl(std::string_view url);

/// An object or a folder in a bucket. As in Iceberg's metadata, nothing in its URL is percent-encoded.
struct BucketLocation {
  std::string scheme;  ///< s3, oss or cos.
  std::string bucket;
  std::string key;

  /// Throws InputError unless `url` names a bucket.
  static BucketLocation Parse(std::string_view url);
  std::string Url() const { return scheme + "://" + bucket + (key.empty() ? "" : "/") + key; }
};

/// The one spelling of a folder, in a bucket or on this machine. It has no final slash.
std::string FolderUrl(const std::string& given);

std::string PercentDecoded(std::string_view text);
/// As PercentDecoded, but a plus sign is a space.
std::string FormDecoded(std::string text);

/// Whether `url` is in `folder`, which ends in a slash, by its spelling alone. Java writes `file:/a` for `file:///a`.
bool IsInFolder(const std::string& url, const std::string& folder);

}  // namespace moulin::storage
