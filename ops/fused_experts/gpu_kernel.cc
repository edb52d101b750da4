#include <cstddef>
#include <cstdint>

#include "ops/fused_experts/layer.h"
#include "platforms/gpu/workspace.h"

INFINI_OPS_BEGIN_KERNEL

// The height of a kernel's tile that holds most experts' rows.
inline int64_t BlockSizeFor(const FusedExperts::Args& args, double pairs_each) {
  const PackedWeight packed = ExpertWeights(args.w1).packed;
  const bool is_w8a8 = args.allow_float8 && packed.layout.codes == Codes::kE4M3;
  const int least_for_hopper_sizes = !packed.defined() ? 2 : is_w8a8 ? 6 : 12;
  if (pairs_each >= least_for_hopper_sizes &&
      args.out.dtype() != DataType::kFloat32 &&
      FitsTilesToRows(args.out.device().index())) {
    return pairs_each <= 20   ? 32
           : pairs_each <= 44 ? 64
           : pairs_each <= 96 ? 128
                              : 256;
  }
  if (!packed.defined())
    return pairs_each <= 12 ? 16 : pairs_each <= 64 ? 64 : 128;
  return pairs_each <= 4    ? 8
         : pairs_each <= 12 ? 16
         : pairs_each <= 26 ? 32
                            : 64;
}

constexpr ExpertLayer::Backend kBackend = {
    /*most_pairs=*/1 << 16, /*most_unsorted_pairs=*/64, BlockSizeFor,
    SortIntoBlocks, SumChoices};

class FusedExpertsKernel final : public Kernel<FusedExperts> {
 public:
  FusedExpertsKernel(const Config& config, const Args&)
      : multiply_(GroupedGemmKernels(), config.implementation_index().value_or(
                                            kNativeImplementation)) {}

  Status Run(const Args& args) const override {
    if (args.out.numel() == 0) return {};
    const ExpertLayer layer(args, kBackend);
    const Workspace workspace(args.out.device().index(), layer.bytes(),
                              layer.SpareBytes(multiply_));
    INFINI_OPS_RETURN_IF_ERROR(workspace.status());
    return layer.Run(workspace.data(), multiply_);
  }

  size_t WorkspaceSize(const Args& args) const override {
    if (args.out.numel() == 0) return 0;
    const ExpertLayer layer(args, kBackend);
    return Workspace::SizeFor(layer.bytes(), layer.SpareBytes(multiply_));
  }

 private:
  Dispatcher<GroupedGemm> multiply_;
};

INFINI_OPS_END_KERNEL
