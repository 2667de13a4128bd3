#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/clock.h"
#include "common/error.h"

namespace moulin::catalog {

/// Another process has kept a lock for longer than this one would wait.
class BusyError : public UnavailableError {
  using UnavailableError::UnavailableError;
};

/// NULL, an integer or text.
using SqlValue = std::variant<std::monostate, int64_t, std::string>;

/// A result row, read from left to right.
class Row {
 public:
  explicit Row(std::vector<SqlValue> cells) : cells_(std::move(cells)) {}

  std::optional<int64_t> OptionalInteger() {
    const auto* value = std::get_if<int64_t>(&cells_.at(next_++));
    return value != nullptr ? std::optional(*value) : std::nullopt;
  }
  /// Zero for NULL.
  int64_t Integer() { return OptionalInteger().value_or(0); }
  /// Empty for NULL.
  std::string Text() {
    auto* value = std::get_if<std::string>(&cells_.at(next_++));
    return value != nullptr ? std::move(*value) : std::string();
  }
  /// Passes over a value.
  Row& Skip() {
    ++next_;
    return *this;
  }
  const std::vector<SqlValue>& Cells() const { return cells_; }

 private:
  std::vector<SqlValue> cells_;
  size_t next_ = 0;
};

/// A connection to the catalog's database, for one thread at a time. Parameters are written `?`, or `?1`
/// and so on. A broken uniqueness constraint is a ConflictError, a value that the database cannot hold an InputError,
/// and any other failure an UnavailableError. After any of them the transaction may be good only for Rollback.
class Connection {
 public:
  virtual ~Connection() = default;

  /// Every read until Rollback sees the catalog as it is now, and all garbage that is added meanwhile is held.
  virtual void BeginRead() = 0;
  /// Waits for other writers, which then wait for this one. Throws BusyError after `patience`.
  virtual void BeginWrite(Millis patience = kMinute) = 0;
  /// Durable on return. If it throws, the transaction may have landed or not.
  virtual void Commit() = 0;
  /// Ends the transaction if there is one. Never throws.
  virtual void Rollback() = 0;

  virtual std::vector<Row> Query(const std::string& sql, const std::vector<SqlValue>& parameters = {}) = 0;
  /// Returns how many rows changed.
  virtual int64_t Execute(const std::string& sql, const std::vector<SqlValue>& parameters = {}) = 0;
};

}  // namespace moulin::catalog
