// wgmma, the asynchronous MMA of a warpgroup of four warps. Only sm_90a has it.
// Each warp holds 16 of the 64 rows, laid out as in mma.cuh.
//
// An operand in shared memory is made of rows of 128 bytes, whose 16-byte packs
// are swizzled: pack p of row r lies at `p ^ r % 8`. Row 0 is aligned to 1024.

#ifndef INFINI_OPS_PLATFORMS_NVIDIA_WGMMA_CUH_
#define INFINI_OPS_PLATFORMS_NVIDIA_WGMMA_CUH_

#include <cstdint>
#include <type_traits>

#include "platforms/nvidia/mma.cuh"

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

namespace internal {

template <int kColumns>
struct WgmmaOf;

// clang-format off
// The sums are an instruction's first operands, one for each two columns.
#define INFINI_OPS_SUMS_FROM(as, i)                               \
  as(sums[i]), as(sums[i + 1]), as(sums[i + 2]), as(sums[i + 3]), \
  as(sums[i + 4]), as(sums[i + 5]), as(sums[i + 6]), as(sums[i + 7])
#define INFINI_OPS_8_SUMS(as) INFINI_OPS_SUMS_FROM(as, 0)
#define INFINI_OPS_16_SUMS(as) INFINI_OPS_8_SUMS(as), INFINI_OPS_SUMS_FROM(as, 8)
#define INFINI_OPS_24_SUMS(as) INFINI_OPS_16_SUMS(as), INFINI_OPS_SUMS_FROM(as, 16)
#define INFINI_OPS_32_SUMS(as) INFINI_OPS_24_SUMS(as), INFINI_OPS_SUMS_FROM(as, 24)
#define INFINI_OPS_40_SUMS(as) INFINI_OPS_32_SUMS(as), INFINI_OPS_SUMS_FROM(as, 32)
#define INFINI_OPS_48_SUMS(as) INFINI_OPS_40_SUMS(as), INFINI_OPS_SUMS_FROM(as, 40)
#define INFINI_OPS_56_SUMS(as) INFINI_OPS_48_SUMS(as), INFINI_OPS_SUMS_FROM(as, 48)
#define INFINI_OPS_64_SUMS(as) INFINI_OPS_56_SUMS(as), INFINI_OPS_SUMS_FROM(as, 56)
#define INFINI_OPS_72_SUMS(as) INFINI_OPS_64_SUMS(as), INFINI_OPS_SUMS_FROM(as, 64)
#define INFINI_OPS_80_SUMS(as) INFINI_OPS_72_SUMS(as), INFINI_OPS_SUMS_FROM(as, 72)
#define INFINI_OPS_88_SUMS(as) INFINI_OPS_80_SUMS(as), INFINI_OPS_SUMS_FROM(as, 80)
#define INFINI_OPS_96_SUMS(as) INFINI_OPS_88_SUMS(as), INFINI_OPS_SUMS_FROM(as, 88)
#define INFINI_OPS_104_SUMS(as) INFINI_OPS_96_SUMS(as), INFINI_OPS_SUMS_FROM(as, 96)
#define INFINI_OPS_112_SUMS(as) INFINI_OPS_104_SUMS(as), INFINI_OPS_SUMS_FROM(as, 104)
#define INFINI_OPS_120_SUMS(as) INFINI_OPS_112_SUMS(as), INFINI_OPS_SUMS_FROM(as, 112)
#define INFINI_OPS_128_SUMS(as) INFINI_OPS_120_SUMS(as), INFINI_OPS_SUMS_FROM(as, 120)
#define INFINI_OPS_8_NAMES "%0, %1, %2, %3, %4, %5, %6, %7"
#define INFINI_OPS_16_NAMES INFINI_OPS_8_NAMES ", %8, %9, %10, %11, %12, %13, %14, %15"
#define INFINI_OPS_24_NAMES INFINI_OPS_16_NAMES ", %16, %17, %18, %19, %20, %21, %22, %23"
#define INFINI_OPS_32_NAMES INFINI_OPS_24_NAMES ", %24, %25, %26, %27, %28, %29, %30, %31"
#define INFINI_OPS_40_NAMES INFINI_OPS_32_NAMES ", %32, %33, %34, %35, %36, %37, %38, %39"
#define INFINI_OPS_48_NAMES INFINI_OPS_40_NAMES ", %40, %41, %42, %43, %44, %45, %46, %47"
#define INFINI_OPS_56_NAMES INFINI_OPS_48_NAMES ", %48, %49, %50, %51, %52, %53, %54, %55"
#define INFINI_OPS_64_NAMES INFINI_OPS_56_NAMES ", %56, %57, %58, %59, %60, %61, %62, %63"
#define INFINI_OPS_72_NAMES INFINI_OPS_64_NAMES ", %64, %65, %66, %67, %68, %69, %70, %71"
#define INFINI_OPS_80_NAMES INFINI_OPS_72_NAMES ", %72, %73, %74, %75, %76, %77, %78, %79"
#define INFINI_OPS_88_NAMES INFINI_OPS_80_NAMES ", %80, %81, %82, %83, %84, %85, %86, %87"
#define INFINI_OPS_96_NAMES INFINI_OPS_88_NAMES ", %88, %89, %90, %91, %92, %93, %94, %95"
#define INFINI_OPS_104_NAMES INFINI_OPS_96_NAMES ", %96, %97, %98, %99, %100, %101, %102, %103"
#define INFINI_OPS_112_NAMES INFINI_OPS_104_NAMES ", %104, %105, %106, %107, %108, %109, %110, %111"
#define INFINI_OPS_120_NAMES INFINI_OPS_112_NAMES ", %112, %113, %114, %115, %116, %117, %118, %119"
#define INFINI_OPS_128_NAMES INFINI_OPS_120_NAMES ", %120, %121, %122, %123, %124, %125, %126, %127"

// After the predicate `adds` come the signs of `a` and `b`, and whether each
// that is in shared memory is transposed, where the type has those.
#define INFINI_OPS_WGMMA(columns, count, form, as, adds, rest, ...)        \
  asm volatile(                                                            \
      "{ .reg .pred adds; setp.ne.b32 adds, %" #adds ", 0; "               \
      "wgmma.mma_async.sync.aligned.m64n" #columns form                    \
      " {" INFINI_OPS_##count##_NAMES "}, " rest "; }"                     \
      : INFINI_OPS_##count##_SUMS(as) : __VA_ARGS__)

// `n1` to `n6` are the numbers that follow `count`.
#define INFINI_OPS_DEFINE_WGMMA(columns, count, n1, n2, n3, n4, n5, n6)    \
  template <>                                                              \
  struct WgmmaOf<columns> {                                                \
    template <class T, class Sum>                                          \
    static __device__ __forceinline__ void Run(Sum* sums, uint64_t a,      \
                                               uint64_t b, int adds) {     \
      if constexpr (std::is_same_v<T, Float16>) {                          \
        INFINI_OPS_WGMMA(columns, count, "k16.f32.f16.f16", "+f", n2,      \
            "%" #count ", %" #n1 ", adds, 1, 1, 0, 0",                     \
            "l"(a), "l"(b), "r"(adds));                                    \
      } else if constexpr (std::is_same_v<T, BFloat16>) {                  \
        INFINI_OPS_WGMMA(columns, count, "k16.f32.bf16.bf16", "+f", n2,    \
            "%" #count ", %" #n1 ", adds, 1, 1, 0, 0",                     \
            "l"(a), "l"(b), "r"(adds));                                    \
      } else if constexpr (std::is_same_v<T, E4M3>) {                      \
        INFINI_OPS_WGMMA(columns, count, "k32.f32.e4m3.e4m3", "+f", n2,    \
            "%" #count ", %" #n1 ", adds, 1, 1",                           \
            "l"(a), "l"(b), "r"(adds));                                    \
      } else {                                                             \
        static_assert(std::is_same_v<T, int8_t>);                          \
        INFINI_OPS_WGMMA(columns, count, "k32.s32.s8.s8", "+r", n2,        \
            "%" #count ", %" #n1 ", adds",                                 \
            "l"(a), "l"(b), "r"(adds));                                    \
      }                                                                    \
    }                                                                      \
                                                                           \
    template <class T, int kTransposes>                                    \
    static __device__ __forceinline__ void Run(                            \
        float* sums, const uint32_t (&a)[4], uint64_t b, int adds) {       \
      if constexpr (std::is_same_v<T, Float16>) {                          \
        INFINI_OPS_WGMMA(columns, count, "k16.f32.f16.f16", "+f", n5,      \
            INFINI_OPS_A_AND_B(count, n1, n2, n3, n4) ", %" #n6,           \
            INFINI_OPS_REGISTERS);                                         \
      } else if constexpr (std::is_same_v<T, BFloat16>) {                  \
        INFINI_OPS_WGMMA(columns, count, "k16.f32.bf16.bf16", "+f", n5,    \
            INFINI_OPS_A_AND_B(count, n1, n2, n3, n4) ", %" #n6,           \
            INFINI_OPS_REGISTERS);                                         \
      } else {                                                             \
        static_assert(std::is_same_v<T, E4M3> && !kTransposes);            \
        INFINI_OPS_WGMMA(columns, count, "k32.f32.e4m3.e4m3", "+f", n5,    \
            INFINI_OPS_A_AND_B(count, n1, n2, n3, n4),                     \
            INFINI_OPS_REGISTERS);                                         \
      }                                                                    \
    }                                                                      \
  }
#define INFINI_OPS_A_AND_B(a0, a1, a2, a3, b) \
  "{%" #a0 ", %" #a1 ", %" #a2 ", %" #a3 "}, %" #b ", adds, 1, 1"
#define INFINI_OPS_REGISTERS \
  "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(adds), "n"(kTransposes)

INFINI_OPS_DEFINE_WGMMA(32, 16, 17, 18, 19, 20, 21, 22);
INFINI_OPS_DEFINE_WGMMA(48, 24, 25, 26, 27, 28, 29, 30);
INFINI_OPS_DEFINE_WGMMA(64, 32, 33, 34, 35, 36, 37, 38);
INFINI_OPS_DEFINE_WGMMA(80, 40, 41, 42, 43, 44, 45, 46);
INFINI_OPS_DEFINE_WGMMA(96, 48, 49, 50, 51, 52, 53, 54);
INFINI_OPS_DEFINE_WGMMA(112, 56, 57, 58, 59, 60, 61, 62);
INFINI_OPS_DEFINE_WGMMA(128, 64, 65, 66, 67, 68, 69, 70);
INFINI_OPS_DEFINE_WGMMA(144, 72, 73, 74, 75, 76, 77, 78);
INFINI_OPS_DEFINE_WGMMA(160, 80, 81, 82, 83, 84, 85, 86);
INFINI_OPS_DEFINE_WGMMA(176, 88, 89, 90, 91, 92, 93, 94);
INFINI_OPS_DEFINE_WGMMA(192, 96, 97, 98, 99, 100, 101, 102);
INFINI_OPS_DEFINE_WGMMA(208, 104, 105, 106, 107, 108, 109, 110);
INFINI_OPS_DEFINE_WGMMA(224, 112, 113, 114, 115, 116, 117, 118);
INFINI_OPS_DEFINE_WGMMA(240, 120, 121, 122, 123, 124, 125, 126);
INFINI_OPS_DEFINE_WGMMA(256, 128, 129, 130, 131, 132, 133, 134);
// clang-format on

}  // namespace internal

// Starts `sums = a * transpose(b)`, or with `adds`, `+=`. `a` has 64 rows and
// `b` has `kColumns`, and 32 bytes of each are read. int8 has sums of int32.
template <class T, int kColumns, class Sum>
__device__ __forceinline__ void Wgmma(Sum* sums, Operand a, Operand b,
                                      bool adds) {
  internal::WgmmaOf<kColumns>::template Run<T>(sums, a.descriptor(),
                                               b.descriptor(), adds);
}

// Starts `sums += a * b`, for 64 x 16 in `a` and 16 rows of `b`. With
// `kTransposed`, which float8 needs, `b` is as above.
template <class T, int kColumns, bool kTransposed = false>
__device__ __forceinline__ void Wgmma(float* sums, const uint32_t (&a)[4],
                                      Operand b, bool adds = true) {
  internal::WgmmaOf<kColumns>::template Run<T, !kTransposed>(
      sums, a, b.descriptor(), adds);
}

}  // namespace infini::ops::gpu::vendor

#endif  // INFINI_OPS_PLATFORMS_NVIDIA_WGMMA_CUH_
