#ifndef INFINI_OPS_OPS_KERNELS_RECURRENT_CPU_MOVES_H_
#define INFINI_OPS_OPS_KERNELS_RECURRENT_CPU_MOVES_H_

#include <cstdint>

#include "infini/ops/runtime/tensor.h"
#include "ops/kernels/recurrent/sequence_view.h"
#include "platforms/cpu/cache.h"
#include "platforms/cpu/convert.h"
#include "platforms/portable/arrays.h"

namespace infini::ops::cpu {

inline View2D FloatRows(float* rows, int64_t stride) {
  return {ViewOf(rows), stride * int64_t{sizeof(float)}};
}

inline void Prefetch(View1D view, int64_t count) {
  PrefetchRun(view.data, view.IsArrayOf(view.dtype) ? count * view.stride : 1);
}

// Converts a matrix between any two layouts.
void ConvertMatrix(const View2D& from, const View2D& to, int64_t rows,
                   int64_t columns);

// Writes zeros for padding sequences, and for tokens in no sequence. `out` has
// rank 4, and starts with `[rows, tokens]`.
void ZeroPadding(const SequenceView& sequences, const Tensor& out);

}  // namespace infini::ops::cpu

#endif  // INFINI_OPS_OPS_KERNELS_RECURRENT_CPU_MOVES_H_
