#include <cstdint>

#include "infini/ops/act_and_mul_quant.h"
#include "ops/kernels/activation/functors.h"
#include "ops/kernels/activation/gate_and_up.h"
#include "ops/kernels/activation/gate_options.h"
#include "ops/kernels/quantization/store_quantized.h"

INFINI_OPS_BEGIN_KERNEL

struct GatedRowProgram : IdentityProgram {
  static constexpr RowTuning kTuning = RowTuning::kLeanWithoutSums;
};

struct AnyGate : Gate {
  static constexpr bool kMayInterleave = true;

  template <class Visit>
  INFINI_OPS_INLINE void Choose(Visit visit) const {
    if (kind == kSilu) return visit(Gated<SiluFunctor>());
    if (kind == kGelu) return visit(Gated<GeluFunctor>());
    if (kind == kTanhGelu) return visit(Gated<TanhGeluFunctor>());
    visit(SwigluOaiFunctor{alpha, limit});
  }
};

// Each group is a row.
class ActAndMulQuantKernel final : public Kernel<ActAndMulQuant> {
 public:
  explicit ActAndMulQuantKernel(const Args& args)
      : gate_{GateOf(args)},
        groups_(Plan(args, {args.input, gate_.has_halves()})) {}

  Status Run(const Args& args) const override {
    const GateAndUp input(args.input, gate_.has_halves());
    return groups_(
        {}, {args.out,
             input.gate,
             kNoTensor,
             kNoTensor,
             {input.up, gate_},
             {args.scale_out, args.scale, args.scale_ub, {args.out.dtype()}}});
  }

 private:
  using Groups = Rowwise<GatedRowProgram, ActAndMulQuant::kDataTypes,
                         LoadGated<AnyGate>, StoreFusedQuantized>;

  static Groups Plan(const Args& args, const GateAndUp& input) {
    const auto split = [&](const Tensor& tensor, int64_t size) {
      return args.group_size ? InGroups(tensor, size) : tensor;
    };
    const int64_t size = args.group_size.value_or(0);
    return Groups({split(args.out, size),
                   split(input.gate, size),
                   kNoTensor,
                   kNoTensor,
                   {split(input.up, size), {}},
                   {split(args.scale_out, 1), args.scale}});
  }

  AnyGate gate_;
  Groups groups_;
};

INFINI_OPS_END_KERNEL
