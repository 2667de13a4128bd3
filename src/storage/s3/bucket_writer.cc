#include <aws/core/utils/HashingUtils.h>
#include <aws/s3/model/AbortMultipartUploadRequest.h>
#include <aws/s3/model/CompleteMultipartUploadRequest.h>
#include <aws/s3/model/CreateMultipartUploadRequest.h>
#include <aws/s3/model/HeadObjectRequest.h>
#include <aws/s3/model/ListPartsRequest.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/s3/model/UploadPartRequest.h>

#include <deque>
#include <future>
#include <sstream>

#include "common/ids.h"
#include "common/text/text.h"
#include "common/threads/cancellation.h"
#include "storage/s3/bucket_store.h"
#include "storage/s3/remote_object.h"

namespace moulin::storage {
namespace {

using Aws::S3::S3Client;
using Aws::Utils::HashingUtils;
using Parts = std::vector<s3::CompletedPart>;

constexpr size_t kFirstPartBytes = 8 << 20;
/// Parts double in size this often, as an object may have only 10,000.
constexpr int kPartsOfOneSize = 1000;
constexpr size_t kPartsInFlight = 3;
constexpr const char* kContentType = "application/octet-stream";
/// Metadata by which a writer whose answer was lost knows its own object.
constexpr const char* kWriterMark = "moulin-writer";

template <typename Request>
void SetBody(Request& request, std::string bytes) {
  request.SetContentMD5(HashingUtils::Base64Encode(HashingUtils::CalculateMD5(bytes)));
  request.SetContentLength(std::ssize(bytes));
  request.SetBody(std::make_shared<std::stringstream>(std::move(bytes)));
}

/// OSS and COS have a header of their own in place of If-None-Match. Returns false for other vendors.
bool ForbidOverwrite(const RemoteObject& object, Aws::AmazonWebServiceRequest& request) {
  const Vendor vendor = object.account->Settings().vendor;
  if (vendor == Vendor::kAmazon) return false;
  request.SetAdditionalCustomHeaderValue(
      vendor == Vendor::kAlibaba ? "x-oss-forbid-overwrite" : "x-cos-forbid-overwrite", "true");
  return true;
}

/// Absent if there is no object.
std::optional<std::string> MarkOn(const RemoteObject& object) {
  const auto outcome = object.Send(&S3Client::HeadObject, object.NewRequest<s3::HeadObjectRequest>());
  if (IsAbsent(outcome)) return std::nullopt;
  Aws::Map<Aws::String, Aws::String> metadata = object.Expect("examine", outcome).GetMetadata();
  return metadata[kWriterMark];
}

/// S3 sends the status 200 before it has completed an upload, so only an entity tag says that an object was made.
template <typename Outcome>
bool MadeObject(const Outcome& outcome) {
  return outcome.IsSuccess() && !outcome.GetResult().GetETag().empty();
}

/// Sends the request that makes the object appear, unless one is there. `mark` is in the new object's metadata.
/// Returns false if the request names an upload that does not exist.
template <typename Request, typename Outcome>
bool SendIfAbsent(const RemoteObject& object, Outcome (S3Client::*operation)(const Request&) const,
                  const Request& request, const std::string& mark) {
  constexpr int kOk = 200;
  constexpr int kConflict = 409;
  const auto is_ours = [&] {
    const auto found = MarkOn(object);
    if (found && found != mark) throw UnavailableError("cannot create {}: it exists already", object.url);
    return found.has_value();
  };
  Request conditional = request;
  if (!ForbidOverwrite(object, conditional)) conditional.SetIfNoneMatch("*");
  Outcome outcome = object.Send(operation, conditional);
  if (FailedWith(outcome, kNotImplemented)) {
    if (is_ours()) return true;
    outcome = object.Send(operation, request);
  }
  if (MadeObject(outcome)) return true;
  const bool may_have_landed = outcome.IsSuccess() || FailedWith(outcome, kOk) || FailedWith(outcome, kConflict) ||
                               FailedWith(outcome, kPreconditionFailed) || IsAbsent(outcome);
  if (may_have_landed && is_ours()) return true;
  if (!outcome.IsSuccess() && outcome.GetError().GetErrorType() == Aws::S3::S3Errors::NO_SUCH_UPLOAD) return false;
  object.Expect("write", outcome);
  throw UnavailableError("cannot write {}: the server's answer ended before it said that the object was made",
                         object.url);
}

/// Returns the new upload's id.
std::string BeginUpload(const RemoteObject& object, const std::string& mark) {
  auto request = object.NewRequest<s3::CreateMultipartUploadRequest>();
  request.AddMetadata(kWriterMark, mark).SetContentType(kContentType);
  ForbidOverwrite(object, request);
  std::string upload = object.Expect("write", object.Send(&S3Client::CreateMultipartUpload, request)).GetUploadId();
  if (upload.empty()) throw UnavailableError("cannot write {}: the server did not start an upload", object.url);
  return upload;
}

/// Absent if there is no such upload.
std::optional<Parts> PartsOf(const RemoteObject& object, const std::string& upload) {
  auto listing = object.NewRequest<s3::ListPartsRequest>();
  listing.SetUploadId(upload);
  Parts parts;
  while (true) {
    const auto outcome = object.Send(&S3Client::ListParts, listing);
    if (IsAbsent(outcome)) return std::nullopt;
    const auto page = object.Expect("publish", outcome);
    for (const s3::Part& part : page.GetParts()) {
      parts.push_back(s3::CompletedPart().WithPartNumber(part.GetPartNumber()).WithETag(part.GetETag()));
    }
    if (!page.GetIsTruncated()) return parts;
    // To complete an upload with only some of its parts would cut the object short.
    if (page.GetNextPartNumberMarker() <= listing.GetPartNumberMarker()) {
      throw UnavailableError("cannot publish {}: the server does not say where the next page starts", object.url);
    }
    listing.SetPartNumberMarker(page.GetNextPartNumberMarker());
  }
}

/// False if there is no such upload, nor an object that it made.
bool Complete(const RemoteObject& object, const std::string& upload, Parts parts, const std::string& mark) {
  auto request = object.NewRequest<s3::CompleteMultipartUploadRequest>();
  request.WithUploadId(upload).SetMultipartUpload(s3::CompletedMultipartUpload().WithParts(std::move(parts)));
  return SendIfAbsent(object, &S3Client::CompleteMultipartUpload, request, mark);
}

void Abort(const RemoteObject& object, const std::string& upload) {
  auto request = object.NewRequest<s3::AbortMultipartUploadRequest>();
  request.SetUploadId(upload);
  const auto outcome = object.Send(&S3Client::AbortMultipartUpload, request);
  if (!IsAbsent(outcome)) object.Expect("abort the upload of", outcome);
}

/// A bucket answers alike for an upload that was completed and for one that was aborted, and the object may have been
/// deleted since. So an empty upload to the same key is begun first, as a witness: whatever aborts uploads by their age
/// or their key takes that one too.
struct Ticket {
  std::string witness;
  std::string upload;
  std::string mark;

  static Ticket From(const std::string& text) {
    const std::vector<std::string> parts = Split(text, '\n');
    if (parts.size() != 3) throw CorruptError("the catalog's record of an unfinished upload cannot be read");
    return {parts[0], parts[1], parts[2]};
  }
  std::string Encoded() const { return Join({witness, upload, mark}, "\n"); }
};

/// One request for an object that fits in a part, and a multipart upload for a larger or a staged one.
class BucketWriter final : public ObjectWriter {
 public:
  explicit BucketWriter(RemoteObject object) : object_(std::move(object)) {}
  /// Only sends the parts of the ticket's upload.
  BucketWriter(RemoteObject object, const Ticket& ticket)
      : object_(std::move(object)), staged_(true), upload_(ticket.upload) {}

  ~BucketWriter() override {
    in_flight_.clear();
    if (finished_ || upload_.empty()) return;
    try {
      // Without retries, as the likely reason to be here is an outage.
      std::stop_source at_once;
      at_once.request_stop();
      const CancelScope scope(at_once.get_token());
      Abort(object_, upload_);
    } catch (const Error&) {
      // The parts stay, unseen, until the bucket's lifecycle rule removes them.
    }
  }

  void Append(std::string_view bytes) override {
    while (!bytes.empty()) {
      if (buffer_.size() == PartBytes()) SendPart();
      const std::string_view taken = bytes.substr(0, PartBytes() - buffer_.size());
      buffer_ += taken;
      bytes.remove_prefix(taken.size());
    }
  }

  void Finish() override {
    if (upload_.empty()) {
      auto request = object_.NewRequest<s3::PutObjectRequest>();
      request.AddMetadata(kWriterMark, mark_).SetContentType(kContentType);
      SetBody(request, std::exchange(buffer_, {}));
      SendIfAbsent(object_, &S3Client::PutObject, request, mark_);
    } else {
      SendPart();
      AwaitParts(0);
      if (!staged_ && !Complete(object_, upload_, parts_, mark_)) {
        throw UnavailableError("cannot write {}: the server gave its upload up; try again", object_.url);
      }
    }
    finished_ = true;
  }

 private:
  size_t PartBytes() const { return kFirstPartBytes << (sent_ / kPartsOfOneSize); }

  void SendPart() {
    CheckCancelled();
    if (upload_.empty()) upload_ = BeginUpload(object_, mark_);
    AwaitParts(kPartsInFlight - 1);
    const auto send = [this](int number, std::string bytes) {
      auto request = object_.NewRequest<s3::UploadPartRequest>();
      request.WithUploadId(upload_).SetPartNumber(number);
      SetBody(request, std::move(bytes));
      const auto result = object_.Expect("write", object_.Send(&S3Client::UploadPart, request));
      return s3::CompletedPart().WithPartNumber(number).WithETag(result.GetETag());
    };
    in_flight_.push_back(
        std::async(std::launch::async, CancelledWithCaller(send), ++sent_, std::exchange(buffer_, {})));
  }

  void AwaitParts(size_t left) {
    for (; in_flight_.size() > left; in_flight_.pop_front()) parts_.push_back(in_flight_.front().get());
  }

  RemoteObject object_;
  bool staged_ = false;
  std::string mark_ = NewUuid();
  std::string buffer_;
  std::string upload_;
  int sent_ = 0;
  Parts parts_;
  /// Shared, so that a part that failed fails every later call too.
  std::deque<std::shared_future<s3::CompletedPart>> in_flight_;
  bool finished_ = false;
};

}  // namespace

std::unique_ptr<ObjectWriter> BucketStore::Create(const std::string& url) {
  return std::make_unique<BucketWriter>(RemoteObject(account_, url));
}

HiddenObject BucketStore::CreateHidden(const std::string& url, const std::string& /*owner*/, Millis /*stale_before*/) {
  const RemoteObject object(account_, url);
  const std::string mark = NewUuid();
  const Ticket ticket{BeginUpload(object, mark), BeginUpload(object, mark), mark};
  return {std::make_unique<BucketWriter>(object, ticket), ticket.Encoded()};
}

Publication BucketStore::Publish(const std::string& url, const std::string& ticket) {
  const RemoteObject object(account_, url);
  const Ticket staged = Ticket::From(ticket);
  std::optional<Parts> parts = PartsOf(object, staged.upload);
  if (parts && Complete(object, staged.upload, std::move(*parts), staged.mark)) return Publication::kDone;
  return MarkOn(object) == staged.mark || PartsOf(object, staged.witness) ? Publication::kDone : Publication::kLost;
}

void BucketStore::Release(const std::string& url, const std::string& ticket) {
  Abort({account_, url}, Ticket::From(ticket).witness);
}

void BucketStore::Discard(const std::string& url, const std::string& ticket) {
  Release(url, ticket);
  Abort({account_, url}, Ticket::From(ticket).upload);
}

}  // namespace moulin::storage
