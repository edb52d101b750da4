// wgmma, the asynchronous MMA of a warpgroup of four warps. Only sm_90a has it.
// Each warp holds 16 of the 64 rows, laid out as in mma.cuh.
//
// An operand in shared memory is made of rows of 128 bytes, whose 16-byte packs
// are swizzled: pack p of row r lies at `p ^ r % 8`. Row 0 is aligned to 1024.

#ifndef INFINI_OPS_PLATFORMS_NVIDIA_WGMMA_CUH_
#define INFINI_OPS_PLATFORMS_NVIDIA_WGMMA_CUH_

#include <cstdint>
#include <type_traits>

#include "platforms/nvidia/adapter.cuh"

namespace infini::ops::gpu::vendor {

inline constexpr int kWarpgroupThreads = 4 * kWarpWidth;

// Names an operand in shared memory.
class Operand {
 public:
  // If it is read transposed and has over 64 columns, each further 64 follow
  // after `panel_bytes`.
  __device__ __forceinline__ explicit Operand(uint32_t address,
                                              uint32_t panel_bytes = 16)
      : low_(address % (1 << 18) / 16 | panel_bytes / 16 << 16) {}

  __device__ __forceinline__ Operand operator+(uint32_t bytes) const {
    Operand moved = *this;
    moved.low_ += bytes / 16;
    return moved;
  }

  __device__ __forceinline__ uint64_t descriptor() const {
    constexpr uint64_t kEightRowsApart = uint64_t{1024 / 16} << 32;
    constexpr uint64_t kSwizzles128Bytes = uint64_t{1} << 62;
    return low_ | kEightRowsApart | kSwizzles128Bytes;
  }

 private:
  uint32_t low_;
};

// Comes before wgmmas whose registers other instructions have touched.
__device__ __forceinline__ void WgmmaFence() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

// Closes the group of wgmmas since the last one.
__device__ __forceinline__ void WgmmaCommit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits for all groups but the latest `kPending`.
template <int kPending>
__device__ __forceinline__ void WgmmaWait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

// Keeps the compiler from moving any use of the registers past this point. It
// does not know that a wgmma goes on after its instruction.
template <int kCount>
__device__ __forceinline__ void FenceOperands(float (&registers)[kCount]) {
#pragma unroll
  for (float& value : registers) asm volatile("" : "+f"(value)::"memory");
}

template <int kCount>
__device__ __forceinline__ void FenceOperands(int32_t (&registers)[kCount]) {
#pragma unroll
  for (int32_t& value : registers) asm volatile("" : "+r"(value)::"memory");
}

template <int kCount>
__device__ __forceinline__ void FenceOperands(
    uint32_t (&registers)[kCount][4]) {
#pragma unroll
  for (int i = 0; i < 4 * kCount; ++i)
    asm volatile("" : "+r"(registers[i / 4][i % 4])::"memory");
}

// A warpgroup gives up registers of each thread, or waits to take some.
template <int kCount>
__device__ __forceinline__ void ShrinkRegistersTo() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kCount));
}

template <int kCount>
__device__ __forceinline__ void GrowRegistersTo() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kCount));
}

// The sums are the first operands, one for each two columns.
#define INFINI_OPS_SUMS_8(as, i)                                  \
  as(sums[i]), as(sums[i + 1]), as(sums[i + 2]), as(sums[i + 3]), \
      as(sums[i + 4]), as(sums[i + 5]), as(sums[i + 6]), as(sums[i + 7])
#define INFINI_OPS_SUMS_32(as, i)                         \
  INFINI_OPS_SUMS_8(as, i), INFINI_OPS_SUMS_8(as, i + 8), \
      INFINI_OPS_SUMS_8(as, i + 16), INFINI_OPS_SUMS_8(as, i + 24)
#define INFINI_OPS_NAMES_32                                                \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, " \
  "%30, %31"
#define INFINI_OPS_NAMES_40 \
  INFINI_OPS_NAMES_32 ", %32, %33, %34, %35, %36, %37, %38, %39"
#define INFINI_OPS_NAMES_48 \
  INFINI_OPS_NAMES_40 ", %40, %41, %42, %43, %44, %45, %46, %47"
#define INFINI_OPS_NAMES_64                                        \
  INFINI_OPS_NAMES_48                                              \
  ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, " \
  "%60, %61, %62, %63"

// `adds` says whether the sums are kept. The operands end in that, the signs of
// `a` and `b`, and whether each that is in shared memory is transposed.
// clang-format off
#define INFINI_OPS_WGMMA_OF(types, shape, adds, operands, ...)             \
  asm volatile(                                                            \
      "{ .reg .pred adds; setp.ne.b32 adds, " adds ", 0; "                 \
      "wgmma.mma_async.sync.aligned." shape types " "                      \
      operands "; }" : __VA_ARGS__)
#define INFINI_OPS_WGMMA(...)                           \
  if constexpr (std::is_same_v<T, Float16>) {           \
    INFINI_OPS_WGMMA_OF(".f32.f16.f16", __VA_ARGS__);   \
  } else {                                              \
    INFINI_OPS_WGMMA_OF(".f32.bf16.bf16", __VA_ARGS__); \
  }

// Starts `sums = a * transpose(b)`, or with `adds`, `+=`. `a` has 64 rows and
// `b` has `kColumns`, and 16 elements of each are read.
template <class T, int kColumns>
__device__ __forceinline__ void Wgmma(float* sums, Operand a, Operand b,
                                      bool adds) {
  if constexpr (kColumns == 64) {
    INFINI_OPS_WGMMA("m64n64k16", "%34",
        "{" INFINI_OPS_NAMES_32 "}, %32, %33, adds, 1, 1, 0, 0",
        INFINI_OPS_SUMS_32("+f", 0)
        : "l"(a.descriptor()), "l"(b.descriptor()), "r"(+adds));
  } else if constexpr (kColumns == 80) {
    INFINI_OPS_WGMMA("m64n80k16", "%42",
        "{" INFINI_OPS_NAMES_40 "}, %40, %41, adds, 1, 1, 0, 0",
        INFINI_OPS_SUMS_32("+f", 0), INFINI_OPS_SUMS_8("+f", 32)
        : "l"(a.descriptor()), "l"(b.descriptor()), "r"(+adds));
  } else if constexpr (kColumns == 96) {
    INFINI_OPS_WGMMA("m64n96k16", "%50",
        "{" INFINI_OPS_NAMES_48 "}, %48, %49, adds, 1, 1, 0, 0",
        INFINI_OPS_SUMS_32("+f", 0), INFINI_OPS_SUMS_8("+f", 32),
        INFINI_OPS_SUMS_8("+f", 40)
        : "l"(a.descriptor()), "l"(b.descriptor()), "r"(+adds));
  } else {
    static_assert(kColumns == 128);
    INFINI_OPS_WGMMA("m64n128k16", "%66",
        "{" INFINI_OPS_NAMES_64 "}, %64, %65, adds, 1, 1, 0, 0",
        INFINI_OPS_SUMS_32("+f", 0), INFINI_OPS_SUMS_32("+f", 32)
        : "l"(a.descriptor()), "l"(b.descriptor()), "r"(+adds));
  }
}

// The same for int8, of which 32 elements are read.
template <class T, int kColumns>
__device__ __forceinline__ void Wgmma(int32_t* sums, Operand a, Operand b,
                                      bool adds) {
  static_assert(std::is_same_v<T, int8_t> && (kColumns == 64 || kColumns == 128));
  if constexpr (kColumns == 64) {
    INFINI_OPS_WGMMA_OF(".s32.s8.s8", "m64n64k32", "%34",
        "{" INFINI_OPS_NAMES_32 "}, %32, %33, adds",
        INFINI_OPS_SUMS_32("+r", 0)
        : "l"(a.descriptor()), "l"(b.descriptor()), "r"(+adds));
  } else {
    INFINI_OPS_WGMMA_OF(".s32.s8.s8", "m64n128k32", "%66",
        "{" INFINI_OPS_NAMES_64 "}, %64, %65, adds",
        INFINI_OPS_SUMS_32("+r", 0), INFINI_OPS_SUMS_32("+r", 32)
        : "l"(a.descriptor()), "l"(b.descriptor()), "r"(+adds));
  }
}

// Starts `sums += a * b`, for 64 x 16 in `a` and 16 rows of `b`. With
// `kTransposed`, `b` is as above.
template <class T, int kColumns, bool kTransposed = false>
__device__ __forceinline__ void Wgmma(float* sums, const uint32_t (&a)[4],
                                      Operand b) {
  static_assert(kColumns == 64 || kColumns == 128);
  if constexpr (kColumns == 64) {
    INFINI_OPS_WGMMA("m64n64k16", "1",
        "{" INFINI_OPS_NAMES_32 "}, {%32, %33, %34, %35}, %36, adds, 1, 1, %37",
        INFINI_OPS_SUMS_32("+f", 0)
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b.descriptor()),
          "n"(+!kTransposed));
  } else {
    INFINI_OPS_WGMMA("m64n128k16", "1",
        "{" INFINI_OPS_NAMES_64 "}, {%64, %65, %66, %67}, %68, adds, 1, 1, %69",
        INFINI_OPS_SUMS_32("+f", 0), INFINI_OPS_SUMS_32("+f", 32)
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b.descriptor()),
          "n"(+!kTransposed));
  }
}
// clang-format on

#undef INFINI_OPS_SUMS_8
#undef INFINI_OPS_SUMS_32
#undef INFINI_OPS_NAMES_32
#undef INFINI_OPS_NAMES_40
#undef INFINI_OPS_NAMES_48
#undef INFINI_OPS_NAMES_64
#undef INFINI_OPS_WGMMA
#undef INFINI_OPS_WGMMA_OF

}  // namespace infini::ops::gpu::vendor

#endif  // INFINI_OPS_PLATFORMS_NVIDIA_WGMMA_CUH_
