#include <cstddef>

#include "infini/ops/lora_shrink.h"
#include "ops/kernels/lora/adapters.h"
#include "ops/kernels/lora/lora_gemm.h"
#include "platforms/portable/family_kernel.h"
#include "platforms/portable/kernel.h"

INFINI_OPS_BEGIN_KERNEL

class LoraShrinkKernel final : public FamilyKernel<LoraShrink, LoraGemm> {
 public:
  LoraShrinkKernel(const Config& config, const Args&)
      : FamilyKernel(LoraGemmKernels(), config) {}

 private:
  Status Dispatch(const Args& args,
                  const Dispatcher<LoraGemm>& dispatch) const override {
    const TensorList& stacks = args.lora_a_weights;
    LoraGemm gemm(args.token_lora_mapping, stacks);
    gemm.scaling = args.scaling;
    gemm.is_shrink = true;
    return DispatchSlices(dispatch, gemm, stacks.size(), [&](size_t i) {
      return LoraGemm::Slice(View2D::Of(args.inputs), stacks[i],
                             MatrixOf(args.output_tensor, i));
    });
  }
};

INFINI_OPS_END_KERNEL
