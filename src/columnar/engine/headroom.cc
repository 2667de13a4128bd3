#include "columnar/engine/headroom.h"

#include <duckdb.hpp>
#include <duckdb/storage/buffer_manager.hpp>
#include <map>
#include <mutex>

namespace moulin::columnar {

std::shared_ptr<const void> HoldHeadroom(Engine& engine) {
  constexpr duckdb::idx_t kProgramBytes = 64 << 20;
  static std::mutex mutex;
  static std::map<const Engine*, std::weak_ptr<const void>> held;
  const std::scoped_lock lock(mutex);
  if (auto shared = held[&engine].lock()) return shared;
  duckdb::BufferManager& buffers = duckdb::BufferManager::GetBufferManager(engine.Context());
  const duckdb::idx_t bytes = std::min(kProgramBytes, buffers.GetMaxMemory() / 4);
  try {
    buffers.ReserveMemory(bytes);
  } catch (const duckdb::OutOfMemoryException&) {
    // Other statements are using all of it.
    return nullptr;
  }
  std::shared_ptr<const void> room(&buffers,
                                   [&buffers, bytes](const void* /*unused*/) { buffers.FreeReservedMemory(bytes); });
  held[&engine] = room;
  return room;
}

}  // namespace moulin::columnar
