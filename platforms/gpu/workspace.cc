#include "platforms/gpu/workspace.h"

#include <cstdint>

#include "platforms/gpu/stream_allocator.h"

namespace infini::ops::gpu {

Workspace::Workspace(int device, size_t bytes, size_t spare)
    : device_(device), rest_(Acquire(bytes, spare)), scope_(rest_) {}

Workspace::~Workspace() {
  if (allocation_) FreeOnStream(allocation_, device_, rest_.stream());
}

Handle Workspace::Acquire(size_t bytes, size_t spare) {
  const Handle& handle = HandleScope::current();
  Handle rest(handle.stream());
  const size_t size = SizeFor(bytes, spare);
  if (size == 0) return rest;
  StatusOr<void*> memory = handle.AcquireWorkspace(size);
  if (!memory.ok() && memory.status().code() != StatusCode::kRuntimeError) {
    memory = AllocateOnStream(size, device_, handle.stream());
    if (memory.ok()) allocation_ = *memory;
  }
  status_ = memory.status();
  if (!memory.ok()) return rest;
  data_ = static_cast<char*>(*memory) +
          -reinterpret_cast<uintptr_t>(*memory) % kAlignment;
  rest.set_workspace(data_ + bytes);
  rest.set_workspace_size_in_bytes(spare);
  return rest;
}

}  // namespace infini::ops::gpu
