// AMX's tile registers, as a block of 2 x 2 accumulators. Needs HasAmx().

#ifndef INFINI_OPS_PLATFORMS_CPU_AMX_TILES_H_
#define INFINI_OPS_PLATFORMS_CPU_AMX_TILES_H_

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "platforms/cpu/simd.h"

#if INFINI_OPS_COMPILES_AMX
namespace infini::ops::cpu::amx {

inline constexpr int64_t kWord = sizeof(float);
inline constexpr int64_t kSide =
    16;  // The most rows of a register, and words in one.

// The first registers of 2 x 2 for sums, 2 for rows and 2 for the panel.
inline constexpr int kSums = 0, kRows = 4, kPanel = 6;

// In assembly, since GCC's intrinsics do not say which memory they touch.
template <int kTile>
void Load(const void* from, int64_t stride) {
  asm volatile("tileloadd (%0,%1), %%tmm%c2" ::"r"(from), "r"(stride),
               "i"(kTile)
               : "memory");
}

// For what is not read again before it would leave the L1 cache.
template <int kTile>
void Stream(const void* from, int64_t stride) {
  asm volatile("tileloaddt1 (%0,%1), %%tmm%c2" ::"r"(from), "r"(stride),
               "i"(kTile)
               : "memory");
}

template <int kTile>
void Store(void* to, int64_t stride) {
  asm volatile("tilestored %%tmm%c2, (%0,%1)" ::"r"(to), "r"(stride), "i"(kTile)
               : "memory");
}

template <int kTile>
void Clear() {
  asm volatile("tilezero %%tmm%c0" ::"i"(kTile));
}

// Of bfloat16 to a float, or of int8 to an int32.
template <int kDown, int kAcross, class Sum = float>
void AddProduct() {
  constexpr int kTo = kSums + 2 * kDown + kAcross;
  if constexpr (std::is_same_v<Sum, float>) {
    asm volatile(
        "tdpbf16ps %%tmm%c0, %%tmm%c1, %%tmm%c2" ::"i"(kPanel + kAcross),
        "i"(kRows + kDown), "i"(kTo));
  } else {
    asm volatile("tdpbssd %%tmm%c0, %%tmm%c1, %%tmm%c2" ::"i"(kPanel + kAcross),
                 "i"(kRows + kDown), "i"(kTo));
  }
}

// Shapes the registers for `row_count` rows, and steps of `words`.
inline void Configure(int64_t row_count, int64_t words) {
  struct alignas(64) {
    uint8_t palette = 1;
    uint8_t reserved[15] = {};
    uint16_t bytes[16] = {};
    uint8_t rows[16] = {};
  } config;
  const auto shape = [&](int tile, int64_t rows, int64_t columns) {
    config.rows[tile] = rows;
    config.bytes[tile] = rows > 0 ? columns * kWord : 0;
  };
  for (int i = 0; i < 2; ++i) {
    const int64_t rows = std::clamp<int64_t>(row_count - i * kSide, 0, kSide);
    shape(kSums + 2 * i, rows, kSide);
    shape(kSums + 2 * i + 1, rows, kSide);
    shape(kRows + i, rows, words);
    shape(kPanel + i, words, kSide);
  }
  asm volatile("ldtilecfg %0" ::"m"(config));
}

inline void Release() { asm volatile("tilerelease"); }

}  // namespace infini::ops::cpu::amx
#endif  // INFINI_OPS_COMPILES_AMX

#endif  // INFINI_OPS_PLATFORMS_CPU_AMX_TILES_H_
