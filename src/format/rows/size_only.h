#pragma once

#include "common/error.h"
#include "storage/object_store.h"

namespace moulin::format {

/// The object of an Input that is no file. Its size decides how many threads read the input.
class SizeOnly final : public storage::ObjectReader {
 public:
  explicit SizeOnly(int64_t size) : info_{.size = size} {}

  const storage::ObjectInfo& Info() const override { return info_; }
  size_t ReadAt(int64_t /*offset*/, std::span<char> /*buffer*/) override {
    throw BugError("input that is no file was read as one");
  }

 private:
  storage::ObjectInfo info_;
};

}  // namespace moulin::format
