// What every kind of row needs to serve a row-wise program on a GPU.

#ifndef INFINI_OPS_PLATFORMS_GPU_ROW_PROGRAM_CUH_
#define INFINI_OPS_PLATFORMS_GPU_ROW_PROGRAM_CUH_

#include <array>
#include <cstdint>

#include "platforms/gpu/element.cuh"
#include "platforms/gpu/indexer.cuh"
#include "platforms/gpu/pack.cuh"
#include "platforms/portable/row_plan.h"

namespace infini::ops::gpu {

template <class RowKernel>
using RowIndexer = Indexer<RowKernel::kOperands>;

// Turns the first row into the one at `index`. Past the last it is empty, and
// its store has no operands.
template <class RowKernel>
INFINI_OPS_INLINE void MoveRow(RowViews& row, const RowIndexer<RowKernel>& rows,
                               uint32_t index) {
  const auto at = rows.InALoop(index);
  const bool exists = index < rows.size();
#pragma unroll
  for (int i = 0; i < RowKernel::kOperands; ++i)
    row.operands[i].data =
        i < RowKernel::kFirstOfStore || exists ? at[i] : nullptr;
  if constexpr (RowKernel::kParametersVary) {
#pragma unroll
    for (int p = 0; p < RowKernel::kParameters; ++p)
      row.parameters[p].data = at[RowKernel::kFirstParameter + p];
  }
  if constexpr (RowKernel::kCausal)
    row.visible += reinterpret_cast<intptr_t>(at[RowOperand::kPosition]);
  if (!exists) row.width = 0;
}

template <class RowKernel>
INFINI_OPS_INLINE RowViews RowAt(const RowIndexer<RowKernel>& rows,
                                 RowViews first, uint32_t index) {
  MoveRow<RowKernel>(first, rows, index);
  return first;
}

// An input and its residual, added and rounded as the residual is.
template <class T, class R>
INFINI_OPS_INLINE R Added(T input, R residual) {
  return CastTo<R>(CastTo<Compute<R>>(input) + CastTo<Compute<R>>(residual));
}

template <class T, class R, int kSize>
INFINI_OPS_INLINE Pack<R, kSize> Added(const Pack<T, kSize>& input,
                                       const Pack<R, kSize>& residual) {
  return Pack<R, kSize>::From([&](int k) {
    return CastTo<R>(input.template As<Compute<R>>(k) +
                     residual.template As<Compute<R>>(k));
  });
}

template <class Functor, class T, int kSize>
INFINI_OPS_INLINE Pack<float, kSize> Combined(Functor functor,
                                              const Pack<T, kSize>& first,
                                              const Pack<T, kSize>& second) {
  return Pack<float, kSize>::From([&](int k) {
    return functor(first.template As<float>(k), second.template As<float>(k));
  });
}

template <class V, class Op, class... Functions>
INFINI_OPS_INLINE std::array<V, sizeof...(Functions)> Identities(
    Op, Functions... functions) {
  return {(void(functions), V{Op::kIdentity})...};
}

// Reduces the terms of one pack, and spoils them.
template <class Op, class V, int kSize>
INFINI_OPS_INLINE V InHalves(Op op, V (&terms)[kSize]) {
#pragma unroll
  for (int half = kSize / 2; half > 0; half /= 2) {
#pragma unroll
    for (int k = 0; k < half; ++k) terms[k] = op(terms[k], terms[k + half]);
  }
  return terms[0];
}

// Returns `function(x, parameter(0), ...)`.
template <int kParameters, class Function, class V, class Parameter>
INFINI_OPS_INLINE V WithParameters(Function function, V x,
                                   Parameter parameter) {
  if constexpr (kParameters == 0) {
    return function(x);
  } else if constexpr (kParameters == 1) {
    return function(x, parameter(0));
  } else if constexpr (kParameters == 2) {
    return function(x, parameter(0), parameter(1));
  } else {
    return function(x, parameter(0), parameter(1), parameter(2));
  }
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_ROW_PROGRAM_CUH_
