#pragma once

#include <optional>
#include <string>

#include "kafka/client.h"

namespace moulin::kafka {

/// Kafka's transactions on one topic, each of which commits a note with its messages. So the last note tells what
/// committed readers have got, whatever became of the writer. It is kept as an offset of the group that has the
/// transactional id as its name.
///
/// Methods throw UnavailableError, after which the client must be destroyed.
class Transactions {
 public:
  struct Note {
    /// What Kafka's tools show as the group's offset. Not negative.
    int64_t number = 0;
    std::string text;
  };

  /// `client` has a transactional id. This fences every earlier producer with that id, and ends its open transaction.
  Transactions(Client& client, std::string topic);
  Transactions(const Transactions&) = delete;
  /// Aborts the open transaction, if the brokers answer at once, as it holds up the topic's readers.
  ~Transactions();

  /// Absent if there has been none, or Kafka has let it expire.
  std::optional<Note> LastNote();

  void Begin();
  /// The brokers have acknowledged all of its messages.
  void Commit(const Note& note);

 private:
  template <typename Call>
  void Persist(const std::string& purpose, const Call& call);

  Client& client_;
  std::string topic_;
  std::string id_;
  bool open_ = false;
};

}  // namespace moulin::kafka
