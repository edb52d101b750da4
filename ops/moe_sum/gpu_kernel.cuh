#include <algorithm>
#include <cstdint>

#include "ops/moe_sum/terms.h"
#include "platforms/gpu/pack.cuh"
#include "platforms/portable/kernel.h"
#include "platforms/portable/rounding.h"

INFINI_OPS_BEGIN_KERNEL

constexpr int kThreads = 128;

template <class T>
INFINI_OPS_INLINE void SumPack(const Terms& terms, int64_t token,
                               int64_t start) {
  constexpr int kTogether = 8;  // Loads in flight.
  const int64_t rest = terms.width - start;
  float sums[kPackSize<T>] = {};
  for (int64_t first = 0; first < terms.count; first += kTogether) {
    Pack<T> packs[kTogether];
#pragma unroll
    for (int i = 0; i < kTogether; ++i) {
      const int64_t term = first + i;
      packs[i] = term < terms.count && terms.Counts(token, term)
                     ? LoadFirst<T>(terms.At(token, term).From(start), rest)
                     : BitCast<Pack<T>>(uint4{});
    }
#pragma unroll
    for (const Pack<T>& loaded : packs) {
      const Pack<T> pack = loaded.Now();
#pragma unroll
      for (int k = 0; k < kPackSize<T>; ++k) sums[k] += CastTo<float>(pack[k]);
    }
  }
  StoreFirst(Pack<T>::From([&](int k) { return CastTo<T>(sums[k]); }),
             terms.output[token].From(start), rest);
}

// A row takes `across` blocks.
template <class T>
__global__ void __launch_bounds__(kThreads)
    SumTerms(const Terms terms, const int64_t across) {
  vendor::AwaitEarlierKernels();
  for (int64_t i = blockIdx.x; i < terms.tokens * across; i += gridDim.x) {
    const int64_t start = (i % across * kThreads + threadIdx.x) * kPackSize<T>;
    if (start < terms.width) SumPack<T>(terms, i / across, start);
  }
}

class MoeSumKernel final : public Kernel<MoeSum> {
 public:
  explicit MoeSumKernel(const Args& args)
      : across_(DivideUp(args.output.size(1) * SizeOf(args.output.dtype()),
                         kThreads * kPackBytes)) {
    VisitDataType<MoeSum::kDataTypes>(args.input.dtype(), [&](auto dtype) {
      kernel_ = SumTerms<Element<decltype(dtype)::value>>;
    });
  }

  Status Run(const Args& args) const override {
    if (args.output.numel() == 0) return {};
    return Launch(args.output.device().index(), kernel_,
                  GridFor(args.output.size(0) * across_), kThreads, Terms(args),
                  across_);
  }

 private:
  int64_t across_;
  void (*kernel_)(Terms, int64_t) = nullptr;
};

INFINI_OPS_END_KERNEL
