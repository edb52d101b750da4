#include <array>
#include <cstdint>

#include "ops/kernels/moe/sum.h"
#include "platforms/gpu/tasks.cuh"
#include "platforms/portable/kernel.h"

namespace infini::ops::gpu {
namespace {

enum Operand { kOutput, kInput, kIds };

template <class T, int kSize>
struct SumTerms {
  using Elements = Pack<T, kSize>;
  using Sums = std::array<float, kSize>;

  static constexpr int kOperands = 3;
  static constexpr int kUnroll = 1;
  static constexpr int kTogether = 8;  // Loads in flight.

  INFINI_OPS_INLINE Sums Load(const Addresses<3>& at) const {
    Sums sums = {};
    const char* from = at[kInput];
#pragma unroll 1
    for (int64_t first = 0; first < terms.count; first += kTogether) {
      const int count = std::min<int64_t>(terms.count - first, +kTogether);
      unsigned counted = (1 << count) - 1;
      if (terms.ids.first.data) {
#pragma unroll
        for (int i = 0; i < kTogether; ++i) {
          if (i < count && !terms.Counts(at[kIds], first + i))
            counted ^= 1 << i;
        }
      }
      Elements packs[kTogether] = {};
#pragma unroll
      for (int i = 0; i < kTogether; ++i, from += terms.term_stride) {
        if (counted >> i & 1) packs[i] = Elements::Load(from);
      }
#pragma unroll
      for (const Elements& loaded : packs) {
        const Elements pack = loaded.Now();
#pragma unroll
        for (int k = 0; k < kSize; ++k) sums[k] += CastTo<float>(pack[k]);
      }
    }
    return sums;
  }

  INFINI_OPS_INLINE void Store(const Addresses<3>& at, const Sums& sums) const {
    Elements::From([&](int k) {
      return CastTo<T>(sums[k]);
    }).Store(at[kOutput]);
  }

  Terms terms;
};

template <class T>
Status SumPiece(const Terms& terms, const Piece& piece) {
  constexpr int kSize = kPackSize<T>;
  // A token's worth ends sooner with a thread for each element.
  constexpr int64_t kFew = 1 << 14;
  if (piece.size() > kFew && terms.width % kSize == 0 &&
      terms.term_stride % kPackBytes == 0 && piece.HasPacks<T>(kOutput) &&
      piece.HasPacks<T>(kInput))
    return LaunchTask(terms.device, SumTerms<T, kSize>{terms},
                      piece.InPacksOf(kSize));
  return LaunchTask(terms.device, SumTerms<T, 1>{terms}, piece);
}

}  // namespace

Status SumChoices(const Terms& terms) {
  if (terms.tokens == 0 || terms.width == 0) return {};
  const View2D &output = terms.output, &input = terms.input;
  auto* sum = SumPiece<float>;
  VisitDataType<kHalves>(input.first.dtype, [&](auto dtype) {
    sum = SumPiece<Element<decltype(dtype)::value>>;
  });
  const Piece whole{
      {output.first.data, input.first.data, terms.ids.first.data},
      /*rank=*/2,
      {{terms.width, {output.first.stride, input.first.stride}},
       {terms.tokens, {output.stride, input.stride, terms.ids.stride}}}};
  return SplitPiece(whole,
                    [&](const Piece& piece) { return sum(terms, piece); });
}

}  // namespace infini::ops::gpu
