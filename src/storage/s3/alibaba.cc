#include "storage/s3/alibaba.h"

#include <aws/core/http/HttpClientFactory.h>
#include <aws/core/http/HttpRequest.h>
#include <aws/core/http/HttpResponse.h>
#include <aws/core/utils/DateTime.h>
#include <aws/core/utils/HashingUtils.h>
#include <aws/core/utils/StringUtils.h>
#include <aws/core/utils/xml/XmlSerializer.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "common/format.h"
#include "common/ids.h"
#include "common/text/text.h"

namespace moulin::storage {
namespace {

using Aws::Client::CoreErrors;
using Aws::Http::HttpMethod;
using Aws::Utils::DateFormat;
using Aws::Utils::DateTime;

std::string Signature(const std::string& secret, const std::string& text) {
  Aws::Utils::ByteBuffer digest(SHA_DIGEST_LENGTH);
  HMAC(EVP_sha1(), secret.data(), static_cast<int>(secret.size()), reinterpret_cast<const unsigned char*>(text.data()),
       text.size(), digest.GetUnderlyingData(), nullptr);
  return Aws::Utils::HashingUtils::Base64Encode(digest);
}

std::string FieldOfError(const std::string& body, const char* name) {
  const auto xml = Aws::Utils::Xml::XmlDocument::CreateFromXmlString(body);
  if (!xml.WasParseSuccessful() || xml.GetRootElement().IsNull()) return TextInJson(body, std::string("/") + name);
  auto field = xml.GetRootElement().FirstChild(name);
  return field.IsNull() ? "" : field.GetText();
}

}  // namespace

AlibabaClient::AlibabaClient(std::string endpoint)
    : endpoint_(std::move(endpoint)),
      http_(Aws::Http::CreateHttpClient(ConfigFor<Aws::Client::ClientConfiguration>(endpoint_, ""))) {}

AlibabaClient AlibabaClient::ForSts(const CloudSettings& settings) {
  return AlibabaClient(settings.sts_endpoint.empty() ? "https://sts.aliyuncs.com" : settings.sts_endpoint);
}

AlibabaClient::Outcome AlibabaClient::CallSts(const AccessKeys& keys, const std::string& action,
                                              Properties parameters) const {
  parameters.insert({{"Action", action},
                     {"Version", "2015-04-01"},
                     {"Format", "JSON"},
                     {"AccessKeyId", keys.id},
                     {"SignatureMethod", "HMAC-SHA1"},
                     {"SignatureVersion", "1.0"},
                     {"SignatureNonce", NewUuid()},
                     {"Timestamp", DateTime::Now().ToGmtString(DateFormat::ISO_8601)}});
  if (!keys.token.empty()) parameters["SecurityToken"] = keys.token;
  std::vector<std::string> pairs;
  for (const auto& [name, value] : parameters) pairs.push_back(name + "=" + PercentEncoded(value));
  const std::string query = Join(pairs, "&");
  const std::string signature = Signature(keys.secret + "&", "GET&%2F&" + PercentEncoded(query));
  return Send(HttpMethod::HTTP_GET, "/?" + query + "&Signature=" + PercentEncoded(signature), {});
}

AlibabaClient::Outcome AlibabaClient::CallMns(const AccessKeys& keys, HttpMethod method,
                                              const std::string& resource) const {
  constexpr const char* kType = "text/xml;charset=UTF-8";
  constexpr const char* kVersion = "2015-06-06";
  const std::string date = DateTime::Now().ToGmtString(DateFormat::RFC822);
  const std::string text =
      Formatted("{}\n\n{}\n{}\nx-mns-version:{}\n{}", Aws::Http::HttpMethodMapper::GetNameForHttpMethod(method), kType,
                date, kVersion, resource);
  Properties headers = {{"content-type", kType},
                        {"date", date},
                        {"x-mns-version", kVersion},
                        {"authorization", Formatted("MNS {}:{}", keys.id, Signature(keys.secret, text))}};
  if (!keys.token.empty()) headers["security-token"] = keys.token;
  return Send(method, resource, headers);
}

AlibabaClient::Outcome AlibabaClient::Send(HttpMethod method, const std::string& resource,
                                           const Properties& headers) const {
  const auto request = Aws::Http::CreateHttpRequest(endpoint_ + resource, method,
                                                    Aws::Utils::Stream::DefaultResponseStreamFactoryMethod);
  for (const auto& [name, value] : headers) request->SetHeaderValue(name, value);
  const auto response = http_->MakeRequest(request);
  if (response->HasClientError()) {
    return SdkError(CoreErrors::NETWORK_CONNECTION, "", response->GetClientErrorMessage(), true);
  }
  std::ostringstream read;
  read << response->GetResponseBody().rdbuf();
  std::string body = std::move(read).str();
  if (static_cast<int>(response->GetResponseCode()) / 100 == 2) return body;
  const std::string code = FieldOfError(body, "Code");
  SdkError error(CoreErrors::UNKNOWN, code, FieldOfError(body, "Message"),
                 code.starts_with("Throttling") || code == "QpsLimitExceeded");
  error.SetResponseCode(response->GetResponseCode());
  return error;
}

std::string PercentEncoded(const std::string& text) { return Aws::Utils::StringUtils::URLEncode(text.c_str()); }

std::string TextInJson(const std::string& json, const std::string& pointer) {
  const auto document = nlohmann::json::parse(json, nullptr, false);
  const nlohmann::json::json_pointer path(pointer);
  return document.contains(path) && document.at(path).is_string() ? document.at(path).get<std::string>() : "";
}

}  // namespace moulin::storage
