// A vendor's stream-ordered allocator, for a call whose handle has too little
// workspace.

#ifndef INFINI_OPS_PLATFORMS_GPU_STREAM_ALLOCATOR_H_
#define INFINI_OPS_PLATFORMS_GPU_STREAM_ALLOCATOR_H_

#include <cstddef>

#include "infini/ops/runtime/status.h"

namespace infini::ops::gpu {

// The memory serves the work that is put on `stream` between the two calls.
// With NVIDIA's, neither waits for the device, and a graph can capture both.
// With another vendor's, the second waits for the stream.
StatusOr<void*> AllocateOnStream(size_t bytes, int device, void* stream);
void FreeOnStream(void* memory, int device, void* stream);

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_STREAM_ALLOCATOR_H_
