#include "platforms/cpu/amx.h"

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "platforms/cpu/simd.h"

namespace infini::ops::cpu {

#if INFINI_OPS_COMPILES_AMX
namespace {

constexpr int64_t kWord = sizeof(float);
constexpr int64_t kSide = 16;  // The most rows of a register, and words in one.

// The first registers of 2 x 2 for sums, 2 for rows and 2 for the panel.
constexpr int kSums = 0, kRows = 4, kPanel = 6;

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

template <int kDown, int kAcross>
void AddProduct() {
  asm volatile("tdpbf16ps %%tmm%c0, %%tmm%c1, %%tmm%c2" ::"i"(kPanel + kAcross),
               "i"(kRows + kDown), "i"(kSums + 2 * kDown + kAcross));
}

// Shapes the registers for `row_count` rows, and steps of `words`.
void Configure(int64_t row_count, int64_t words) {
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

// One or two registers' worth of rows, times as many columns from `left`.
template <bool kIsTall, bool kIsWide>
void MultiplyBlock(const AmxGemm p, int64_t left, bool adds) {
  const int64_t stride = p.width * kWord;
  const auto for_each_sum = [&](auto visit) {
    const auto at = [&](auto index) {
      visit(std::integral_constant<int, kSums + index>(),
            p.sums + left + (index / 2 * p.width + index % 2) * kSide);
    };
    at(std::integral_constant<int, 0>());
    if (kIsWide) at(std::integral_constant<int, 1>());
    if (kIsTall) at(std::integral_constant<int, 2>());
    if (kIsTall && kIsWide) at(std::integral_constant<int, 3>());
  };
  for_each_sum([&](auto tile, const float* sums) {
    adds ? Load<tile()>(sums, stride) : Clear<tile()>();
  });
  for (int64_t word = 0; word < p.depth; word += kSide) {
    const char* const rows = p.rows + word * kWord;
    const float* const panel = p.panel + word * p.width + left;
    Load<kRows>(rows, p.stride);
    Stream<kPanel>(panel, stride);
    AddProduct<0, 0>();
    if (kIsWide) {
      Stream<kPanel + 1>(panel + kSide, stride);
      AddProduct<0, 1>();
    }
    if (kIsTall) {
      Load<kRows + 1>(rows + kSide * p.stride, p.stride);
      AddProduct<1, 0>();
      if (kIsWide) AddProduct<1, 1>();
    }
  }
  for_each_sum([&](auto tile, float* sums) { Store<tile()>(sums, stride); });
}

// The depth is whole steps, or a single short one.
void MultiplySteps(const AmxGemm& p, bool adds) {
  Configure(p.row_count, p.depth % kSide ? p.depth : kSide);
  const bool is_tall = p.row_count > kSide;
  int64_t left = 0;
  for (; left + kSide < p.width; left += 2 * kSide) {
    is_tall ? MultiplyBlock<true, true>(p, left, adds)
            : MultiplyBlock<false, true>(p, left, adds);
  }
  if (left == p.width) return;
  is_tall ? MultiplyBlock<true, false>(p, left, adds)
          : MultiplyBlock<false, false>(p, left, adds);
}

}  // namespace

void MultiplyOnAmx(const AmxGemm& product) {
  const int64_t rest = product.depth % kSide, whole = product.depth - rest;
  AmxGemm part = product;
  part.depth = whole;
  if (whole > 0 || rest == 0) MultiplySteps(part, /*adds=*/false);
  if (rest > 0) {
    part.rows += whole * kWord;
    part.panel += whole * part.width;
    part.depth = rest;
    MultiplySteps(part, /*adds=*/whole > 0);
  }
  asm volatile("tilerelease");
}
#else
void MultiplyOnAmx(const AmxGemm&) {}
#endif

}  // namespace infini::ops::cpu
