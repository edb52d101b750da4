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

template <class Program>
using RowIndexer = Indexer<Program::kAddsResidual ? 4
                           : Program::kCausal     ? 3
                                                  : 2>;

// Turns the first row into the one that a RowIndexer found `at`.
template <class Program, int kOperands>
INFINI_OPS_INLINE void MoveRow(RowViews& row, const Addresses<kOperands>& at) {
  row.out.data = at[RowPlan::kOut];
  row.input.data = at[RowPlan::kInput];
  if constexpr (Program::kCausal)
    row.visible += reinterpret_cast<intptr_t>(at[RowPlan::kPosition]);
  if constexpr (Program::kAddsResidual) {
    row.residual.data = at[RowPlan::kResidual];
    row.residual_out.data = at[RowPlan::kResidualOut];
  }
}

// Returns the row at `index`, which is empty past the last.
template <class Program>
INFINI_OPS_INLINE RowViews RowAt(const RowIndexer<Program>& rows,
                                 const RowViews& first, uint32_t index) {
  const auto at = rows(index);
  RowViews row = first;
  MoveRow<Program>(row, at);
  if (index >= rows.size()) row.width = 0;
  return row;
}

// An input and its residual, added and rounded.
template <class T>
INFINI_OPS_INLINE T Added(T a, T b) {
  return CastTo<T>(CastTo<Compute<T>>(a) + CastTo<Compute<T>>(b));
}

template <class T>
INFINI_OPS_INLINE Pack<T> Added(const Pack<T>& a, const Pack<T>& b) {
  return Pack<T>::From([&](int k) { return Added(a[k], b[k]); });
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

// A weight of 1, or a bias that changes nothing, not even -0.
constexpr float LeftOutValue(int parameter) {
  return parameter == 0 ? 1.0f : -0.0f;
}

// Returns `function(x, parameter(0), ...)`.
template <int kParameters, class Function, class V, class Parameter>
INFINI_OPS_INLINE V WithParameters(Function function, V x,
                                   Parameter parameter) {
  if constexpr (kParameters == 0) {
    return function(x);
  } else if constexpr (kParameters == 1) {
    return function(x, parameter(0));
  } else {
    return function(x, parameter(0), parameter(1));
  }
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_ROW_PROGRAM_CUH_
