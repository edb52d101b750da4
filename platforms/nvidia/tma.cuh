// TMA, Hopper's copy engine, which loads boxes of a tensor to shared memory.

#ifndef INFINI_OPS_PLATFORMS_NVIDIA_TMA_CUH_
#define INFINI_OPS_PLATFORMS_NVIDIA_TMA_CUH_

#include <array>
#include <cstdint>
#include <optional>

#include "platforms/nvidia/adapter.cuh"
#include "platforms/nvidia/barrier.cuh"
#include "platforms/nvidia/streaming.cuh"

namespace infini::ops::gpu::vendor {

// A kernel takes it in a `__grid_constant__` parameter.
using TensorMap = CUtensorMap;

// Maps a tensor of 16-bit elements, innermost dimension first. That one is
// dense, and `strides` has the others' in bytes. A box's innermost size is 64,
// and it is swizzled as wgmma reads it. Returns none if the driver refuses.
template <size_t kRank>
std::optional<TensorMap> MapTensor(int device, void* data,
                                   std::array<int64_t, kRank> sizes,
                                   std::array<int64_t, kRank - 1> strides,
                                   std::array<int, kRank> box) {
  static const auto encode = DriverFunction<decltype(cuTensorMapEncodeTiled)>(
      "cuTensorMapEncodeTiled");
  const cuuint32_t steps[] = {1, 1, 1, 1, 1};
  const auto as_unsigned = [](const int64_t* numbers) {
    return reinterpret_cast<const cuuint64_t*>(numbers);
  };
  TensorMap map;
  if (!encode || OnDevice(device, [&] {
        const CUresult result =
            encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT16, kRank, data,
                   as_unsigned(sizes.data()), as_unsigned(strides.data()),
                   reinterpret_cast<const cuuint32_t*>(box.data()), steps,
                   CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                   CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
                   CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
        return result == CUDA_SUCCESS ? kSuccess : cudaErrorInvalidValue;
      }))
    return std::nullopt;
  return map;
}

__device__ __forceinline__ void PrefetchMap(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
}

// Starts to copy the box whose corner is at the four indexes, with zeros for
// what lies outside the tensor. All of its bytes count towards `barrier`.
__device__ __forceinline__ void TmaLoad(uint32_t to, const TensorMap& map,
                                        int i0, int i1, int i2, int i3,
                                        Barrier& barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.tile"
      ".mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(
          to),
      "l"(&map), "r"(i0), "r"(i1), "r"(i2), "r"(i3), "r"(barrier.address())
      : "memory");
}

// Asks the L2 cache for such a box.
__device__ __forceinline__ void TmaPrefetch(const TensorMap& map, int i0,
                                            int i1, int i2, int i3) {
  asm volatile(
      "cp.async.bulk.prefetch.tensor.4d.L2.global.tile [%0, {%1, %2, %3, "
      "%4}];" ::"l"(&map),
      "r"(i0), "r"(i1), "r"(i2), "r"(i3));
}

// The same load for an array of whole aligned packs, which needs no map.
__device__ __forceinline__ void TmaLoad(uint32_t to, const void* from,
                                        int bytes, Barrier& barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1], %2, [%3];" ::"r"(to),
      "l"(from), "r"(bytes), "r"(barrier.address())
      : "memory");
}

// The same two loads with a cache `policy`. Here the map has five dimensions.
__device__ __forceinline__ void TmaLoad(uint32_t to, const TensorMap& map,
                                        const int (&corner)[5],
                                        Barrier& barrier, CachePolicy policy) {
  asm volatile(
      "cp.async.bulk.tensor.5d.shared::cluster.global.tile"
      ".mbarrier::complete_tx::bytes.L2::cache_hint "
      "[%0], [%1, {%2, %3, %4, %5, %6}], [%7], %8;" ::"r"(to),
      "l"(&map), "r"(corner[0]), "r"(corner[1]), "r"(corner[2]), "r"(corner[3]),
      "r"(corner[4]), "r"(barrier.address()), "l"(policy.bits)
      : "memory");
}

__device__ __forceinline__ void TmaLoad(uint32_t to, const void* from,
                                        int bytes, Barrier& barrier,
                                        CachePolicy policy) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".L2::cache_hint [%0], [%1], %2, [%3], %4;" ::"r"(to),
      "l"(from), "r"(bytes), "r"(barrier.address()), "l"(policy.bits)
      : "memory");
}

}  // namespace infini::ops::gpu::vendor

#endif  // INFINI_OPS_PLATFORMS_NVIDIA_TMA_CUH_
