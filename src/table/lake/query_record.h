#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/clock.h"
#include "common/ids.h"

namespace moulin::table {

/// A statement that a client has run.
struct QueryRecord {
  /// Random.
  int64_t id = 0;
  /// The user's id. Zero for a client that is no user.
  ObjectId role;
  std::string user;
  /// The way that it came by.
  std::string client;
  std::string text;
  Millis started_at = 0;
  int64_t micros = 0;
  /// Returned or written.
  int64_t rows = 0;
  int64_t bytes_read = 0;
  std::string error;
};

std::string EncodeQueries(const std::vector<QueryRecord>& queries);
std::vector<QueryRecord> DecodeQueries(const std::string& body);

}  // namespace moulin::table
