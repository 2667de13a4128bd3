#include "iceberg/puffin/puffin.h"

#include "common/error.h"
#include "iceberg/bytes.h"
#include "iceberg/json/json_reader.h"

namespace moulin::iceberg {
namespace {

constexpr std::string_view kMagic = "PFA1";
/// No flags, and the magic.
constexpr std::string_view kEnding{"\0\0\0\0PFA1", 8};

}  // namespace

void WriteBlobMetadata(const BlobMetadata& blob, JsonWriter& out) {
  out.Key("type").String(blob.type).Key("fields").BeginArray();
  for (const FieldId field : blob.fields) out.Number(field.value);
  out.EndArray().Key("snapshot-id").Number(blob.snapshot_id.value).Key("sequence-number").Number(blob.sequence_number);
  if (blob.properties.empty()) return;
  out.Key("properties").BeginObject();
  for (const auto& [name, value] : blob.properties) out.Key(name).String(value);
  out.EndObject();
}

EncodedPuffin EncodePuffin(const std::vector<Blob>& blobs) {
  std::string bytes(kMagic);
  JsonWriter out;
  out.BeginObject().Key("blobs").BeginArray();
  for (const Blob& blob : blobs) {
    WriteBlobMetadata(blob.metadata, out.BeginObject());
    out.Key("offset").Number(std::ssize(bytes)).Key("length").Number(std::ssize(blob.bytes)).EndObject();
    bytes += blob.bytes;
  }
  out.EndArray().Key("properties").BeginObject().Key("created-by").String("Moulin").EndObject();
  const std::string payload = out.EndObject().Finish();
  const int64_t footer_start = std::ssize(bytes);
  bytes.append(kMagic).append(payload).append(ToLittleEndian(static_cast<int32_t>(payload.size()))).append(kEnding);
  const int64_t footer_size = std::ssize(bytes) - footer_start;
  return {std::move(bytes), footer_size};
}

std::vector<BlobPlace> ReadPuffinFooter(int64_t size, const ReadRange& read) {
  constexpr int64_t kTail = 4 + kEnding.size();
  const int64_t room = size - kTail - (2 * std::ssize(kMagic));
  const std::string tail = room < 0 ? "" : read(size - kTail, kTail);
  if (!tail.ends_with(kEnding)) throw CorruptError("it does not end as an uncompressed Puffin file does");
  const int64_t length = FromLittleEndian<int32_t>(tail);
  if (length < 0 || length > room) throw CorruptError("its Puffin footer is longer than the file");
  std::vector<BlobPlace> blobs;
  for (const JsonValue& blob : JsonValue::Parse(read(size - kTail - length, length)).Get("blobs").Items()) {
    const BlobPlace& place =
        blobs.emplace_back(blob.Get("type").String(), blob.Get("offset").Long(), blob.Get("length").Long());
    if (place.offset < 0 || place.length < 0 || place.length > size - place.offset) {
      throw CorruptError("a Puffin blob lies outside the file");
    }
  }
  return blobs;
}

}  // namespace moulin::iceberg
