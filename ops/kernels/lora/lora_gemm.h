// The problem that both GEMMs of batched LoRA are stated as on a GPU, and the
// table of kernels for it.

#ifndef INFINI_OPS_OPS_KERNELS_LORA_LORA_GEMM_H_
#define INFINI_OPS_OPS_KERNELS_LORA_LORA_GEMM_H_

#include <cstddef>
#include <cstdint>

#include "infini/ops/runtime/span.h"
#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"
#include "ops/kernels/lora/adapters.h"
#include "platforms/portable/arrays.h"
#include "platforms/portable/kernel_table.h"
#include "platforms/portable/rounding.h"

namespace infini::ops {

// For each slice, and each token that has an adapter:
//
//   out[token] (+)= scaling * weights[adapter] @ input[token]
struct LoraGemm {
  static constexpr int kMostSlices = 4;

  struct Slice {
    Slice() = default;
    Slice(View2D input, const Tensor& stack, View2D out)
        : n(stack.size(-2)),
          input(input),
          weights{MatrixOf(stack, 0), ByteStride(stack, 0)},
          out(out) {}

    int64_t n;
    View2D input;
    View3D weights;  // [adapters, n, k]
    View2D out;
  };

  // Some columns of one slice.
  struct ColumnTile {
    int slice;
    int64_t left;
  };

  // Starts with no slices.
  LoraGemm(const Tensor& mapping, Span<Tensor> stacks)
      : mapping(View1D::Along(mapping)),
        tokens(mapping.size(0)),
        adapters(stacks[0].size(0)),
        k(stacks[0].size(-1)),
        device(mapping.device().index()) {}

  Span<Slice> used_slices() const {
    return {slices, static_cast<size_t>(slice_count)};
  }

  constexpr DataType input_dtype() const { return slices[0].input.first.dtype; }
  constexpr DataType weight_dtype() const {
    return slices[0].weights.first.first.dtype;
  }

  constexpr bool IsAdapter(int64_t id) const {
    return static_cast<uint64_t>(id) < static_cast<uint64_t>(adapters);
  }

  // How many tiles of `width` columns the slices have.
  int64_t ColumnTiles(int64_t width) const {
    int64_t count = 0;
    for (const Slice& slice : used_slices()) count += DivideUp(slice.n, width);
    return count;
  }

  constexpr ColumnTile ColumnTileAt(int64_t index, int64_t width) const {
    ColumnTile tile{0, index * width};
    while (tile.left >= slices[tile.slice].n)
      tile.left -= RoundUp(slices[tile.slice++].n, width);
    return tile;
  }

  View1D mapping;
  int64_t tokens, adapters, k;
  int device;
  float scaling = 1;
  bool adds = false;
  // The slices then have one input and one `n`, nothing is added, and a token
  // with no adapter gets zeros.
  bool is_shrink = false;
  int slice_count = 0;
  Slice slices[kMostSlices] = {};
};

inline bool IsEmpty(const LoraGemm& p) {
  return p.tokens == 0 || p.ColumnTiles(1) == 0;
}

// Whether the inputs and the weights have their rows in packs.
inline bool IsInPacks(const LoraGemm& p) {
  for (const LoraGemm::Slice& slice : p.used_slices()) {
    if (!HasRowsInPacks(slice.input, p.k) ||
        !HasRowsInPacks(slice.weights.first, p.k, slice.weights.stride))
      return false;
  }
  return true;
}

// Dispatches `gemm` for `count` slices, which `slice_at(i)` gives in order.
template <class SliceAt>
Status DispatchSlices(const Dispatcher<LoraGemm>& dispatch, LoraGemm gemm,
                      size_t count, SliceAt slice_at) {
  for (size_t i = 0; i < count;) {
    gemm.slice_count = 0;
    while (i < count && gemm.slice_count < LoraGemm::kMostSlices)
      gemm.slices[gemm.slice_count++] = slice_at(i++);
    INFINI_OPS_RETURN_IF_ERROR(dispatch(gemm));
  }
  return {};
}

namespace gpu {
KernelTable<LoraGemm> LoraGemmKernels();
}  // namespace gpu

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_LORA_LORA_GEMM_H_
