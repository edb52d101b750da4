// No include guard: gemm.cc reads this once per instruction set.

#include <algorithm>
#include <cstdint>

#include "ops/kernels/gemm/gemm.h"
#include "platforms/cpu/skinny_gemm-inl.h"

INFINI_OPS_BEGIN_KERNEL

// A rectangle in one matrix of `out`.
struct Patch {
  int64_t batch;
  int64_t top;
  int64_t left;
  int64_t rows;
  int64_t columns;
};

// Writes a patch from its dot products, whose rows are whole vectors.
template <DataType kDtype, class Sum>
HWY_NOINLINE void Epilogue(const GemmProblem& gemm, Patch patch,
                           Rows<Sum> sums) {
  using T = Element<kDtype>;
  const Tag<Sum> tag;
  const auto alpha = hn::Set(tag, gemm.k > 0 ? gemm.alpha : 1);
  const auto beta = hn::Set(tag, gemm.beta);
  const Matrices c = gemm.c, out = gemm.out;
  const bool is_direct = out.column_stride == sizeof(T);
  Buffer buffer;
  for (int64_t done = 0; done < patch.columns; done += kBlock) {
    const int64_t length = std::min(kBlock, patch.columns - done);
    for (int64_t row = 0; row < patch.rows; ++row) {
      const auto view = [&](const Matrices& of) {
        return View1D{of.At(patch.batch, patch.top + row, patch.left + done),
                      of.column_stride, kDtype};
      };
      const Sum* from = sums[row] + done;
      const bool repeats = c.data && c.column_stride == 0;
      const T* addends = c.data && !repeats
                             ? AsArray<kDtype>(view(c), length, buffer)
                             : nullptr;
      const auto repeated =
          repeats ? hn::BroadcastLane<0>(
                        Load(reinterpret_cast<const T*>(view(c).data), 1))
                  : hn::Zero(tag);
      T* to = reinterpret_cast<T*>(is_direct ? view(out).data : buffer.bytes);
      ForEachVector<kLanes<T>>(
          length, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
            auto sum = alpha * hn::LoadU(tag, from + i);
            if (addends) sum = hn::MulAdd(beta, Load(addends + i, lanes), sum);
            if (repeats) sum = hn::MulAdd(beta, repeated, sum);
            Store(sum, to + i, lanes);
          });
      if (!is_direct) Convert(buffer.As(kDtype), view(out), length);
    }
  }
}

INFINI_OPS_END_KERNEL
