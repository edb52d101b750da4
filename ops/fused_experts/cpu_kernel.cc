#include <cstdint>

#include "ops/fused_experts/layer.h"
#include "platforms/cpu/tasks.h"

INFINI_OPS_BEGIN_KERNEL

// Neighbouring blocks of one expert share a task, so they need no padding.
constexpr ExpertLayer::Backend kBackend = {
    /*most_pairs=*/1 << 12, /*most_unsorted_pairs=*/0,
    [](const FusedExperts::Args&, double) { return int64_t{1}; },
    SortIntoBlocks, SumChoices};

class FusedExpertsKernel final : public Kernel<FusedExperts> {
 public:
  explicit FusedExpertsKernel(const Args&) {}

  Status Run(const Args& args) const override {
    if (args.out.numel() == 0) return {};
    const ExpertLayer layer(args, kBackend);
    Scratch scratch(Scratch::kOfOperator);
    char* const memory = scratch.Reserve(layer.bytes());
    if (!memory) return OutOfMemory(layer.bytes());
    return layer.Run(memory, Dispatcher<GroupedGemm>(GroupedGemmKernels()));
  }
};

INFINI_OPS_END_KERNEL
