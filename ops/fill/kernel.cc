#include <array>

#include "infini/ops/fill.h"
#include "platforms/portable/copy.h"

INFINI_OPS_BEGIN_KERNEL

class FillKernel final : public Kernel<Fill> {
 public:
  explicit FillKernel(const Args& args)
      : plan_(args.out, args.value.tensor()) {}

  Status Run(const Args& args) const override {
    return RunCopies(std::array{
        CopyJob{&plan_, args.out.data(), args.value.tensor().data()}});
  }

 private:
  CopyPlan plan_;
};

INFINI_OPS_END_KERNEL
