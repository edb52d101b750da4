// From tensors of any rank to as few GEMMs as their layouts allow.

#ifndef INFINI_OPS_OPS_KERNELS_GEMM_PLAN_H_
#define INFINI_OPS_OPS_KERNELS_GEMM_PLAN_H_

#include "infini/ops/runtime/config.h"
#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"
#include "ops/kernels/activation/gate.h"
#include "ops/kernels/gemm/gemm.h"
#include "platforms/portable/batches.h"

namespace infini::ops {

// The tensors of `out = a @ b + c`, by the rules of torch.matmul. `c`
// broadcasts to `out`, and may be undefined. Their dtypes are as in
// GemmProblem.
struct GemmTensors {
  const Tensor& a;
  const Tensor& b;
  const Tensor& c;
  const Tensor& out;
};

// Returns the geometry of `tensor.mT`. A vector stays as it is.
Tensor Transposed(const Tensor& tensor);

class GemmPlan {
 public:
  GemmPlan(const Config& config, const GemmTensors& geometry, Gate gate = {});

  // Gives `dispatch` each GemmProblem, with the addresses of `tensors`.
  Status Dispatch(const Dispatcher<GemmProblem>& dispatch,
                  const GemmTensors& tensors, double alpha = 1,
                  double beta = 1) const;

 private:
  Batches batches_;
  GemmProblem gemm_{};
};

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_GEMM_PLAN_H_
