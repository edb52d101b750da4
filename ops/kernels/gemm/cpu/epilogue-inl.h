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

// `kDtype` is that of `out`.
template <DataType kDtype, class Sum>
HWY_NOINLINE void WritePatch(const GemmProblem& gemm, Patch patch,
                             Rows<Sum> sums) {
  using T = Element<kDtype>;
  const Tag<Sum> tag;
  const auto alpha = hn::Set(tag, gemm.k > 0 ? gemm.alpha : 1);
  const auto beta = hn::Set(tag, gemm.beta);
  const Matrices c = gemm.c, out = gemm.out;
  const bool repeats = c.data && c.column_stride == 0;
  const DataType c_dtype = gemm.c_dtype();
  // An element that repeats is read as an array of one.
  const int64_t c_stride = repeats ? SizeOf(c_dtype) : c.column_stride;
  const bool is_direct = out.column_stride == sizeof(T);
  Buffer buffer;
  for (int64_t done = 0; done < patch.columns; done += kBlock) {
    const int64_t length = std::min(kBlock, patch.columns - done);
    for (int64_t row = 0; row < patch.rows; ++row) {
      const auto at = [&](const Matrices& of) {
        return of.At(patch.batch, patch.top + row, patch.left + done);
      };
      const Sum* from = sums[row] + done;
      const T* addends = c.data ? AsArray<kDtype>({at(c), c_stride, c_dtype},
                                                  repeats ? 1 : length, buffer)
                                : nullptr;
      const auto repeated =
          repeats ? hn::BroadcastLane<0>(Load(addends, 1)) : hn::Zero(tag);
      T* to = reinterpret_cast<T*>(is_direct ? at(out) : buffer.bytes);
      ForEachVector<kLanes<T>>(
          length, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
            auto sum = alpha * hn::LoadU(tag, from + i);
            if (addends)
              sum = hn::MulAdd(
                  beta, repeats ? repeated : Load(addends + i, lanes), sum);
            Store(sum, to + i, lanes);
          });
      if (!is_direct)
        Convert(buffer.As(kDtype), {at(out), out.column_stride, kDtype},
                length);
    }
  }
}

// Writes a patch from its dot products, whose rows are whole vectors.
template <DataType kDtype, class Sum>
void Epilogue(const GemmProblem& gemm, Patch patch, Rows<Sum> sums) {
  gemm.is_out_wide ? WritePatch<kDataTypeOf<Sum>>(gemm, patch, sums)
                   : WritePatch<kDtype>(gemm, patch, sums);
}

INFINI_OPS_END_KERNEL
