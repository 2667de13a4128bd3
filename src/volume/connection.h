#pragma once

#include <string>

#include "common/text/properties.h"
#include "table/commit/transaction.h"

namespace moulin::volume {

/// How to reach an object store or a Kafka cluster, under a name that holds for the whole lake.
struct StorageConnection {
  std::string type;  ///< S3, OSS, COS or KAFKA.
  /// For an object store by their usual names, such as ACCESS_KEY_ID; for Kafka by librdkafka's, such as
  /// sasl.username. A value may refer to an environment variable.
  Properties settings;
  std::string comment;
  std::string creator;

  static StorageConnection From(const catalog::ObjectRecord& record);
};

/// `connection.settings` are as the user spelled them. Throws InputError for any that are unknown or cannot work.
/// Nothing is contacted. If `replace`, the volumes and pipes that use a connection of that name go on with this one.
void CreateConnection(table::Transaction& transaction, const std::string& name, StorageConnection connection,
                      bool replace);
/// Throws InputError while a volume or a pipe uses it.
void DropConnection(table::Transaction& transaction, const std::string& name);
StorageConnection GetConnection(table::Transaction& transaction, const std::string& name);

/// `settings` with the values of the environment variables that they refer to.
Properties WithSecrets(Properties settings);

}  // namespace moulin::volume
