// The rest of an adapter, in the plain CUDA that every vendor copies. It comes
// after the vendor's own part, which defines:
//
//   INFINI_OPS_RUNTIME(name)  The runtime's name for `cuda##name`.
//   vendor::kWarpWidth, vendor::Float16 and vendor::BFloat16.
//   vendor::kAllLanes         The mask of `__shfl_xor_sync`. Or else, if its
//                             shuffles take none,
//                             INFINI_OPS_LANES_ARE_UNMASKED.
//
// platforms/nvidia/adapter.cuh has a faster way for most of this, and says what
// each function is for.

#ifndef INFINI_OPS_PLATFORMS_GPU_PLAIN_ADAPTER_CUH_
#define INFINI_OPS_PLATFORMS_GPU_PLAIN_ADAPTER_CUH_

#include <cstdint>
#include <map>

#ifdef INFINI_OPS_LANES_ARE_UNMASKED
#define INFINI_OPS_WITH_ALL_LANES(function, ...) function(__VA_ARGS__)
#else
#define INFINI_OPS_WITH_ALL_LANES(function, ...) \
  function##_sync(kAllLanes, __VA_ARGS__)
#endif

namespace infini::ops::gpu::vendor {
// An NVIDIA build may hold this beside host.h, which has the same names.
inline namespace plain {

template <class T>
__device__ __forceinline__ T ShuffleXor(T value, int mask) {
  return INFINI_OPS_WITH_ALL_LANES(__shfl_xor, value, mask, kWarpWidth);
}

template <class T>
__device__ __forceinline__ T ShuffleUp(T value, int distance) {
  return INFINI_OPS_WITH_ALL_LANES(__shfl_up, value, distance, kWarpWidth);
}

__device__ __forceinline__ bool AnyLane(bool condition) {
  return INFINI_OPS_WITH_ALL_LANES(__any, condition);
}

__device__ __forceinline__ int MaxOfLanes(int value) {
  for (int mask = kWarpWidth / 2; mask > 0; mask /= 2) {
    const int other = ShuffleXor(value, mask);
    value = other > value ? other : value;
  }
  return value;
}

__device__ __forceinline__ unsigned SumOfLanes(unsigned value) {
  for (int mask = kWarpWidth / 2; mask > 0; mask /= 2)
    value += ShuffleXor(value, mask);
  return value;
}

__device__ __forceinline__ float Divide(float a, float b) { return a / b; }
__device__ __forceinline__ float Reciprocal(float x) { return 1 / x; }

__device__ __forceinline__ uint4 LoadAndFetchAround(const void* from) {
  return *static_cast<const uint4*>(from);
}

__device__ __forceinline__ uint64_t Now() { return clock64(); }

__device__ __forceinline__ unsigned Opaque(unsigned word) { return word; }

__device__ __forceinline__ void GridDependencySync() {}

// Without these two features, kernels name what follows but never use it.
inline constexpr bool kEncodesFloat8 = false;
inline constexpr int kMaxClusterBlocks = 1;
template <bool kE4M3>
__device__ uint16_t EncodeFloat8(float first, float second);
class Mailbox;

inline int MaxClusterBlocks(int) { return kMaxClusterBlocks; }

using Error = INFINI_OPS_RUNTIME(Error_t);
using Stream = INFINI_OPS_RUNTIME(Stream_t);
inline constexpr Error kSuccess = INFINI_OPS_RUNTIME(Success);

inline const char* Describe(Error error) {
  static_cast<void>(INFINI_OPS_RUNTIME(GetLastError)());
  return INFINI_OPS_RUNTIME(GetErrorString)(error);
}

// Vendors name the struct in different ways. Returns 0 if it fails.
template <class Properties>
int SmCountBy(Error (*get)(Properties*, int), int device) {
  Properties properties;
  const Error error = get(&properties, device);
  if (error == kSuccess) return properties.multiProcessorCount;
  Describe(error);  // That clears it.
  return 0;
}

// It is 0 for a card that cannot be used, on which a launch then fails.
inline int SmCount(int device) {
  thread_local std::map<int, int> counts;  // Asking may take a millisecond.
  int& count = counts[device];
  if (count == 0)
    count = SmCountBy(INFINI_OPS_RUNTIME(GetDeviceProperties), device);
  return count;
}

template <class Work>
Error OnDevice(int device, Work work) {
  int current = 0;
  Error error = INFINI_OPS_RUNTIME(GetDevice)(&current);
  if (error != kSuccess) return error;
  if (current == device) return work();
  error = INFINI_OPS_RUNTIME(SetDevice)(device);
  if (error != kSuccess) return error;
  error = work();
  const Error restored = INFINI_OPS_RUNTIME(SetDevice)(current);
  return error != kSuccess ? error : restored;
}

inline Error Launch(const void* kernel, dim3 grid, dim3 block, int shared_bytes,
                    void** arguments, int device, void* stream) {
  return OnDevice(device, [&] {
    return INFINI_OPS_RUNTIME(LaunchKernel)(kernel, grid, block, arguments,
                                            shared_bytes,
                                            static_cast<Stream>(stream));
  });
}

}  // namespace plain
}  // namespace infini::ops::gpu::vendor

#undef INFINI_OPS_WITH_ALL_LANES

#endif  // INFINI_OPS_PLATFORMS_GPU_PLAIN_ADAPTER_CUH_
