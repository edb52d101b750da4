// A block's rows and the parameters, in shared memory. Rows that are not whole
// packs seldom start where a pack may, but a block's dense rows together do.

#ifndef INFINI_OPS_PLATFORMS_GPU_ROW_STAGE_CUH_
#define INFINI_OPS_PLATFORMS_GPU_ROW_STAGE_CUH_

#include <cstdint>

#include "platforms/gpu/element.cuh"
#include "platforms/gpu/pack.cuh"
#include "platforms/gpu/row_cut.cuh"
#include "platforms/gpu/row_program.cuh"

namespace infini::ops::gpu {

inline constexpr int kStagedRows = 32;
inline constexpr int kStageThreads = kStagedRows * kNarrowStep;

template <class RowKernel, class T>
class RowStage {
 public:
  using Value = Compute<T>;

  static int BytesFor(int width) {
    return width *
           (kStagedRows * sizeof(T) + RowKernel::kParameters * sizeof(Value));
  }

  // Whether the rows fit, and each operand's follow each other from an aligned
  // address.
  static bool Takes(const Piece& piece, const RowViews& first) {
    const auto is_dense = [&](const View1D& view, int operand) {
      return view.IsArrayOf(first.out().dtype) &&
             piece.IsOneRun(operand, first.width * sizeof(T));
    };
    return first.width * sizeof(T) <= kMostRowBytes &&
           is_dense(first.out(), RowOperand::kOut) &&
           is_dense(first.input(), RowOperand::kInput) &&
           (!RowKernel::kAddsResidual ||
            (is_dense(first.residual(), RowOperand::kResidual) &&
             is_dense(first.residual_out(), RowOperand::kResidualOut)));
  }

  // The block has `rows` rows, from `first` on.
  INFINI_OPS_INLINE RowStage(const RowViews& first, uint32_t rows)
      : first_(first), size_(rows * width()) {}

  INFINI_OPS_INLINE int width() const { return first_.width; }

  INFINI_OPS_INLINE T* row(int index) const {
    return Of<T>(staged()) + index * width();
  }

  INFINI_OPS_INLINE Value* parameter(int p) const {
    return Of<Value>(row(kStagedRows)) + p * width();
  }

  INFINI_OPS_INLINE void Load() const {
    CopyIn<Pack<T>, kPacksAtOnce>(0, packs());
    CopyIn<T, 1>(packs() * kSize, size_);
#pragma unroll
    for (int p = 0; p < RowKernel::kParameters; ++p) {
      const View1D& from = first_.parameters[p];
#pragma unroll 1
      for (int i = threadIdx.x; i < width(); i += kStageThreads) {
        parameter(p)[i] =
            from.data ? LoadAs<Value, kFloats>(from.From(i).data, from.dtype)
                      : LeftOutValue(p);
      }
    }
  }

  INFINI_OPS_INLINE void Store() const {
    CopyOut<Pack<T>>(0, packs());
    CopyOut<T>(packs() * kSize, size_);
  }

 private:
  static constexpr int kSize = kPackSize<T>;
  static constexpr int kMostRowBytes = 1024;  // A block has 48 KiB in all.
  static constexpr int kPacksAtOnce = 2;      // A thread's loads under way.
  static_assert(kStagedRows % kSize == 0);

  static INFINI_OPS_INLINE void* staged() {
    extern __shared__ uint4 staged_packs[];
    return staged_packs;
  }

  template <class U>
  static INFINI_OPS_INLINE U* Of(void* data) {
    return static_cast<U*>(data);
  }

  // The whole packs. Only the last block can have elements left over.
  INFINI_OPS_INLINE int packs() const { return size_ / kSize; }

  // These two move `Unit`s, which are packs or elements.
  template <class Unit, int kAtOnce>
  INFINI_OPS_INLINE void CopyIn(int begin, int end) const {
#pragma unroll 1
    for (begin += threadIdx.x; begin < end; begin += kAtOnce * kStageThreads) {
      const auto for_each = [&](auto visit) {
#pragma unroll
        for (int k = 0; k < kAtOnce; ++k)
          if (begin + k * kStageThreads < end)
            visit(k, begin + k * kStageThreads);
      };
      Unit x[kAtOnce], residual[kAtOnce];
      for_each([&](int k, int i) {
        x[k] = Of<Unit>(first_.input().data)[i];
        if constexpr (RowKernel::kAddsResidual)
          residual[k] = Of<Unit>(first_.residual().data)[i];
      });
      for_each([&](int k, int i) {
        if constexpr (RowKernel::kAddsResidual) {
          x[k] = Added(x[k], residual[k]);
          Of<Unit>(first_.residual_out().data)[i] = x[k];
        }
        Of<Unit>(staged())[i] = x[k];
      });
    }
  }

  template <class Unit>
  INFINI_OPS_INLINE void CopyOut(int begin, int end) const {
#pragma unroll 1
    for (int i = begin + threadIdx.x; i < end; i += kStageThreads)
      Of<Unit>(first_.out().data)[i] = Of<Unit>(staged())[i];
  }

  const RowViews& first_;
  uint32_t size_;
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_ROW_STAGE_CUH_
