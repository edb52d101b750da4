#include <cstddef>

#include "ops/kernels/moe/router.h"
#include "platforms/gpu/workspace.h"

namespace infini::ops::gpu {
namespace {

bool IsEmpty(const Router& router) { return router.logit_bytes() == 0; }

template <int kVariant>
size_t GemmBytes(const Router& router, const GemmPlan& plan) {
  size_t size = 0;
  void* const aligned = reinterpret_cast<void*>(Workspace::kAlignment);
  static_cast<void>(router.Multiply(
      plan, Dispatcher<GemmProblem>(GemmKernels(), kVariant).Measuring(size),
      router.LogitsAt(aligned)));
  return size;
}

template <int kVariant>
size_t UnfusedWorkspace(const Router& router) {
  return Workspace::SizeFor(router.logit_bytes(),
                            GemmBytes<kVariant>(router, router.PlanGemm()));
}

template <int kVariant>
Status RunUnfused(const Router& router) {
  const GemmPlan plan = router.PlanGemm();
  const Workspace workspace(router.input.device().index(), router.logit_bytes(),
                            GemmBytes<kVariant>(router, plan));
  INFINI_OPS_RETURN_IF_ERROR(workspace.status());
  const Tensor logits = router.LogitsAt(workspace.data());
  INFINI_OPS_RETURN_IF_ERROR(router.Multiply(
      plan, Dispatcher<GemmProblem>(GemmKernels(), kVariant), logits));
  return ChooseExperts(router.RoutingOf(logits));
}

// The GEMM gets the same implementation index.
template <int kVariant>
constexpr KernelEntry<Router> Unfused() {
  return {"unfused_router",     kVariant,
          AnyProblem,           UnfusedWorkspace<kVariant>,
          RunUnfused<kVariant>, kBatchInvariant};
}

}  // namespace

KernelTable<Router> RouterKernels() {
  static constexpr KernelEntry<Router> kKernels[] = {
      {"none", kAnyVariant, IsEmpty, NoWorkspace, DoNothing, kBatchInvariant},
#ifdef INFINI_OPS_HAS_NVIDIA_KERNELS
      {"fused_router", kNativeImplementation, SupportsFusedRouter, NoWorkspace,
       RunFusedRouter},
#endif
      Unfused<kNativeImplementation>(),
      Unfused<kAnyVariant>(),
  };
  return kKernels;
}

}  // namespace infini::ops::gpu
