#include <aws/sqs/SQSClient.h>
#include <aws/sqs/model/DeleteMessageBatchRequest.h>
#include <aws/sqs/model/GetQueueUrlRequest.h>
#include <aws/sqs/model/ReceiveMessageRequest.h>

#include <algorithm>

#include "common/error.h"
#include "common/threads/parallel.h"
#include "storage/s3/account.h"
#include "storage/url.h"
#include "volume/events/envelopes.h"
#include "volume/events/queue_address.h"

namespace moulin::volume {
namespace {

namespace sqs = Aws::SQS::Model;

// Both are SQS's limits.
constexpr size_t kSqsBatch = 10;
constexpr Millis kSqsLongestPoll = 20 * kSecond;

/// The message then comes again, and changes nothing. The second code is that of a FIFO queue.
bool SaysReceiptExpired(const sqs::BatchResultErrorEntry& entry) {
  return entry.GetCode() == "ReceiptHandleIsInvalid" || entry.GetCode() == "InvalidParameterValue";
}

class SqsQueue final : public EventSource {
 public:
  SqsQueue(const storage::CloudSettings& settings, std::string scheme, const std::string& queue)
      : address_(QueueAddress::From("AWS_SQS_QUEUE", queue, settings)),
        account_(storage::Account::For(settings)),
        scheme_(std::move(scheme)),
        client_(account_->GetCredentials(), nullptr,
                storage::ConfigFor<Aws::SQS::SQSClientConfiguration>(address_.endpoint, address_.region)) {}

  std::vector<Event> Receive(Millis wait) override {
    sqs::ReceiveMessageRequest request;
    request.WithQueueUrl(Url()).WithMaxNumberOfMessages(kSqsBatch);
    request.SetWaitTimeSeconds(
        static_cast<int>((std::clamp<Millis>(wait, 0, kSqsLongestPoll) + kSecond - 1) / kSecond));
    const auto outcome = account_->Call([&] { return client_.ReceiveMessage(request); });
    if (!outcome.IsSuccess()) Fail("receive from", outcome.GetError());
    std::vector<Event> events;
    for (const sqs::Message& message : outcome.GetResult().GetMessages()) {
      events.push_back(ReadEnvelope(message.GetBody(), scheme_));
      events.back().receipt = message.GetReceiptHandle();
    }
    return events;
  }

  void Acknowledge(const std::vector<Event>& events) override {
    constexpr int kBatchesInFlight = 8;
    if (events.empty()) return;
    const std::string& url = Url();
    ParallelFor(kBatchesInFlight, (events.size() + kSqsBatch - 1) / kSqsBatch, [&](size_t batch) {
      sqs::DeleteMessageBatchRequest request;
      request.SetQueueUrl(url);
      for (size_t i = batch * kSqsBatch; i < std::min((batch + 1) * kSqsBatch, events.size()); ++i) {
        request.AddEntries(
            sqs::DeleteMessageBatchRequestEntry().WithId(std::to_string(i)).WithReceiptHandle(events[i].receipt));
      }
      const auto outcome = account_->Call([&] { return Delete(request); });
      if (!outcome.IsSuccess()) Fail("delete messages from", outcome.GetError());
    });
  }

 private:
  /// SQS answers with the status 200 even if entries fail. This makes the first such failure the outcome, and leaves in
  /// the request only the entries that are worth sending again.
  sqs::DeleteMessageBatchOutcome Delete(sqs::DeleteMessageBatchRequest& request) const {
    sqs::DeleteMessageBatchOutcome outcome = client_.DeleteMessageBatch(request);
    if (!outcome.IsSuccess()) return outcome;
    auto failed = outcome.GetResult().GetFailed();
    std::erase_if(failed, SaysReceiptExpired);
    if (failed.empty()) return outcome;
    auto entries = request.GetEntries();
    std::erase_if(entries, [&](const auto& entry) {
      return std::ranges::count(failed, entry.GetId(), &sqs::BatchResultErrorEntry::GetId) == 0;
    });
    request.SetEntries(std::move(entries));
    const sqs::BatchResultErrorEntry& first = failed.front();
    storage::SdkError error(Aws::Client::CoreErrors::UNKNOWN, first.GetCode(), first.GetMessage(),
                            !first.GetSenderFault());
    error.SetResponseCode(Aws::Http::HttpResponseCode::OK);
    return Aws::SQS::SQSError(error);
  }

  const std::string& Url() {
    if (!url_.empty()) return url_;
    if (!address_.account.empty() && !address_.endpoint.empty()) {
      return url_ = Formatted("{}/{}/{}", address_.endpoint, address_.account, address_.name);
    }
    sqs::GetQueueUrlRequest request;
    request.SetQueueName(address_.name);
    if (!address_.account.empty()) request.SetQueueOwnerAWSAccountId(address_.account);
    const auto outcome = account_->Call([&] { return client_.GetQueueUrl(request); });
    if (!outcome.IsSuccess()) Fail("find", outcome.GetError());
    return url_ = outcome.GetResult().GetQueueUrl();
  }

  [[noreturn]] void Fail(std::string_view action, const storage::SdkError& error) const {
    account_->Fail(action, "the SQS queue " + address_.name, error,
                   address_.endpoint.empty() ? "SQS" : address_.endpoint);
  }

  QueueAddress address_;
  std::shared_ptr<storage::Account> account_;
  std::string scheme_;
  Aws::SQS::SQSClient client_;
  std::string url_;
};

}  // namespace

std::unique_ptr<EventSource> OpenSqsQueue(const Volume& volume, const std::string& queue) {
  if (volume.IsLocal()) throw InputError("AWS_SQS_QUEUE is for a volume in a bucket; a local folder needs no queue");
  return std::make_unique<SqsQueue>(storage::CloudSettings::From(volume.access.scheme, volume.access.settings),
                                    storage::BucketLocation::Parse(volume.location).scheme, queue);
}

}  // namespace moulin::volume
