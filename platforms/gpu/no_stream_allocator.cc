// For a build with no GPU.

#include "platforms/gpu/stream_allocator.h"

namespace infini::ops::gpu {

StatusOr<void*> AllocateOnStream(size_t bytes, int, void*) {
  return InvalidArgument("the handle's workspace must hold ", bytes, " bytes");
}

void FreeOnStream(void*, int, void*) {}

}  // namespace infini::ops::gpu
