#include "platforms/cpu/amx.h"

#include <cstdint>
#include <type_traits>

#include "platforms/cpu/amx_tiles.h"

namespace infini::ops::cpu {

#if INFINI_OPS_COMPILES_AMX
namespace amx {
namespace {

// One or two registers' worth of rows, times as many columns from `left`.
template <bool kIsTall, bool kIsWide, class Sum>
void MultiplyBlock(const AmxGemmOf<Sum> p, int64_t left, bool adds) {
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
  for_each_sum([&](auto tile, const Sum* sums) {
    adds ? Load<tile()>(sums, stride) : Clear<tile()>();
  });
  for (int64_t word = 0; word < p.depth; word += kSide) {
    const char* const rows = p.rows + word * kWord;
    const Sum* const panel = p.panel + word * p.width + left;
    Load<kRows>(rows, p.stride);
    Stream<kPanel>(panel, stride);
    AddProduct<0, 0, Sum>();
    if (kIsWide) {
      Stream<kPanel + 1>(panel + kSide, stride);
      AddProduct<0, 1, Sum>();
    }
    if (kIsTall) {
      Load<kRows + 1>(rows + kSide * p.stride, p.stride);
      AddProduct<1, 0, Sum>();
      if (kIsWide) AddProduct<1, 1, Sum>();
    }
  }
  for_each_sum([&](auto tile, Sum* sums) { Store<tile()>(sums, stride); });
}

// The depth is whole steps, or a single short one.
template <class Sum>
void MultiplySteps(const AmxGemmOf<Sum>& p, bool adds) {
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

template <class Sum>
void Multiply(const AmxGemmOf<Sum>& product) {
  const int64_t rest = product.depth % kSide, whole = product.depth - rest;
  AmxGemmOf<Sum> part = product;
  part.depth = whole;
  if (whole > 0 || rest == 0) MultiplySteps(part, /*adds=*/false);
  if (rest > 0) {
    part.rows += whole * kWord;
    part.panel += whole * part.width;
    part.depth = rest;
    MultiplySteps(part, /*adds=*/whole > 0);
  }
  Release();
}

}  // namespace
}  // namespace amx

void MultiplyOnAmx(const AmxGemm& product) { amx::Multiply(product); }
void MultiplyOnAmx(const AmxInt8Gemm& product) { amx::Multiply(product); }
#else
void MultiplyOnAmx(const AmxGemm&) {}
void MultiplyOnAmx(const AmxInt8Gemm&) {}
#endif

}  // namespace infini::ops::cpu
