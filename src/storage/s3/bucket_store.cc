#include "storage/s3/bucket_store.h"

#include <aws/s3/model/DeleteObjectRequest.h>
#include <aws/s3/model/HeadObjectRequest.h>
#include <aws/s3/model/ListObjectVersionsRequest.h>
#include <aws/s3/model/ListObjectsV2Request.h>

#include <algorithm>

#include "common/threads/cancellation.h"
#include "common/threads/parallel.h"
#include "storage/s3/remote_object.h"

namespace moulin::storage {
namespace {

using Aws::S3::S3Client;

bool IsFolderMarker(const std::string& url) { return url.ends_with('/') || url.ends_with("_$folder$"); }

/// Every object under a folder, markers too, in the server's order.
std::vector<ObjectInfo> ListKeys(const RemoteObject& folder, bool recursive) {
  s3::ListObjectsV2Request request;
  // XML cannot hold every key as it is.
  request.WithBucket(folder.bucket).SetEncodingType(s3::EncodingType::url);
  const std::string& key = folder.location.key;
  if (!key.empty()) request.SetPrefix(key.ends_with('/') ? key : key + "/");
  if (!recursive) request.SetDelimiter("/");
  const std::string root = folder.location.scheme + "://" + folder.location.bucket + "/";
  std::vector<ObjectInfo> found;
  while (true) {
    const auto page = folder.Expect("list", folder.Send(&S3Client::ListObjectsV2, request));
    // A web server or a console that was named by mistake must not pass for an empty bucket.
    if (page.GetName().empty()) {
      throw UnavailableError("cannot list {}: the answer is not a bucket's listing; check ENDPOINT", folder.url);
    }
    const bool encoded = page.GetEncodingType() == s3::EncodingType::url;
    for (const s3::Object& object : page.GetContents()) {
      found.push_back({.url = root + (encoded ? FormDecoded(object.GetKey()) : object.GetKey()),
                       .size = object.GetSize(),
                       .modified = TimeOf(object.GetLastModified()),
                       .version = VersionOf(object.GetETag())});
    }
    if (!page.GetIsTruncated()) return found;
    std::string token = page.GetNextContinuationToken();
    // OSS encodes this as it does keys.
    if (encoded && folder.account->Settings().vendor == Vendor::kAlibaba) token = PercentDecoded(token);
    if (token.empty() || token == request.GetContinuationToken()) {
      throw UnavailableError("cannot list {}: the server does not say where the next page starts", folder.url);
    }
    request.SetContinuationToken(token);
    CheckCancelled();
  }
}

/// After a delete that the server may have made whatever its condition, in a bucket with versions: if what it hid is
/// not the version `meant`, takes the delete back and returns true.
bool UndoIfReplaced(const RemoteObject& object, const std::string& meant, const std::string& marker) {
  s3::ListObjectVersionsRequest listing;
  listing.WithBucket(object.bucket).WithPrefix(object.location.key).WithEncodingType(s3::EncodingType::url);
  listing.SetMaxKeys(20);
  const auto versions = object.Send(&S3Client::ListObjectVersions, listing);
  // Keys that may not list versions leave a hidden object for its owner to restore.
  if (FailedWith(versions, 403) || FailedWith(versions, kNotImplemented)) return false;
  const auto page = object.Expect("list the versions of", versions);
  if (page.GetVersions().empty()) return false;
  // The key sorts before all others that start with it, and its newest version comes first.
  const s3::ObjectVersion& newest = page.GetVersions().front();
  const bool encoded = page.GetEncodingType() == s3::EncodingType::url;
  if ((encoded ? FormDecoded(newest.GetKey()) : newest.GetKey()) != object.location.key) return false;
  if (VersionOf(newest.GetETag()) == meant) return false;
  auto undo = object.NewRequest<s3::DeleteObjectRequest>();
  undo.SetVersionId(marker);
  object.Expect("restore the newer version of", object.Send(&S3Client::DeleteObject, undo));
  return true;
}

}  // namespace

BucketStore::BucketStore(const CloudSettings& settings) : account_(Account::For(settings)) {}

std::optional<ObjectInfo> BucketStore::Stat(const std::string& url) {
  const RemoteObject object(account_, url);
  if (object.location.key.empty() || IsFolderMarker(url)) return std::nullopt;
  const auto outcome = object.Send(&S3Client::HeadObject, object.NewRequest<s3::HeadObjectRequest>());
  if (IsAbsent(outcome)) return std::nullopt;
  const auto head = object.Expect("examine", outcome);
  return ObjectInfo{url, head.GetContentLength(), TimeOf(head.GetLastModified()), VersionOf(head.GetETag())};
}

std::vector<ObjectInfo> BucketStore::List(const std::string& folder, bool recursive) {
  std::vector<ObjectInfo> found = ListKeys({account_, folder}, recursive);
  std::erase_if(found, [](const ObjectInfo& object) { return IsFolderMarker(object.url); });
  if (!std::ranges::is_sorted(found, {}, &ObjectInfo::url)) std::ranges::sort(found, {}, &ObjectInfo::url);
  return found;
}

void BucketStore::Move(const std::string& from, const std::string& to) {
  throw BugError("{} cannot be renamed to {}, as it is in a bucket", from, to);
}

void BucketStore::Delete(const std::string& url) {
  const RemoteObject object(account_, url);
  const auto outcome = object.Send(&S3Client::DeleteObject, object.NewRequest<s3::DeleteObjectRequest>());
  if (!IsAbsent(outcome)) object.Expect("delete", outcome);
}

bool BucketStore::DeleteVersion(const ObjectInfo& meant) {
  const RemoteObject object(account_, meant.url);
  const CloudSettings& settings = account_->Settings();
  const auto plain = object.NewRequest<s3::DeleteObjectRequest>();
  auto conditional = plain;
  if (settings.vendor == Vendor::kAmazon) conditional.SetIfMatch('"' + meant.version + '"');

  // Servers ignore a condition that they do not know. So every attempt looks first: after a pause, the look that came
  // before the last one says nothing.
  Attempts attempts;
  for (const s3::DeleteObjectRequest* request = &conditional;;) {
    const auto current = Stat(meant.url);
    if (!current || current->version != meant.version) return !current;
    const auto outcome = account_->S3().DeleteObject(*request);
    if (IsAbsent(outcome)) return true;
    if (FailedWith(outcome, kPreconditionFailed)) return false;
    if (FailedWith(outcome, kNotImplemented) && std::exchange(request, &plain) != &plain) continue;
    if (!outcome.IsSuccess() && attempts.Again(outcome.GetError())) continue;
    const auto deleted = object.Expect("delete", outcome);
    const bool enforced = settings.vendor == Vendor::kAmazon && settings.AtVendor();
    return enforced || !deleted.GetDeleteMarker() || !UndoIfReplaced(object, meant.version, deleted.GetVersionId());
  }
}

void BucketStore::DeleteFolder(const std::string& folder) {
  // The request that deletes many at once needs a checksum, and servers differ on which.
  constexpr int kDeletesInFlight = 16;
  const RemoteObject prefix(account_, folder);
  const std::vector<ObjectInfo> objects = ListKeys(prefix, true);
  ParallelFor(kDeletesInFlight, objects.size(), [&](size_t i) {
    CheckCancelled();
    Delete(objects[i].url);
  });
}

}  // namespace moulin::storage
