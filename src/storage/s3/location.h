#pragma once

#include <string>
#include <string_view>

namespace moulin::storage {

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

}  // namespace moulin::storage
