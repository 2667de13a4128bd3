#include "storage/checksums.h"

#include <aws/checksums/crc.h>

#include <algorithm>
#include <charconv>

#include "common/error.h"
#include "common/ids.h"

namespace moulin::storage {
namespace {

// A dot stands for any digit. Version 8 is for UUIDs of one's own design, and other engines make 4 and 7.
constexpr std::string_view kWholeFile = "........-....-8...-a11c-............";
constexpr std::string_view kBlocks = "........-....-8...-b10c-............";
constexpr size_t kChecksumDigits = 8;

std::string NewUuidLike(std::string_view pattern) {
  std::string uuid = NewUuid();
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != '.') uuid[i] = pattern[i];
  }
  return uuid;
}

std::string_view FindUuidLike(std::string_view pattern, std::string_view url) {
  const std::string_view name = url.substr(url.rfind('/') + 1);
  const auto fits = [](char c, char wanted) {
    return wanted == '.' ? (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f') : c == wanted;
  };
  const auto found = std::ranges::search(name, pattern, fits);
  return {found.begin(), found.end()};
}

}  // namespace

uint32_t Crc32c(std::string_view bytes, uint32_t so_far) {
  return aws_checksums_crc32c_ex(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(), so_far);
}

std::string ChecksumUuid(std::string_view bytes) {
  return Formatted("{}{:08x}", NewUuidLike(kWholeFile).substr(0, kWholeFile.size() - kChecksumDigits), Crc32c(bytes));
}

std::optional<uint32_t> ChecksumIn(std::string_view url) {
  const std::string_view uuid = FindUuidLike(kWholeFile, url);
  if (uuid.empty()) return std::nullopt;
  uint32_t checksum = 0;
  std::from_chars(uuid.end() - kChecksumDigits, uuid.end(), checksum, 16);
  return checksum;
}

std::string BlockChecksumsUuid() { return NewUuidLike(kBlocks); }

std::string_view BlockChecksumsUuidIn(std::string_view url) { return FindUuidLike(kBlocks, url); }

void ThrowDamaged(std::string_view url, std::string_view how) {
  throw CorruptError("{} is damaged: {}; restore it from a backup", url, how);
}

}  // namespace moulin::storage
