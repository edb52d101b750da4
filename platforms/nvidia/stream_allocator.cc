#include "platforms/gpu/stream_allocator.h"

#include <cstdint>
#include <map>
#include <mutex>

#include "platforms/gpu/errors.h"
#include "platforms/nvidia/host.h"

namespace infini::ops::gpu {
namespace {

// The card's default pool is the program's to set up, and by default it gives
// all its memory back at each synchronization.
vendor::Error PoolOf(int device, cudaMemPool_t& pool) {
  static std::mutex mutex;
  // Never destroyed: other threads may still call while the process exits.
  static auto& pools = *new std::map<int, cudaMemPool_t>;
  const std::lock_guard lock(mutex);
  pool = pools[device];
  if (pool) return vendor::kSuccess;
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, device};
  if (const vendor::Error error = cudaMemPoolCreate(&pool, &properties))
    return error;
  pools[device] = pool;
  uint64_t kept_bytes = 128 << 20;
  return cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold,
                                 &kept_bytes);
}

}  // namespace

StatusOr<void*> AllocateOnStream(size_t bytes, int device, void* stream) {
  const vendor::DeviceGuard guard(device);
  if (guard.error())
    return LaunchFailure(device, vendor::Describe(guard.error()));
  const vendor::RelaxedCapture may_allocate;
  void* memory = nullptr;
  cudaMemPool_t pool;
  vendor::Error error = PoolOf(device, pool);
  if (error == vendor::kSuccess)
    error = cudaMallocFromPoolAsync(&memory, bytes, pool,
                                    static_cast<cudaStream_t>(stream));
  if (error == vendor::kSuccess) return memory;
  if (error == cudaErrorNotSupported) {  // As on some virtual GPUs.
    return InvalidArgument("the handle's workspace must hold ", bytes,
                           " bytes, since GPU ", device,
                           " has no memory pools: ", vendor::Describe(error));
  }
  return Failure(StatusCode::kRuntimeError,
                 "could not allocate a workspace of ", bytes, " bytes on GPU ",
                 device, ": ", vendor::Describe(error));
}

// It fails only on a broken stream, which the call's launches have reported.
void FreeOnStream(void* memory, int device, void* stream) {
  const vendor::Error error = vendor::OnDevice(device, [&] {
    const vendor::RelaxedCapture may_free;
    return cudaFreeAsync(memory, static_cast<cudaStream_t>(stream));
  });
  if (error != vendor::kSuccess) cudaGetLastError();
}

}  // namespace infini::ops::gpu
