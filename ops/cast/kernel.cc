#include <array>

#include "infini/ops/cast.h"
#include "platforms/portable/copy.h"

INFINI_OPS_BEGIN_KERNEL

class CastKernel final : public Kernel<Cast> {
 public:
  explicit CastKernel(const Args& args) : plan_(args.out, args.input) {}

  Status Run(const Args& args) const override {
    return RunCopies(
        std::array{CopyJob{&plan_, args.out.data(), args.input.data()}});
  }

 private:
  CopyPlan plan_;
};

INFINI_OPS_END_KERNEL
