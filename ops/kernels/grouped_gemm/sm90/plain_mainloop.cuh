// The mainloop for a half type or int8, with both operands in shared memory.

#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_PLAIN_MAINLOOP_CUH_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_PLAIN_MAINLOOP_CUH_

#include "ops/kernels/grouped_gemm/sm90/consumer.cuh"

namespace infini::ops::gpu::persistent {

template <class T>
struct PlainMainloop {
  using Element = T;
  using Sum = vendor::SumOf<T>;
  static constexpr int kHeight = kMostHeight;
  static constexpr bool kIsPacked = false, kMayBeScaled = false;
  static constexpr bool kServesExperts = sizeof(T) == 2,
                        kHasInputScales = false;

  // A step's wgmmas run on while the next are issued.
  static INFINI_OPS_INLINE void Run(Consumer& c, int count,
                                    Sum (&sums)[kHeight / 2]) {
    WithHeight<kLeastHeight, kHeight, kPlainHeightStep>(
        count, [&](auto height) {
          int weights = -1, inputs = -1;
#pragma unroll 1
          for (int step = c.first; step < c.end; ++step) {
            const int last_weights = weights, last_inputs = inputs;
            weights = c.weights.AwaitFilled();
            inputs = c.inputs.AwaitFilled();
            const vendor::Operand a = OperandAt(
                c.Weights(weights) + c.warp / 4 * (kColumns / 2) * kStepBytes);
            const vendor::Operand b = OperandAt(c.Inputs(inputs));
            vendor::WgmmaFence();
#pragma unroll
            for (int at = 0; at < kStepBytes; at += kSliceBytes)
              vendor::Wgmma<T, height>(sums, a + at, b + at, true);
            vendor::WgmmaCommit();
            vendor::WgmmaWait<1>();
            c.weights.Release(last_weights);
            c.inputs.Release(last_inputs);
          }
          vendor::WgmmaWait<0>();
          vendor::FenceOperands(sums);
          c.weights.Release(weights);
          c.inputs.Release(inputs);
        });
  }
};

}  // namespace infini::ops::gpu::persistent

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_PLAIN_MAINLOOP_CUH_
