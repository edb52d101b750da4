#include <cstdint>

#include "ops/kernels/packed_weight/packing.h"
#include "ops/pack_weight/formats.h"
#include "platforms/portable/copy.h"

INFINI_OPS_BEGIN_KERNEL

class PackWeightKernel final : public Kernel<PackWeight> {
 public:
  explicit PackWeightKernel(const Args& args)
      : clearing_(args.out, Tensor(nullptr, {}, DataType::kUInt8)) {}

  Status Run(const Args& args) const override {
    if (args.out.numel() == 0) return {};
    StoredTensors tensors(args);
    INFINI_OPS_ASSIGN_OR_RETURN(checkpoint, formats::Read(tensors));
    const PackedWeight packed = PackedWeight::Of(args.out);
    if (packed.is_irregular) {
      uint8_t zero = 0;
      const CopyJob job{&clearing_, args.out.data(), &zero};
      INFINI_OPS_RETURN_IF_ERROR(RunCopies({&job, 1}));
    }
    return RunPacking({checkpoint, packed, args.out.device().index()});
  }

 private:
  CopyPlan clearing_;
};

INFINI_OPS_END_KERNEL
