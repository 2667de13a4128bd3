#include "kafka/client.h"

#include <algorithm>
#include <array>

#include "common/format.h"
#include "common/text/secrets.h"
#include "common/text/text.h"
#include "common/threads/cancellation.h"
#include "kafka/settings.h"

namespace moulin::kafka {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

/// A user's own settings take the place of these.
Properties DefaultsOf(ClientRole role) {
  Properties defaults = {{"client.id", "moulin"}, {"enable.metrics.push", "false"}};
  if (role == ClientRole::kProducer) {
    defaults.insert({{"enable.idempotence", "true"},
                     {"acks", "all"},
                     // Keeps the order on servers for which idempotence has to be turned off.
                     {"max.in.flight", "1"},
                     {"compression.type", "lz4"},
                     {"queue.buffering.max.kbytes", "65536"},
                     {"transaction.timeout.ms", "60000"}});
    return defaults;
  }
  defaults.insert({{"isolation.level", "read_committed"},
                   {"enable.auto.commit", "false"},
                   {"enable.auto.offset.store", "false"},
                   {"auto.commit.enable", "false"},
                   {"auto.offset.reset", "error"},
                   {"enable.partition.eof", "true"},
                   {"check.crcs", "true"},
                   // We fetch only what is known to be there, and a fetch that waits for more holds up the next.
                   {"fetch.wait.max.ms", "10"},
                   {"fetch.queue.backoff.ms", "5"},
                   {"queued.max.messages.kbytes", "16384"}});
  return defaults;
}

bool IsRefusal(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR__AUTHENTICATION || code == RD_KAFKA_RESP_ERR__SSL ||
         code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED || code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
         code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED ||
         code == RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED || code == RD_KAFKA_RESP_ERR__INVALID_ARG;
}

std::string SettingIn(const rd_kafka_conf_t* config, const char* name) {
  std::array<char, 512> value{};
  size_t size = value.size();
  return rd_kafka_conf_get(config, name, value.data(), &size) == RD_KAFKA_CONF_OK ? value.data() : "";
}

}  // namespace

Client::Client(const Properties& settings, ClientRole role, Millis patience, const std::string& transactional_id)
    : patience_(patience), brokers_(PropertyOr(settings, kBrokers)) {
  Owned<rd_kafka_conf_t, rd_kafka_conf_destroy> config(rd_kafka_conf_new());
  Properties resolved = ClientSettings(settings);
  if (role == ClientRole::kProducer) {
    // If one message timed out, later ones could still arrive, and leave a gap. So only our wait for them all ends.
    std::string& timeout = resolved["delivery.timeout.ms"];
    patience_ = std::max(patience_, ParseInteger(std::exchange(timeout, "0")).value_or(0));
  }
  Configure(config.get(), resolved, role);
  if (!transactional_id.empty() && SettingIn(config.get(), "enable.idempotence") == "true") {
    rd_kafka_conf_set(config.get(), "transactional.id", transactional_id.c_str(), nullptr, 0);
  }
  std::array<char, 512> problem{};
  handle_ = rd_kafka_new(role == ClientRole::kProducer ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, config.get(),
                         problem.data(), problem.size());
  if (handle_ == nullptr) Fail("connect", RD_KAFKA_RESP_ERR__INVALID_ARG, problem.data());
  std::ignore = config.release();
}

Client::~Client() {
  if (rd_kafka_type(handle_) == RD_KAFKA_PRODUCER) {
    // What is still queued must not arrive after a later pass has sent newer changes.
    rd_kafka_purge(handle_, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    rd_kafka_poll(handle_, 0);
  }
  for (const auto& [name, topic] : topics_) rd_kafka_topic_destroy(topic);
  rd_kafka_destroy(handle_);
}

void Client::Configure(rd_kafka_conf_t* config, const Properties& settings, ClientRole role) {
  Properties all = settings;
  all.merge(DefaultsOf(role));
  for (const auto& [name, value] : all) {
    if (IsSecretName(name) && !value.empty()) secrets_.push_back(value);
    std::array<char, 512> problem{};
    if (rd_kafka_conf_set(config, name.c_str(), value.c_str(), problem.data(), problem.size()) != RD_KAFKA_CONF_OK) {
      Fail("connect", RD_KAFKA_RESP_ERR__INVALID_ARG, problem.data());
    }
  }
  rd_kafka_conf_set_opaque(config, this);
  rd_kafka_conf_set_log_cb(config, nullptr);
  rd_kafka_conf_set_error_cb(config, [](rd_kafka_t* /*handle*/, int code, const char* reason, void* client) {
    static_cast<Client*>(client)->NoteError(static_cast<rd_kafka_resp_err_t>(code), reason);
  });
  if (role != ClientRole::kProducer) return;
  rd_kafka_conf_set_dr_msg_cb(config, [](rd_kafka_t* /*handle*/, const rd_kafka_message_t* message, void* client) {
    rd_kafka_resp_err_t& first = static_cast<Client*>(client)->undelivered_;
    // Once one message of a transaction has failed, the others are purged, and may be reported before it.
    const bool unexplained = first == RD_KAFKA_RESP_ERR_NO_ERROR || first == RD_KAFKA_RESP_ERR__PURGE_QUEUE ||
                             first == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT;
    if (unexplained && message->err != RD_KAFKA_RESP_ERR_NO_ERROR) first = message->err;
  });
}

std::string Client::Setting(const char* name) const { return SettingIn(rd_kafka_conf(handle_), name); }

rd_kafka_topic_t* Client::Topic(const std::string& name) {
  if (const auto known = topics_.find(name); known != topics_.end()) return known->second;
  rd_kafka_topic_t* topic = rd_kafka_topic_new(handle_, name.c_str(), nullptr);
  if (topic == nullptr) Fail("open topic " + name, rd_kafka_last_error());
  return topics_[name] = topic;
}

void Client::NoteError(rd_kafka_resp_err_t code, const char* reason) {
  if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
    // Long enough to try a name's other addresses, or to connect again after an idle connection was closed.
    constexpr milliseconds kLastChance(2000);
    deadline_ = std::min(deadline_, steady_clock::now() + kLastChance);
  } else if (!IsRefusal(last_error_)) {
    last_error_ = code;
    last_reason_ = reason;
  }
}

void Client::BeginWait() {
  rd_kafka_poll(handle_, 0);
  deadline_ = steady_clock::now() + milliseconds(patience_);
  last_error_ = RD_KAFKA_RESP_ERR_NO_ERROR;
}

void Client::KeepWaiting(std::string_view purpose) {
  CheckCancelled();
  rd_kafka_poll(handle_, 0);
  if (!IsRefusal(last_error_) && steady_clock::now() < deadline_) return;
  if (last_error_ != RD_KAFKA_RESP_ERR_NO_ERROR) Fail(purpose, last_error_, last_reason_);
  Fail(purpose, RD_KAFKA_RESP_ERR__TIMED_OUT, "no broker answered; check the addresses and security.protocol");
}

void Client::Fail(std::string_view purpose, rd_kafka_resp_err_t code, std::string_view reason) const {
  std::string cause = OnOneLine(reason.empty() ? rd_kafka_err2str(code) : reason);
  for (const std::string& secret : secrets_) {
    for (size_t at = 0; (at = cause.find(secret, at)) != std::string::npos; at += kHiddenSecret.size()) {
      cause.replace(at, secret.size(), kHiddenSecret);
    }
  }
  const std::string message = Formatted("Kafka at {}: cannot {}: {}", brokers_, purpose, cause);
  if (IsRefusal(code)) throw RefusedError(message);
  throw UnavailableError("{}", message);
}

void TryBrokers(const Properties& settings, const std::function<void(Client&)>& work) {
  try {
    Client client(settings, ClientRole::kConsumer, 10 * kSecond);
    work(client);
  } catch (const RefusedError& error) {
    throw InputError("{}", error.what());
  } catch (const UnavailableError&) {
    return;
  }
}

}  // namespace moulin::kafka
