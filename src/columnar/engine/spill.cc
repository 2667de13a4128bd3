#include "columnar/engine/spill.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <duckdb.hpp>
#include <duckdb/common/serializer/memory_stream.hpp>

#include "columnar/engine/spill_allowance.h"
#include "columnar/vectors.h"
#include "common/error.h"
#include "common/ids.h"
#include "common/os/file_descriptor.h"

namespace moulin::columnar {
namespace {

using duckdb::FlatVector;
using duckdb::ListVector;
using duckdb::MemoryStream;
using duckdb::PhysicalType;
using duckdb::string_t;
using duckdb::Vector;

thread_local int64_t allowance = 0;

int64_t BytesOf(Vector& vector, size_t count) {
  const PhysicalType type = vector.GetType().InternalType();
  auto bytes = static_cast<int64_t>(duckdb::GetTypeIdSize(type) * count);
  if (type == PhysicalType::VARCHAR) {
    ForEachStored<string_t>(vector, count, [&](size_t /*row*/, const string_t& text) {
      if (!text.IsInlined()) bytes += static_cast<int64_t>(text.GetSize());
    });
  } else if (type == PhysicalType::LIST) {
    bytes += BytesOf(ListVector::GetEntry(vector), ListVector::GetListSize(vector));
  } else if (type == PhysicalType::STRUCT) {
    for (const auto& child : duckdb::StructVector::GetEntries(vector)) bytes += BytesOf(*child, count);
  }
  return bytes;
}

// A spilled vector is its memory as it stands, then its long strings. Only this process ever reads it back.
void WriteVector(Vector& vector, size_t count, MemoryStream& out) {
  const auto& validity = FlatVector::Validity(vector);
  out.Write(validity.AllValid());
  if (!validity.AllValid()) {
    out.WriteData(duckdb::const_data_ptr_cast(validity.GetData()), duckdb::ValidityMask::ValidityMaskSize(count));
  }
  const PhysicalType type = vector.GetType().InternalType();
  if (type == PhysicalType::STRUCT) {
    for (const auto& child : duckdb::StructVector::GetEntries(vector)) WriteVector(*child, count, out);
    return;
  }
  out.WriteData(vector.GetData(), duckdb::GetTypeIdSize(type) * count);
  if (type == PhysicalType::VARCHAR) {
    ForEachStored<string_t>(vector, count, [&](size_t /*row*/, const string_t& text) {
      if (!text.IsInlined()) out.WriteData(duckdb::const_data_ptr_cast(text.GetData()), text.GetSize());
    });
  } else if (type == PhysicalType::LIST) {
    out.Write(ListVector::GetListSize(vector));
    WriteVector(ListVector::GetEntry(vector), ListVector::GetListSize(vector), out);
  }
}

// Long strings stay in `backing`, which `in` reads.
void ReadVector(MemoryStream& in, const duckdb::buffer_ptr<duckdb::VectorBuffer>& backing, size_t count,
                Vector& vector) {
  auto& validity = FlatVector::Validity(vector);
  if (!in.Read<bool>()) {
    validity.Initialize(std::max<size_t>(count, validity.Capacity()));
    in.ReadData(duckdb::data_ptr_cast(validity.GetData()), duckdb::ValidityMask::ValidityMaskSize(count));
  }
  const PhysicalType type = vector.GetType().InternalType();
  if (type == PhysicalType::STRUCT) {
    for (const auto& child : duckdb::StructVector::GetEntries(vector)) ReadVector(in, backing, count, *child);
    return;
  }
  in.ReadData(vector.GetData(), duckdb::GetTypeIdSize(type) * count);
  if (type == PhysicalType::VARCHAR) {
    duckdb::StringVector::AddBuffer(vector, backing);
    auto* texts = FlatData<string_t>(vector);
    size_t position = in.GetPosition();
    for (size_t row = 0; row < count; ++row) {
      if (!validity.RowIsValid(row) || texts[row].IsInlined()) continue;
      texts[row].SetPointer(duckdb::char_ptr_cast(in.GetData() + position));
      position += texts[row].GetSize();
    }
    in.SetPosition(position);
  } else if (type == PhysicalType::LIST) {
    const auto size = in.Read<duckdb::idx_t>();
    ListVector::Reserve(vector, size);
    ListVector::SetListSize(vector, size);
    ReadVector(in, backing, size, ListVector::GetEntry(vector));
  }
}

}  // namespace

SpillAllowance::SpillAllowance(int64_t bytes) : before_(std::exchange(allowance, bytes)) {}
SpillAllowance::~SpillAllowance() { allowance = before_; }

class SpillSpace::File {
 public:
  explicit File(const std::string& folder) : descriptor(folder + "/" + NewUuid(), O_RDWR | O_CREAT | O_EXCL, 0600) {
    unlink(descriptor.Path().c_str());
  }

  FileDescriptor descriptor;
  int64_t size = 0;
};

class SpillSpace::InMemory final : public KeptBatch {
 public:
  InMemory(std::unique_ptr<duckdb::DataChunk> batch, std::atomic<int64_t>& total)
      : batch_(std::move(batch)), total_(total) {}
  ~InMemory() override { total_ -= bytes; }

  std::shared_ptr<duckdb::DataChunk> Load() const override { return batch_; }

 private:
  std::shared_ptr<duckdb::DataChunk> batch_;
  std::atomic<int64_t>& total_;
};

class SpillSpace::OnDisk final : public KeptBatch {
 public:
  explicit OnDisk(SpillSpace& space) : space_(space) {}
  ~OnDisk() override { space_.AddHole(room); }

  std::shared_ptr<duckdb::DataChunk> Load() const override {
    const auto backing = duckdb::make_buffer<duckdb::VectorBuffer>(size);
    const FileDescriptor& file = room.file->descriptor;
    if (file.ReadAt(room.offset, {duckdb::char_ptr_cast(backing->GetData()), size}) != size) {
      throw UnavailableError("the temporary file {} was cut short", file.Path());
    }
    MemoryStream in(backing->GetData(), size);
    auto batch = std::make_shared<duckdb::DataChunk>();
    batch->Initialize(duckdb::Allocator::DefaultAllocator(), types, rows);
    for (Vector& column : batch->data) ReadVector(in, backing, rows, column);
    batch->SetCardinality(rows);
    return batch;
  }

  Extent room;
  size_t size = 0;
  duckdb::vector<duckdb::LogicalType> types;

 private:
  SpillSpace& space_;
};

std::shared_ptr<const KeptBatch> SpillSpace::Keep(std::unique_ptr<duckdb::DataChunk> batch) {
  constexpr int64_t kBytesPerVector = 400;
  const size_t rows = batch->size();
  const int64_t bytes = BytesOf(*batch) + (kBytesPerVector * std::ssize(batch->data));
  std::shared_ptr<KeptBatch> kept;
  if (in_memory_ + bytes <= limit_ + allowance) {
    in_memory_ += bytes;
    kept = std::make_shared<InMemory>(std::move(batch), in_memory_);
  } else {
    kept = WriteOut(*batch);
  }
  kept->rows = rows;
  kept->bytes = bytes;
  return kept;
}

std::shared_ptr<KeptBatch> SpillSpace::WriteOut(duckdb::DataChunk& batch) {
  // A file goes when its last batch does, so small files give space back as work moves on.
  constexpr int64_t kFileBytes = 256 << 20;
  MemoryStream out(duckdb::Allocator::DefaultAllocator(), 1 << 18);
  for (Vector& column : batch.data) WriteVector(column, batch.size(), out);
  auto spilled = std::make_shared<OnDisk>(*this);
  spilled->size = out.GetPosition();
  spilled->types = batch.GetTypes();
  Extent& room = spilled->room = TakeHole(spilled->size);
  const bool appends = !room.file;
  if (appends) {
    std::unique_lock lock(mutex_);
    for (; !room.file && !idle_files_.empty(); idle_files_.pop_back()) room.file = idle_files_.back().lock();
    lock.unlock();
    if (!room.file) room.file = std::make_shared<File>(folder_);
    room.size = spilled->size;
    room.offset = std::exchange(room.file->size, room.file->size + static_cast<int64_t>(room.size));
  }
  room.file->descriptor.WriteAt(room.offset, {duckdb::const_char_ptr_cast(out.GetData()), spilled->size});
  const std::scoped_lock lock(mutex_);
  if (appends && room.file->size < kFileBytes) idle_files_.push_back(room.file);
  return spilled;
}

SpillSpace::Extent SpillSpace::TakeHole(size_t size) {
  const std::scoped_lock lock(mutex_);
  for (auto hole = holes_.lower_bound(size); hole != holes_.end() && hole->first <= 2 * size;) {
    Extent extent{hole->second.first.lock(), hole->second.second, hole->first};
    hole = holes_.erase(hole);
    if (extent.file) return extent;
  }
  return {};
}

void SpillSpace::AddHole(const Extent& extent) {
  constexpr size_t kMostHoles = 4096;
  const std::scoped_lock lock(mutex_);
  if (holes_.size() == kMostHoles) holes_.erase(holes_.begin());
  holes_.emplace(extent.size, std::pair(std::weak_ptr(extent.file), extent.offset));
}

int64_t BytesOf(duckdb::DataChunk& batch) {
  int64_t bytes = 0;
  for (Vector& column : batch.data) bytes += BytesOf(column, batch.size());
  return bytes;
}

}  // namespace moulin::columnar
