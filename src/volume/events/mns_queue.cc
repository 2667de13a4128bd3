#include <aws/core/utils/xml/XmlSerializer.h>

#include <algorithm>

#include "common/error.h"
#include "common/text/text.h"
#include "common/threads/parallel.h"
#include "storage/s3/account.h"
#include "storage/s3/alibaba.h"
#include "storage/url.h"
#include "volume/events/envelopes.h"
#include "volume/events/queue_address.h"

namespace moulin::volume {
namespace {

using Aws::Http::HttpMethod;
using Aws::Utils::Xml::XmlNode;
using storage::AlibabaClient;

constexpr int kMnsBatch = 16;
constexpr Millis kMnsLongestPoll = 20 * kSecond;

std::string TextOf(const XmlNode& parent, const char* name) {
  XmlNode child = parent.FirstChild(name);
  return child.IsNull() ? "" : Aws::Utils::Xml::DecodeEscapedXmlText(child.GetText());
}

class MnsQueue final : public EventSource {
 public:
  MnsQueue(const storage::CloudSettings& settings, std::string scheme, const std::string& queue)
      : address_(QueueAddress::From("ALICLOUD_MNS_QUEUE", queue, settings)),
        account_(storage::Account::For(settings)),
        scheme_(std::move(scheme)) {
    if (address_.endpoint.empty() && (settings.vendor != storage::Vendor::kAlibaba || address_.region.empty())) {
      throw InputError("ALICLOUD_MNS_QUEUE needs a volume in OSS, whose connection has a REGION or a QUEUE_ENDPOINT");
    }
  }

  std::vector<Event> Receive(Millis wait) override {
    const Millis seconds = (std::clamp<Millis>(wait, 0, kMnsLongestPoll) + kSecond - 1) / kSecond;
    Connect();
    const auto outcome = Call(HttpMethod::HTTP_GET, Formatted("numOfMessages={}&waitseconds={}", kMnsBatch, seconds));
    if (outcome.IsSuccess()) return EventsIn(outcome.GetResult());
    if (outcome.GetError().GetExceptionName() != "MessageNotExist") Fail("receive from", outcome.GetError());
    return {};
  }

  void Acknowledge(const std::vector<Event>& events) override {
    if (events.empty()) return;
    Connect();
    ParallelFor(kMnsBatch, events.size(), [&](size_t i) {
      const auto outcome = Call(HttpMethod::HTTP_DELETE, "ReceiptHandle=" + storage::PercentEncoded(events[i].receipt));
      if (outcome.IsSuccess()) return;
      const std::string& code = outcome.GetError().GetExceptionName();
      if (code != "MessageNotExist" && code != "ReceiptHandleError") Fail("delete a message from", outcome.GetError());
    });
  }

 private:
  /// The vendor's endpoint has the account's number in it.
  void Connect() {
    if (client_) return;
    std::string endpoint = address_.endpoint;
    if (endpoint.empty()) endpoint = Formatted("https://{}.mns.{}.aliyuncs.com", AccountId(), address_.region);
    client_.emplace(endpoint);
  }

  std::string AccountId() const {
    if (!address_.account.empty()) return address_.account;
    // acs:ram::ACCOUNT:role/NAME
    if (const auto role = Split(account_->Settings().role, ':'); role.size() == 5) return role[3];
    const AlibabaClient sts = AlibabaClient::ForSts(account_->Settings());
    const auto outcome = account_->Call([&] { return sts.CallSts(KeysNow(), "GetCallerIdentity", {}); });
    if (!outcome.IsSuccess()) {
      account_->Fail("find the account of", "the MNS queue " + address_.name, outcome.GetError(), sts.Endpoint());
    }
    return storage::TextInJson(outcome.GetResult(), "/AccountId");
  }

  storage::AccessKeys KeysNow() const { return account_->GetCredentials()->Fresh(); }

  AlibabaClient::Outcome Call(HttpMethod method, const std::string& query) const {
    const std::string resource = Formatted("/queues/{}/messages?{}", address_.name, query);
    return account_->Call([&] { return client_->CallMns(KeysNow(), method, resource); });
  }

  std::vector<Event> EventsIn(const std::string& answer) const {
    const auto xml = Aws::Utils::Xml::XmlDocument::CreateFromXmlString(answer);
    XmlNode root = xml.GetRootElement();
    if (!xml.WasParseSuccessful() || root.IsNull() || root.GetName() != "Messages") {
      throw UnavailableError(
          "cannot receive from the MNS queue {}: {} does not answer as MNS does; check QUEUE_ENDPOINT", address_.name,
          client_->Endpoint());
    }
    std::vector<Event> events;
    for (XmlNode message = root.FirstChild("Message"); !message.IsNull(); message = message.NextNode("Message")) {
      events.push_back(ReadEnvelope(TextOf(message, "MessageBody"), scheme_));
      events.back().receipt = TextOf(message, "ReceiptHandle");
    }
    return events;
  }

  [[noreturn]] void Fail(std::string_view action, const storage::SdkError& error) const {
    account_->Fail(action, "the MNS queue " + address_.name, error, client_->Endpoint());
  }

  QueueAddress address_;
  std::shared_ptr<storage::Account> account_;
  std::string scheme_;
  std::optional<AlibabaClient> client_;
};

}  // namespace

std::unique_ptr<EventSource> OpenMnsQueue(const Volume& volume, const std::string& queue) {
  if (volume.IsLocal()) {
    throw InputError("ALICLOUD_MNS_QUEUE is for a volume in a bucket; a local folder needs no queue");
  }
  return std::make_unique<MnsQueue>(storage::CloudSettings::From(volume.access.scheme, volume.access.settings),
                                    storage::BucketLocation::Parse(volume.location).scheme, queue);
}

}  // namespace moulin::volume
