#include "iceberg/avro/avro_file.h"

#include "common/compression.h"
#include "common/error.h"
#include "iceberg/bytes.h"
#include "iceberg/limits.h"

namespace moulin::iceberg::avro {
namespace {

constexpr std::string_view kSignature = "\x9BMoulin\x01";
constexpr size_t kBlockSize = size_t{64} << 10;

/// A record names a file of its own, which no codec squeezes into less than a byte. This many more are let through.
constexpr int64_t kSpareRecords = 100'000;

std::string SyncMarker(uint32_t records, uint32_t checksum) {
  return std::string(kSignature) + ToLittleEndian(records) + ToLittleEndian(checksum);
}

std::string UnsnappyBlock(std::string_view bytes, size_t limit) {
  constexpr size_t kCrcSize = 4;
  if (bytes.size() < kCrcSize) throw CorruptError("a snappy block is cut short");
  std::string block = Unsnappy(bytes.substr(0, bytes.size() - kCrcSize), limit);
  if (!bytes.ends_with(ToBigEndian(Crc32(block), kCrcSize))) throw CorruptError("a snappy block fails its checksum");
  return block;
}

}  // namespace

Properties ReadHeader(Decoder& in) {
  if (in.Remaining() < kMagic.size() || in.Take(kMagic.size()) != kMagic) throw CorruptError("it is not an Avro file");
  Properties metadata;
  while (uint64_t count = in.BlockCount()) {
    for (; count > 0; --count) {
      const std::string_view key = in.RawBytes();
      metadata.emplace(key, in.RawBytes());
    }
  }
  return metadata;
}

std::string DecompressBlock(std::string_view codec, std::string_view bytes, size_t limit) {
  if (codec == "deflate") return Decompress(Codec::kDeflate, bytes, limit);
  if (codec == "snappy") return UnsnappyBlock(bytes, limit);
  if (codec == "zstandard") return Decompress(Codec::kZstd, bytes, limit);
  if (codec == "bzip2") return Decompress(Codec::kBzip2, bytes, limit);
  if (codec == "xz") return Decompress(Codec::kXz, bytes, limit);
  if (codec == "null") return std::string(bytes);
  throw CorruptError("its codec is '{}', not null, deflate, snappy, zstandard, bzip2 or xz", codec);
}

AvroFileWriter::AvroFileWriter(std::string_view schema, const Properties& metadata) {
  header_.Fixed(kMagic);
  header_.BeginArray(metadata.size() + 2);
  header_.Bytes("avro.schema");
  header_.Bytes(schema);
  header_.Bytes("avro.codec");
  header_.Bytes("deflate");
  for (const auto& [key, value] : metadata) {
    header_.Bytes(key);
    header_.Bytes(value);
  }
  header_.EndArray();
  checksum_ = Crc32(header_.Written());
}

Encoder& AvroFileWriter::NextRecord() {
  if (block_.Written().size() >= kBlockSize) CloseBlock();
  ++block_records_;
  ++records_;
  return block_;
}

std::string AvroFileWriter::Finish() {
  if (block_records_ > 0) CloseBlock();
  const std::string sync = SyncMarker(records_, checksum_);
  std::string file = header_.Written() + sync;
  for (const std::string& block : closed_blocks_) file.append(block).append(sync);
  return file;
}

void AvroFileWriter::CloseBlock() {
  Encoder framed;
  framed.Long(block_records_);
  framed.Bytes(Deflate(block_.Written()));
  closed_blocks_.push_back(framed.Written());
  checksum_ = Crc32(block_.Written(), checksum_);
  block_.Clear();
  block_records_ = 0;
}

Properties ReadMetadata(std::string_view file) {
  Decoder in(file);
  return ReadHeader(in);
}

void ReadRecords(std::string_view file, const std::function<void(Decoder&, const Node&)>& read) {
  Decoder in(file);
  const Properties metadata = ReadHeader(in);
  uint32_t checksum = Crc32(file.substr(0, file.size() - in.Remaining()));
  const std::string_view sync = in.Take(kSyncSize);
  const NodePtr schema = ParseSchema(PropertyOr(metadata, "avro.schema"));
  const std::string codec = PropertyOr(metadata, "avro.codec", "null");

  const int64_t max_records = std::ssize(file) + kSpareRecords;
  int64_t records = 0;
  size_t bytes_allowed = ExpansionLimit(file.size());
  while (in.Remaining() > 0) {
    const int64_t count = in.RawLong();
    if (count < 0 || count > max_records - records) throw CorruptError("a block claims {} records", count);
    const std::string_view stored = in.RawBytes();
    if (in.Take(kSyncSize) != sync) throw CorruptError("a block does not end with the file's sync marker");
    const std::string block = DecompressBlock(codec, stored, std::min(bytes_allowed, kMaxUnpacked));
    bytes_allowed -= std::min(bytes_allowed, block.size());
    checksum = Crc32(block, checksum);
    records += count;

    Decoder values(block);
    for (int64_t i = 0; i < count; ++i) read(values, *schema);
    if (values.Remaining() > 0) throw CorruptError("a block holds more than its {} records", count);
  }
  if (sync.starts_with(kSignature) && sync != SyncMarker(static_cast<uint32_t>(records), checksum)) {
    throw CorruptError("it fails its checksum, so it is damaged or cut short");
  }
}

}  // namespace moulin::iceberg::avro
