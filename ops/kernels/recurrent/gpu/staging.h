#ifndef INFINI_OPS_OPS_KERNELS_RECURRENT_GPU_STAGING_H_
#define INFINI_OPS_OPS_KERNELS_RECURRENT_GPU_STAGING_H_

#include <cstddef>

#include "infini/ops/runtime/small_vector.h"
#include "platforms/gpu/workspace.h"
#include "platforms/portable/copy.h"
#include "platforms/portable/rounding.h"

namespace infini::ops::gpu {

// Gives a kernel row-major copies, in the workspace, of those operands of a
// problem whose layouts it cannot take.
template <class Problem>
class Staging {
 public:
  // The kernel also gets `scratch_bytes` of its own.
  explicit Staging(const Problem& problem, size_t scratch_bytes = 0)
      : problem_(problem), scratch_bytes_(scratch_bytes) {}

  // An input is copied before the kernel, and `out` after it.
  void Add(Tensor Problem::* operand) { operands_.push_back(operand); }

  size_t WorkspaceSize() const { return Workspace::SizeFor(bytes()); }

  // Calls `kernel(problem, scratch)`.
  template <class Kernel>
  Status Run(Kernel kernel) const {
    const Workspace workspace(problem_.out.device().index(), bytes());
    INFINI_OPS_RETURN_IF_ERROR(workspace.status());
    if (operands_.empty()) return kernel(problem_, workspace.data());
    Problem staged = problem_;
    char* next = workspace.data();
    for (const Operand operand : operands_) {
      const Tensor& given = problem_.*operand;
      staged.*operand = {next, given.shape(), given.dtype(), given.device()};
      next += BytesOf(operand);
      if (&given != &problem_.out)
        INFINI_OPS_RETURN_IF_ERROR(Copy(given, staged.*operand));
    }
    INFINI_OPS_RETURN_IF_ERROR(kernel(staged, next));
    if (staged.out.data() == problem_.out.data()) return {};
    return Copy(staged.out, problem_.out);
  }

 private:
  using Operand = Tensor Problem::*;

  static Status Copy(const Tensor& from, const Tensor& to) {
    const CopyPlan plan(to, from);
    const CopyJob jobs[] = {{&plan, to.data(), from.data()}};
    return RunCopies(jobs);
  }

  size_t BytesOf(Operand operand) const {
    const Tensor& tensor = problem_.*operand;
    return RoundUp(tensor.numel() * SizeOf(tensor.dtype()),
                   Workspace::kAlignment);
  }

  size_t bytes() const {
    size_t total = scratch_bytes_;
    for (const Operand operand : operands_) total += BytesOf(operand);
    return total;
  }

  const Problem& problem_;
  size_t scratch_bytes_;
  SmallVector<Operand, 4> operands_;
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_RECURRENT_GPU_STAGING_H_
