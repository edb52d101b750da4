// float8 in the multistage mainloop. Both operands are widened to float16,
// which holds them exactly, so it runs on the tensor cores of any card.

#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM80_FLOAT8_WIDENER_CUH_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM80_FLOAT8_WIDENER_CUH_

#include <cstdint>

#include "ops/kernels/gemm/sm80/multistage_mainloop.cuh"
#include "ops/kernels/grouped_gemm/gpu/tiles.cuh"
#include "platforms/nvidia/float8.cuh"

namespace infini::ops::gpu {

// A step of the mainloop is one block of scales.
class Float8Widener : public multistage::Plain<vendor::E4M3> {
 public:
  INFINI_OPS_INLINE Float8Widener(const GroupedGemm& p, const Tile& tile)
      : p_(p), tile_(tile) {}

  // Adds a step's products to the sums of the 16 rows from `top`.
  INFINI_OPS_INLINE void Multiply(float* sums,
                                  const multistage::Fragments& weights,
                                  const multistage::Fragments& inputs, int top,
                                  int step) const {
    float products[8] = {};
#pragma unroll
    for (int slice = 0; slice < multistage::kSlices; ++slice) {
      uint32_t a[2][4], b[2][4];
      Widen(weights[slice], p_.weights.first.first.dtype, a);
      Widen(inputs[slice], p_.input.first.dtype, b);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        vendor::Mma<vendor::Float16>(products + i % 2 * 4, a[i / 2],
                                     b[i / 2][i % 2 * 2],
                                     b[i / 2][i % 2 * 2 + 1]);
      }
    }
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int row = top + i / 4 * 8 + Lane() % 4 * 2 + i % 2;
      sums[i] = MulAdd(products[i], ScaleOf(row, step), sums[i]);
    }
  }

 private:
  // The low and the high bytes of each word make an MMA each.
  static INFINI_OPS_INLINE void Widen(const uint32_t (&codes)[4],
                                      DataType dtype, uint32_t (&to)[2][4]) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const uint2 pairs =
          dtype == DataType::kFloat8E4M3
              ? vendor::WidenFloat8<vendor::Float16, true>(codes[i])
              : vendor::WidenFloat8<vendor::Float16, false>(codes[i]);
      to[0][i] = pairs.x;
      to[1][i] = pairs.y;
    }
  }

  INFINI_OPS_INLINE float ScaleOf(int row, int step) const {
    const BlockScales& scales = p_.block_scales;
    if (!scales.defined() || row >= tile_.count) return 1;
    return scales.OfInput(tile_.first_slot + row, step) *
           scales.OfWeight(tile_.left, step);
  }

  const GroupedGemm& p_;
  const Tile tile_;
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM80_FLOAT8_WIDENER_CUH_
