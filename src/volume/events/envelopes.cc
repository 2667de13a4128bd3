#include "volume/events/envelopes.h"

#include <aws/core/utils/xml/XmlSerializer.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "common/text/base64.h"
#include "common/text/text.h"
#include "storage/url.h"

namespace moulin::volume {
namespace {

using nlohmann::json;

/// The value at a path of keys, or null.
const json& At(const json& value, std::initializer_list<const char*> path) {
  static const json kNull;
  const json* at = &value;
  for (const char* key : path) {
    const auto found = at->find(key);
    if (found == at->end()) return kNull;
    at = &*found;
  }
  return *at;
}

std::string TextAt(const json& value, std::initializer_list<const char*> path) {
  const json& found = At(value, path);
  return found.is_string() ? found.get<std::string>() : "";
}

/// Whether an event of this name is known to leave no new object to read. Services add kinds of events as they please.
bool BringsNothing(std::string name) {
  std::erase(name, ' ');
  constexpr std::array kParts = {"InitiateMultipartUpload", "UploadPart",       "ObjectRemoved", "ObjectDeleted",
                                 "LifecycleExpiration",     "ObjectDownloaded", "ObjectAccessed"};
  return std::ranges::any_of(kParts, [&](const char* part) { return name.find(part) != std::string::npos; });
}

/// A later minor version only adds fields. `version` is empty if the event gives none.
bool IsOfMajor(std::string_view version, std::string_view major) {
  return version.empty() || version.substr(0, version.find('.')) == major;
}

class EnvelopeReader {
 public:
  explicit EnvelopeReader(const std::string& scheme) : scheme_(scheme) {}

  Event Read(const std::string& message) {
    Unwrap(message);
    return std::move(event_);
  }

 private:
  enum class KeyForm : uint8_t { kPlain, kEncoded, kEither };

  void Unwrap(std::string_view message) {
    constexpr int kMostLayers = 6;
    const std::string text(Trim(message));
    if (++layers_ > kMostLayers) {
      event_.incomplete = true;
    } else if (text.starts_with('<')) {
      const auto xml = Aws::Utils::Xml::XmlDocument::CreateFromXmlString(text);
      const bool wraps = xml.WasParseSuccessful() && !xml.GetRootElement().IsNull() &&
                         !xml.GetRootElement().FirstChild("Message").IsNull();
      Unwrap(wraps ? Aws::Utils::Xml::DecodeEscapedXmlText(xml.GetRootElement().FirstChild("Message").GetText()) : "");
    } else if (const auto bytes = FromBase64(text); bytes && !bytes->empty()) {
      Unwrap(*bytes);
    } else {
      ReadJson(json::parse(text, nullptr, false));
    }
  }

  void ReadJson(const json& message) {
    if (const json& records = At(message, {"Records"}); records.is_array()) {
      for (const json& record : records) {
        if (!IsOfMajor(TextAt(record, {"eventVersion"}), "2")) event_.incomplete = true;
        Add(TextAt(record, {"eventName"}), At(record, {"s3"}), KeyForm::kEncoded);
      }
    } else if (const json& events = At(message, {"events"}); events.is_array()) {
      for (const json& event : events) Add(TextAt(event, {"eventName"}), At(event, {"oss"}), KeyForm::kPlain);
    } else if (At(message, {"detail"}).is_object()) {
      if (!IsOfMajor(TextAt(message, {"detail", "event-version"}), "1")) event_.incomplete = true;
      Add(TextAt(message, {"detail-type"}), At(message, {"detail"}), KeyForm::kEither);
    } else if (At(message, {"data", "oss"}).is_object()) {
      Add(TextAt(message, {"data", "eventName"}), At(message, {"data", "oss"}), KeyForm::kPlain);
    } else if (At(message, {"Message"}).is_string()) {
      Unwrap(TextAt(message, {"Message"}));
    } else if (TextAt(message, {"Event"}) != "s3:TestEvent") {
      event_.incomplete = true;
    }
  }

  void Add(const std::string& name, const json& subject, KeyForm form) {
    if (BringsNothing(name)) return;
    const std::string bucket = TextAt(subject, {"bucket", "name"});
    const std::string key = TextAt(subject, {"object", "key"});
    if (bucket.empty() || key.empty()) {
      event_.incomplete = true;
      return;
    }
    const std::string root = scheme_ + "://" + bucket + "/";
    const std::string decoded = form == KeyForm::kPlain ? key : storage::FormDecoded(key);
    event_.urls.push_back(root + decoded);
    // EventBridge does not document which it sends. A URL with no object costs one look.
    if (form == KeyForm::kEither && decoded != key) event_.urls.push_back(root + key);
  }

  const std::string& scheme_;
  Event event_;
  int layers_ = 0;
};

}  // namespace

Event ReadEnvelope(const std::string& message, const std::string& scheme) {
  return EnvelopeReader(scheme).Read(message);
}

}  // namespace moulin::volume
