#include "ops/linear_topk_softmax/problem.h"
#include "platforms/cpu/tasks.h"

INFINI_OPS_BEGIN_KERNEL

class LinearTopkSoftmaxKernel final : public Kernel<LinearTopkSoftmax> {
 public:
  explicit LinearTopkSoftmaxKernel(const Args& args)
      : plan_(RouterOf(args).PlanGemm()) {}

  Status Run(const Args& args) const override {
    const Router router = RouterOf(args);
    if (router.logit_bytes() == 0) return {};
    Scratch scratch(Scratch::kOfOperator);
    char* const memory = scratch.Reserve(router.logit_bytes());
    if (!memory) return OutOfMemory(router.logit_bytes());
    const Tensor logits = router.LogitsAt(memory);
    INFINI_OPS_RETURN_IF_ERROR(
        router.Multiply(plan_, Dispatcher<GemmProblem>(GemmKernels()), logits));
    return ChooseExperts(router.RoutingOf(logits));
  }

 private:
  GemmPlan plan_;
};

INFINI_OPS_END_KERNEL
