#pragma once

// The engines that need care of their own, and how each is known.

#include <string>
#include <string_view>
#include <vector>

#include "iceberg/json/json_reader.h"
#include "iceberg/metadata.h"

namespace moulin::server::rest {

// By the header User-Agent.
bool IsDuckDb(std::string_view agent);
bool IsClickHouse(std::string_view agent);

/// The value of kClientHeader for a client that asks for the configuration of `warehouse`.
std::string NewClientName(std::string_view warehouse);

/// Trino's requests look like those of any user of Iceberg's Java library, so it is told to ask for the warehouse
/// `trino`. It loads a table once for each statement, and refreshes it only to commit.
bool IsTrino(std::string_view client);

// In some releases, CREATE OR REPLACE TABLE makes up a new location. So Trino is shown a property that keeps its files
// in the table's folder all the same, and the move is left out of its commit.
void KeepTrinoInFolder(iceberg::TableMetadata& shown);
void IgnoreTrinosMove(std::vector<iceberg::JsonValue>& updates);

}  // namespace moulin::server::rest
