#pragma once

#include <librdkafka/rdkafka.h>

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/error.h"
#include "common/text/properties.h"
#include "kafka/partition.h"

namespace moulin::kafka {

/// Owns one of librdkafka's objects, which `Destroy` frees.
template <typename T, auto Destroy>
using Owned = std::unique_ptr<T, decltype([](T* object) { Destroy(object); })>;
using PartitionList = Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;

/// The brokers will not have us: a password, a certificate or a right is wrong. To a running pipe it is an outage,
/// since it may be mended on their side.
class RefusedError : public UnavailableError {
 public:
  explicit RefusedError(const std::string& message) : UnavailableError("{}", message) {}
};

enum class ClientRole : uint8_t { kConsumer, kProducer };

inline constexpr Millis kUsualPatience = 20 * kSecond;

/// A connection to a cluster. It logs nothing: what goes wrong is in the errors that it throws, without secrets.
/// For one thread at a time.
class Client {
 public:
  /// `settings` are as CheckKafkaSettings gave them. Each wait for the brokers lasts at most `patience`, and ends if
  /// its work is cancelled. A producer gets `transactional_id` unless the settings turn idempotence off.
  Client(const Properties& settings, ClientRole role, Millis patience = kUsualPatience,
         const std::string& transactional_id = "");
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  rd_kafka_t* Handle() const { return handle_; }
  /// Lasts as long as the client.
  rd_kafka_topic_t* Topic(const std::string& name);
  Millis Patience() const { return patience_; }
  /// Notes which topic has a name. False if it has known another by that name, whose leaders it may still remember.
  bool Meet(const std::string& name, TopicId id) { return met_.try_emplace(name, id).first->second == id; }
  /// One of librdkafka's settings, as it is in force.
  std::string Setting(const char* name) const;

  /// Starts the clock of a wait, or starts it again after progress.
  void BeginWait();
  /// Call it between the short steps of a wait. Throws if the wait is in vain, saying that it was to `purpose`.
  void KeepWaiting(std::string_view purpose);
  /// Throws RefusedError or UnavailableError, as suits `code`.
  [[noreturn]] void Fail(std::string_view purpose, rd_kafka_resp_err_t code, std::string_view reason = "") const;

  /// Of a producer: why the first message that was not delivered was not.
  rd_kafka_resp_err_t Undelivered() const { return undelivered_; }

 private:
  using Time = std::chrono::steady_clock::time_point;

  void Configure(rd_kafka_conf_t* config, const Properties& settings, ClientRole role);
  void NoteError(rd_kafka_resp_err_t code, const char* reason);

  Millis patience_;
  std::string brokers_;
  std::vector<std::string> secrets_;
  rd_kafka_t* handle_ = nullptr;
  std::map<std::string, rd_kafka_topic_t*> topics_;
  std::map<std::string, TopicId> met_;

  Time deadline_;
  rd_kafka_resp_err_t last_error_ = RD_KAFKA_RESP_ERR_NO_ERROR;
  std::string last_reason_;
  rd_kafka_resp_err_t undelivered_ = RD_KAFKA_RESP_ERR_NO_ERROR;
};

/// For a new pipe, which may be created during an outage, but not with settings that the brokers refuse. Those are an
/// InputError.
void TryBrokers(const Properties& settings, const std::function<void(Client&)>& work);

}  // namespace moulin::kafka
