#include <cstddef>

#include "infini/ops/lora_expand.h"
#include "ops/kernels/lora/adapters.h"
#include "ops/kernels/lora/lora_gemm.h"
#include "platforms/portable/family_kernel.h"
#include "platforms/portable/kernel.h"

INFINI_OPS_BEGIN_KERNEL

class LoraExpandKernel final : public FamilyKernel<LoraExpand, LoraGemm> {
 public:
  LoraExpandKernel(const Config& config, const Args&)
      : FamilyKernel(LoraGemmKernels(), config) {}

 private:
  Status Dispatch(const Args& args,
                  const Dispatcher<LoraGemm>& dispatch) const override {
    const TensorList& stacks = args.lora_b_weights;
    LoraGemm gemm(args.token_lora_mapping, stacks);
    gemm.adds = args.add_inputs;
    View2D out = View2D::Of(args.output_tensor);
    out.first = out.first.From(args.offset_start);
    return DispatchSlices(dispatch, gemm, stacks.size(), [&](size_t i) {
      const LoraGemm::Slice slice(MatrixOf(args.inputs, i), stacks[i], out);
      out.first = out.first.From(slice.n);
      return slice;
    });
  }
};

INFINI_OPS_END_KERNEL
