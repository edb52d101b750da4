// A row that lies beside many others, as a row-wise program sees it on a GPU.
// Neighbouring threads along x take neighbouring rows, and those along y share
// one.

#ifndef INFINI_OPS_PLATFORMS_GPU_COLUMN_CUH_
#define INFINI_OPS_PLATFORMS_GPU_COLUMN_CUH_

#include <array>
#include <cstdint>

#include "platforms/gpu/element.cuh"
#include "platforms/gpu/row_team.cuh"
#include "platforms/portable/row_plan.h"

namespace infini::ops::gpu {

template <class T>
class Column {
 public:
  using Value = Compute<T>;

  static INFINI_OPS_INLINE uint32_t Index() {
    return blockIdx.x * blockDim.x + threadIdx.x;
  }

  template <class RowKernel>
  INFINI_OPS_INLINE Column(const RowKernel&, const RowViews& row)
      : width_(row.width), out_(row.out()), input_(row.input()) {
    if (input_.dtype == out_.dtype) return;
    for (int64_t i = threadIdx.y; i < width_; i += blockDim.y)
      At(out_, i) = LoadAs<T>(input_.From(i).data, input_.dtype);
    input_ = out_;
  }

  template <class Op, class Function>
  INFINI_OPS_INLINE std::array<Value, 1> Reduce(Op op,
                                                Function function) const {
    // Two levels keep a long sum's error small.
    constexpr int kGroup = 64;
    Value total = Op::kIdentity;
    for (int64_t start = threadIdx.y; start < width_;
         start += kGroup * blockDim.y) {
      const int64_t end = start + kGroup * blockDim.y < width_
                              ? start + kGroup * blockDim.y
                              : width_;
      Value part = Op::kIdentity;
#pragma unroll 4
      for (int64_t i = start; i < end; i += blockDim.y)
        part = op(part, function(CastTo<Value>(At(input_, i))));
      total = op(total, part);
    }

    __shared__ Value partials[kMaxRowThreads];
    partials[threadIdx.y * blockDim.x + threadIdx.x] = total;
    __syncthreads();
    total = Op::kIdentity;
    for (unsigned y = 0; y < blockDim.y; ++y)
      total = op(total, partials[y * blockDim.x + threadIdx.x]);
    __syncthreads();
    return {total};
  }

  template <class Function>
  INFINI_OPS_INLINE void Write(Function function) const {
    for (int64_t i = threadIdx.y; i < width_; i += blockDim.y) {
      At(out_, i) = CastTo<T>(function(CastTo<Value>(At(input_, i))));
    }
  }

 private:
  static INFINI_OPS_INLINE T& At(View1D view, int64_t i) {
    return *reinterpret_cast<T*>(view.From(i).data);
  }

  int64_t width_;
  View1D out_;
  View1D input_;
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_COLUMN_CUH_
