#include "cli/remote.h"

#include <algorithm>
#include <cstdlib>

#include "cli/signals.h"
#include "common/os/module.h"
#include "common/os/text_file.h"
#include "common/text/base64.h"
#include "common/text/text.h"
#include "common/text/utf8.h"
#include "common/threads/cancellation.h"
#include "server/flight/entry.h"

namespace moulin::cli {
namespace {

constexpr std::string_view kWithTls = "grpc+tls://";

std::string Authorization(const RemoteOptions& options) {
  if (options.user.empty()) {
    const std::string token = Token(options);
    return token.empty() ? "" : "Bearer " + token;
  }
  const char* password = std::getenv("MOULIN_PASSWORD");  // NOLINT(concurrency-mt-unsafe): nothing of ours sets one.
  if (password == nullptr) throw InputError("--user takes its password from MOULIN_PASSWORD; set that");
  return "Basic " + ToBase64(options.user + ":" + password);
}

}  // namespace

std::string Token(const RemoteOptions& options) {
  const char* variable = std::getenv("MOULIN_TOKEN");  // NOLINT(concurrency-mt-unsafe): nothing of ours sets one.
  const std::string text = !options.token_file.empty() ? ReadTextFile(options.token_file)
                           : variable != nullptr       ? variable
                                                       : "";
  const std::string_view token = Trim(text);
  if (std::ranges::any_of(token, [](char c) { return c <= ' ' || c > '~'; }))
    throw InputError("the token must be one word of ASCII, with nothing else beside it");
  return std::string(token);
}

std::string ServerUrl(const std::string& text) {
  const size_t separator = text.find("://");
  const size_t start = separator == std::string::npos ? 0 : separator + 3;
  const std::string scheme = start == 0 ? "grpc://" : text.substr(0, start);
  if (scheme != "grpc://" && scheme != "grpc+tcp://" && scheme != kWithTls)
    throw InputError("a server is HOST:PORT, grpc://HOST:PORT or grpc+tls://HOST:PORT, with its Flight SQL port");
  return scheme + server::Address::Parse(text.substr(start)).ToString();
}

Remote::Remote(const RemoteOptions& options, sql::Terminal& output) : output_(output) {
  if (!options.ca_file.empty() && !options.url.starts_with(kWithTls))
    throw InputError("--ca-file is for a server with TLS; write its address as grpc+tls://HOST:PORT");
  const auto link = reinterpret_cast<decltype(&MoulinLinkFlight)>(ModuleSymbol("flight", "MoulinLinkFlight"));
  link_.reset(
      link({options.url, Authorization(options), options.ca_file.empty() ? "" : ReadTextFile(options.ca_file)}));
}

Remote::~Remote() = default;

void Remote::Run(const server::flight::ConsoleRequest& request, const std::string& query) {
  using enum server::flight::ConsoleMessage;
  if (!IsUtf8(query)) throw InputError("the statement is not valid UTF-8; save it as that");
  std::exception_ptr failure;
  bool in_transaction = false;
  link_->Run(query, request.Encode(), CancelToken(), [&](int kind, std::string_view text) {
    switch (static_cast<server::flight::ConsoleMessage>(kind)) {
      case kOutput:
        output_.Write(text);
        return output_.Flush();
      case kNote:
        return output_.Note(text);
      case kError:
        failure = std::make_exception_ptr(Error("{}", text));
        return;
      case kCancelled:
        failure = std::make_exception_ptr(CancelledError("{}", text));
        return;
      case kInTransaction:
        in_transaction = true;
    }
  });
  in_transaction_ = in_transaction;
  if (failure) std::rethrow_exception(failure);
}

}  // namespace moulin::cli
