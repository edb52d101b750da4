#include <array>

#include "infini/ops/copy.h"
#include "platforms/portable/copy.h"

INFINI_OPS_BEGIN_KERNEL

class CopyKernel final : public Kernel<Copy> {
 public:
  explicit CopyKernel(const Args& args) : plan_(args.out, args.src.tensor()) {}

  Status Run(const Args& args) const override {
    return RunCopies(
        std::array{CopyJob{&plan_, args.out.data(), args.src.tensor().data()}});
  }

 private:
  CopyPlan plan_;
};

INFINI_OPS_END_KERNEL
