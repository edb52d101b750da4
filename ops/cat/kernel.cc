#include <cstdint>
#include <utility>
#include <vector>

#include "infini/ops/cat.h"
#include "infini/ops/runtime/checks.h"
#include "platforms/portable/copy.h"
#include "platforms/portable/views.h"

INFINI_OPS_BEGIN_KERNEL

class CatKernel final : public Kernel<Cat> {
 public:
  explicit CatKernel(const Args& args) {
    const int dim = FromStart(args.dim, args.out.rank());
    int64_t start = 0;
    for (size_t i = 0; i < args.tensors.size(); ++i) {
      const Tensor& tensor = args.tensors[i];
      if (tensor.numel() == 0) continue;
      parts_.push_back(
          {i, start * ByteStride(args.out, dim),
           CopyPlan(WithSize(args.out, dim, tensor.size(dim)), tensor)});
      start += tensor.size(dim);
    }
  }

  Status Run(const Args& args) const override {
    CopyJob jobs[kCopiesPerLaunch];
    size_t count = 0;
    for (const Part& part : parts_) {
      if (count == kCopiesPerLaunch)
        INFINI_OPS_RETURN_IF_ERROR(RunCopies({jobs, std::exchange(count, 0)}));
      jobs[count++] = {&part.plan,
                       static_cast<char*>(args.out.data()) + part.offset,
                       args.tensors[part.source].data()};
    }
    return RunCopies({jobs, count});
  }

 private:
  struct Part {
    size_t source;
    int64_t offset;  // In `out`, in bytes.
    CopyPlan plan;
  };

  std::vector<Part> parts_;
};

INFINI_OPS_END_KERNEL
