// The problem that top_k_renorm_probs and top_p_renorm_probs are stated as.

#ifndef INFINI_OPS_OPS_KERNELS_SAMPLING_RENORM_H_
#define INFINI_OPS_OPS_KERNELS_SAMPLING_RENORM_H_

#include "infini/ops/runtime/operand.h"
#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"
#include "platforms/portable/kernel_table.h"

namespace infini::ops {

struct Renorm {
  enum Filter { kTopK, kTopP };

  Filter filter;
  const Tensor& probs;   // [rows, tokens]
  const Operand& limit;  // k or p: one value, or [rows].
  const Tensor& out;     // As `probs`, which it may be.
};

Status CheckRenorm(const Renorm& renorm);

namespace cpu {
KernelTable<Renorm> RenormKernels();
}  // namespace cpu

namespace gpu {
KernelTable<Renorm> RenormKernels();
}  // namespace gpu

namespace aten {
Status Renormalize(const Renorm& renorm);
}  // namespace aten

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_SAMPLING_RENORM_H_
