#include "columnar/index/bloom.h"

#include "columnar/literals.h"
#include "iceberg/avro/avro_binary.h"
#include "iceberg/bytes.h"
#include "iceberg/murmur128.h"

namespace moulin::columnar {
namespace {

constexpr int64_t kZoneRows = 1 << 17;
/// At 16 bits a value, about one zone in a thousand is read in vain.
constexpr size_t kValuesInBlock = 16;
constexpr size_t kMostValuesSought = 1024;

using Block = std::array<uint32_t, 8>;

uint64_t HashOf(const iceberg::Type& type, const iceberg::Literal& value) {
  return iceberg::Murmur128(KeyOf(type, value), 0)[0];
}

/// The low 40 bits of a hash choose a bit in each word, and the rest choose the block.
uint32_t BitOf(uint64_t hash, size_t word) { return 1U << ((hash >> (5 * word)) & 31); }
size_t BlockOf(uint64_t hash, size_t blocks) { return (hash >> 40) % blocks; }

struct Zone {
  int64_t end = 0;
  bool has_null = false;
};

/// The count of blocks is a power of two, so a filter that is repeated is a valid one of a larger size.
std::vector<Block> FilterOf(std::vector<uint64_t> hashes) {
  std::ranges::sort(hashes);
  hashes.erase(std::ranges::unique(hashes).begin(), hashes.end());
  std::vector<Block> blocks(std::bit_ceil((hashes.size() + kValuesInBlock - 1) / kValuesInBlock));
  for (const uint64_t hash : hashes) {
    Block& block = blocks[BlockOf(hash, blocks.size())];
    for (size_t word = 0; word < block.size(); ++word) block[word] |= BitOf(hash, word);
  }
  return blocks;
}

IndexContent Encoded(const std::vector<Zone>& zones, const std::vector<std::vector<Block>>& filters) {
  size_t pages = 1;
  for (const auto& filter : filters) pages = std::max(pages, filter.size());
  iceberg::avro::Encoder out;
  out.Long(static_cast<int64_t>(pages));
  for (const Zone& zone : zones) {
    out.Long(zone.end);
    out.Long(zone.has_null ? 1 : 0);
  }
  IndexContent content{out.Written(), std::vector<std::string>(pages)};
  for (size_t page = 0; page < pages; ++page) {
    for (const auto& filter : filters) content.pages[page] += iceberg::ToLittleEndian(filter[page % filter.size()]);
  }
  return content;
}

class BloomLookup final : public IndexLookup {
 public:
  BloomLookup(iceberg::Type type, std::string_view directory) : type_(std::move(type)) {
    iceberg::avro::Decoder in(directory);
    pages_ = in.RawLong();
    while (in.Remaining() > 0) zones_.push_back({in.RawLong(), in.RawLong() != 0});
  }

  std::optional<Positions> Find(const ValueSet& values, const ReadPage& read) const override {
    if (values.ranges.size() > kMostValuesSought) return std::nullopt;
    std::map<size_t, std::vector<uint64_t>> by_page;
    for (const ValueSet::Range& range : values.ranges) {
      if (iceberg::IsNull(range.lower) || iceberg::Compare(Canonical(range.lower), Canonical(range.upper)) != 0) {
        return std::nullopt;
      }
      const uint64_t hash = HashOf(type_, range.lower);
      by_page[BlockOf(hash, pages_)].push_back(hash);
    }
    Positions rows;
    for (size_t zone = 0; zone < zones_.size(); ++zone) {
      if (values.null && zones_[zone].has_null) Add(zone, rows);
    }
    for (const auto& [number, hashes] : by_page) {
      const std::string page = read(number);
      for (size_t zone = 0; zone < zones_.size(); ++zone) {
        const auto block = iceberg::FromLittleEndian<Block>(std::string_view(page).substr(zone * sizeof(Block)));
        if (std::ranges::any_of(hashes, [&](uint64_t hash) { return MayHave(block, hash); })) Add(zone, rows);
      }
    }
    return rows;
  }

 private:
  static bool MayHave(const Block& block, uint64_t hash) {
    for (size_t word = 0; word < block.size(); ++word) {
      if ((block[word] & BitOf(hash, word)) == 0) return false;
    }
    return true;
  }

  void Add(size_t zone, Positions& rows) const {
    rows.addRange(zone == 0 ? 0 : zones_[zone - 1].end, zones_[zone].end);
  }

  iceberg::Type type_;
  size_t pages_ = 1;
  std::vector<Zone> zones_;
};

}  // namespace

IndexContent BuildBloom(const RowSource& source, const iceberg::Field& column) {
  const iceberg::Type type = KeyType(column.type);
  std::vector<Zone> zones;
  std::vector<std::vector<Block>> filters;
  std::vector<uint64_t> hashes;
  int64_t rows = 0;
  const auto end_zone = [&] {
    if (rows == 0) return;
    zones.push_back({(zones.empty() ? 0 : zones.back().end) + rows, std::ssize(hashes) < rows});
    filters.push_back(FilterOf(std::exchange(hashes, {})));
    rows = 0;
  };
  for (size_t split = 0; split < source.Splits(); ++split) {
    source.Read(split, {{column}}, {}, [&](duckdb::DataChunk& batch) {
      ForEachLiteral(column.type, batch.data[0], batch.size(),
                     [&](size_t /*row*/, const iceberg::Literal& value) { hashes.push_back(HashOf(type, value)); });
      rows += static_cast<int64_t>(batch.size());
      if (rows >= kZoneRows) end_zone();
    });
    end_zone();
  }
  return Encoded(zones, filters);
}

std::unique_ptr<IndexLookup> OpenBloom(const iceberg::Type& key_type, std::string_view directory) {
  return std::make_unique<BloomLookup>(key_type, directory);
}

}  // namespace moulin::columnar
