// For the vendors whose runtime may have no stream-ordered allocator.

#include "platforms/gpu/launch.cuh"
#include "platforms/gpu/stream_allocator.h"

namespace infini::ops::gpu {

StatusOr<void*> AllocateOnStream(size_t bytes, int device, void* stream) {
  void* memory = nullptr;
  constexpr auto kNoCapture = INFINI_OPS_RUNTIME(StreamCaptureStatusNone);
  auto capture = kNoCapture;
  vendor::Error allocation = vendor::kSuccess;
  const vendor::Error error = vendor::OnDevice(device, [&] {
    const vendor::Error error = INFINI_OPS_RUNTIME(StreamIsCapturing)(
        static_cast<vendor::Stream>(stream), &capture);
    if (error == vendor::kSuccess && capture == kNoCapture)
      allocation = INFINI_OPS_RUNTIME(Malloc)(&memory, bytes);
    return error;
  });
  if (error != vendor::kSuccess)
    return LaunchFailure(device, vendor::Describe(error));
  if (capture != kNoCapture) {
    return InvalidArgument("the handle's workspace must hold ", bytes,
                           " bytes, since a graph captures the call");
  }
  if (allocation == vendor::kSuccess) return memory;
  return Failure(StatusCode::kRuntimeError,
                 "could not allocate a workspace of ", bytes, " bytes on GPU ",
                 device, ": ", vendor::Describe(allocation));
}

// It fails only after a kernel's fault, which the device's next call reports.
void FreeOnStream(void* memory, int device, void* stream) {
  const vendor::Error error = vendor::OnDevice(device, [&] {
    static_cast<void>(INFINI_OPS_RUNTIME(StreamSynchronize)(
        static_cast<vendor::Stream>(stream)));
    return INFINI_OPS_RUNTIME(Free)(memory);
  });
  if (error != vendor::kSuccess) vendor::Describe(error);  // That clears it.
}

}  // namespace infini::ops::gpu
