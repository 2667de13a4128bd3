#include "cli/service_client.h"

#include <curl/curl.h>

#include <memory>

#include "common/error.h"
#include "iceberg/json/json_reader.h"

namespace moulin::cli {
namespace {

size_t Append(const char* bytes, size_t size, size_t count, void* body) {
  static_cast<std::string*>(body)->append(bytes, size * count);
  return size * count;
}

std::string MessageIn(const std::string& body) {
  try {
    return iceberg::JsonValue::Parse(body).Get("error").Get("message").String();
  } catch (const CorruptError&) {
    return "it does not answer as moulin serve does";
  }
}

}  // namespace

ServiceClient::ServiceClient(std::string url, std::string token, std::string ca_file)
    : url_(std::move(url)), token_(std::move(token)), ca_file_(std::move(ca_file)) {
  if (url_.find("://") == std::string::npos) url_ = "http://" + url_;
  if (url_.ends_with('/')) url_.pop_back();
  if ((!url_.starts_with("http://") && !url_.starts_with("https://")) || url_.find('@') != std::string::npos) {
    throw InputError("--service is http://HOST:PORT or https://HOST:PORT; a token goes in MOULIN_TOKEN");
  }
  curl_global_init(CURL_GLOBAL_DEFAULT);
}

ServiceClient::Answer ServiceClient::Post(const std::string& route, const optimize::OptimizerMessage& message,
                                          Millis timeout) const {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> call(curl_easy_init(), curl_easy_cleanup);
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(curl_slist_append(nullptr, "Content-Type: application/json"), "Expect:"), curl_slist_free_all);
  if (!token_.empty()) curl_slist_append(headers.get(), ("Authorization: Bearer " + token_).c_str());
  const std::string request = message.Encode();
  Answer answer;
  curl_easy_setopt(call.get(), CURLOPT_URL, Formatted("{}/optimizer/{}", url_, route).c_str());
  curl_easy_setopt(call.get(), CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(call.get(), CURLOPT_POSTFIELDS, request.c_str());
  curl_easy_setopt(call.get(), CURLOPT_WRITEFUNCTION, &Append);
  curl_easy_setopt(call.get(), CURLOPT_WRITEDATA, &answer.body);
  curl_easy_setopt(call.get(), CURLOPT_TIMEOUT_MS, timeout);
  curl_easy_setopt(call.get(), CURLOPT_NOSIGNAL, 1L);
  if (!ca_file_.empty()) curl_easy_setopt(call.get(), CURLOPT_CAINFO, ca_file_.c_str());
  if (const CURLcode code = curl_easy_perform(call.get()); code != CURLE_OK) {
    throw UnavailableError("cannot reach {}: {}", url_, curl_easy_strerror(code));
  }
  int64_t status = 0;
  curl_easy_getinfo(call.get(), CURLINFO_RESPONSE_CODE, &status);
  answer.status = static_cast<int>(status);
  if (status == 200 || status == 204 || status == 410) return answer;
  const std::string refusal = Formatted("{} answers {}: {}", url_, status, MessageIn(answer.body));
  if (status >= 500 || status == 408 || status == 429) throw UnavailableError("{}", refusal);
  throw InputError("{}", refusal);
}

}  // namespace moulin::cli
