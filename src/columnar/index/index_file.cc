#include "columnar/index/index_file.h"

#include "columnar/index/bitmap.h"
#include "columnar/index/bloom.h"
#include "common/compression.h"
#include "common/format.h"
#include "common/threads/scan_meter.h"
#include "iceberg/avro/avro_binary.h"
#include "iceberg/bytes.h"
#include "iceberg/puffin/puffin.h"

namespace moulin::columnar {
namespace {

constexpr const char* kBloomBlob = "moulin-bloom-directory-v1";
constexpr const char* kBitmapBlob = "moulin-bitmap-directory-v1";
constexpr const char* kPagesBlob = "moulin-index-pages-v1";
constexpr int64_t kChecksumBytes = 4;
constexpr int64_t kDirectoryPart = -1;

/// In the cache: the version of an index file in which a lookup met a bad page.
struct Damaged {
  std::string version;
};

/// Where each checksum of a file starts from.
uint32_t SeedOf(const iceberg::DataFile& data, const iceberg::Field& column, const std::string& blob_type) {
  return Crc32(Formatted("{} {} {} {} {}", data.path, data.record_count, column.id.value,
                         iceberg::TypeName(KeyType(column.type)), blob_type));
}

std::string Checksum(uint32_t seed, int64_t part, std::string_view bytes) {
  return iceberg::ToLittleEndian(Crc32(bytes, Crc32(iceberg::ToLittleEndian(part), seed)));
}

std::string ReadBytes(storage::ObjectReader& reader, int64_t offset, int64_t length) {
  std::string bytes(length, '\0');
  ScanMeter::CountBytes(length);
  if (reader.ReadAt(offset, bytes) != bytes.size()) throw CorruptError("{} ends early", reader.Info().url);
  return bytes;
}

std::string ReadPart(storage::ObjectReader& reader, uint32_t seed, int64_t part, int64_t offset, int64_t length) {
  const std::string stored = ReadBytes(reader, offset, length);
  std::string bytes = stored.substr(0, length - kChecksumBytes);
  if (!stored.ends_with(Checksum(seed, part, bytes))) throw CorruptError("{} fails a checksum", reader.Info().url);
  return bytes;
}

/// The offsets of pages, as runs of pages of one size. A Bloom index has thousands of pages and one run.
struct PageRun {
  int64_t count = 0;
  int64_t size = 0;
};

}  // namespace

struct IndexFile::Directory {
  uint32_t seed = 0;
  int64_t pages_offset = 0;
  std::vector<PageRun> runs;
  std::unique_ptr<IndexLookup> lookup;

  std::string Page(storage::ObjectReader& reader, int64_t number) const {
    int64_t offset = pages_offset;
    int64_t first = 0;
    for (const PageRun& run : runs) {
      if (number < first + run.count) {
        return ReadPart(reader, seed, number, offset + ((number - first) * run.size), run.size);
      }
      first += run.count;
      offset += run.count * run.size;
    }
    throw CorruptError("{} lacks a page", reader.Info().url);
  }
};

std::string BuildIndexFile(const RowSource& source, const iceberg::DataFile& data, const iceberg::Field& column,
                           IndexKind kind) {
  auto bitmap = kind == IndexKind::kBitmap ? BuildBitmap(source, column) : std::nullopt;
  const std::string type = bitmap ? kBitmapBlob : kBloomBlob;
  const IndexContent content = bitmap ? std::move(*bitmap) : BuildBloom(source, column);
  const uint32_t seed = SeedOf(data, column, type);
  std::vector<iceberg::Blob> blobs = {{{kPagesBlob, {column.id}}}, {{type, {column.id}}}};
  std::vector<PageRun> runs;
  int64_t number = 0;
  for (const std::string& page : content.pages) {
    blobs[0].bytes.append(page).append(Checksum(seed, number++, page));
    const int64_t size = std::ssize(page) + kChecksumBytes;
    if (runs.empty() || runs.back().size != size) runs.push_back({.size = size});
    ++runs.back().count;
  }
  iceberg::avro::Encoder directory;
  directory.Bytes(content.directory);
  for (const PageRun& run : runs) {
    directory.Long(run.count);
    directory.Long(run.size);
  }
  blobs[1].bytes = directory.Written() + Checksum(seed, kDirectoryPart, directory.Written());
  return iceberg::EncodePuffin(blobs).bytes;
}

std::shared_ptr<const IndexFile::Directory> IndexFile::Load(std::unique_ptr<storage::ObjectReader>& reader) const {
  Cache& cache = engine_.Cached();
  // With its type, as an earlier version of the table may have given the field id to another column.
  const std::string slot = url_ + iceberg::TypeName(KeyType(column_.type));
  const auto damaged = cache.Get<Damaged>(url_);
  if (auto cached = damaged ? nullptr : cache.Get<Directory>(slot)) return cached;
  reader = engine_.Store().Open(url_);
  if (!reader || (damaged && damaged->version == reader->Info().version)) return nullptr;
  try {
    const auto blobs = iceberg::ReadPuffinFooter(
        reader->Info().size, [&](int64_t offset, int64_t length) { return ReadBytes(*reader, offset, length); });
    if (blobs.size() != 2) return nullptr;
    const auto directory = std::make_shared<Directory>(SeedOf(data_, column_, blobs[1].type), blobs[0].offset);
    const std::string bytes = ReadPart(*reader, directory->seed, kDirectoryPart, blobs[1].offset, blobs[1].length);
    iceberg::avro::Decoder in(bytes);
    if (blobs[1].type != kBloomBlob && blobs[1].type != kBitmapBlob) return nullptr;
    directory->lookup = (blobs[1].type == kBloomBlob ? OpenBloom : OpenBitmap)(KeyType(column_.type), in.RawBytes());
    while (in.Remaining() > 0) directory->runs.push_back({in.RawLong(), in.RawLong()});
    cache.Put<Directory>(slot, directory, 500 + (10 * std::ssize(bytes)));
    cache.Erase<Damaged>(url_);
    return directory;
  } catch (const CorruptError&) {
    return nullptr;
  }
}

std::shared_ptr<const Positions> IndexFile::Find(const ValueSet& values) const {
  std::unique_ptr<storage::ObjectReader> reader;
  const auto directory = Load(reader);
  if (!directory) return nullptr;
  try {
    auto rows = directory->lookup->Find(values, [&](size_t number) {
      if (!reader) reader = storage::OpenStored(engine_.Store(), url_);
      return directory->Page(*reader, static_cast<int64_t>(number));
    });
    return rows ? std::make_shared<Positions>(std::move(*rows)) : nullptr;
  } catch (const CorruptError&) {
    engine_.Cached().Put<Damaged>(url_, std::make_shared<Damaged>(reader ? reader->Info().version : ""), 500);
    return nullptr;
  }
}

bool IndexFile::IsSound() const {
  std::unique_ptr<storage::ObjectReader> reader;
  return Load(reader) != nullptr;
}

void IndexFile::Replace(std::string_view bytes) const {
  engine_.Store().Delete(url_);
  engine_.Cached().Erase<Damaged>(url_);
  engine_.Cached().Erase<Directory>(url_ + iceberg::TypeName(KeyType(column_.type)));
  try {
    storage::WriteObject(engine_.Store(), url_, bytes);
  } catch (const UnavailableError&) {
    // A builder that took over the lock while this one was frozen may have written it.
    if (!IsSound()) throw;
  }
}

}  // namespace moulin::columnar
