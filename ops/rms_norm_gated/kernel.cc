#include <cstdint>
#include <optional>

#include "infini/ops/rms_norm_gated.h"
#include "ops/kernels/activation/functors.h"
#include "ops/kernels/norm/rms_norm.h"

INFINI_OPS_BEGIN_KERNEL

// Multiplies `x` by the activation of `z`.
struct NormGate {
  static constexpr bool kMayInterleave = false;

  struct LeftOut {
    template <class V>
    INFINI_OPS_INLINE V operator()(V x, V) const {
      return x;
    }
  };

  template <class V>
  INFINI_OPS_INLINE V operator()(V x, V z) const {
    return TimesSigmoid(is_sigmoid ? Splat<V>(1) : z, z) * x;
  }

  template <class Visit>
  INFINI_OPS_INLINE void Choose(Visit visit) const {
    is_left_out ? visit(LeftOut()) : visit(*this);
  }

  bool is_left_out, is_sigmoid;
};

// Each group is a row, with weights of its own.
template <bool kGatesLast>
struct GroupNormProgram : RowProgram {
  static constexpr int kParameters = kGatesLast ? 3 : 2;
  static constexpr bool kParametersVary = true;
  static constexpr RowTuning kTuning = RowTuning::kLean;

  template <class V>
  struct Result {
    INFINI_OPS_INLINE V operator()(V x, V weight, V bias) const {
      return MulAdd(x * scale, weight, bias);
    }
    INFINI_OPS_INLINE V operator()(V x, V weight, V bias, V z) const {
      return gate((*this)(x, weight, bias), z);
    }

    V scale;
    NormGate gate;
  };

  template <class Row>
  INFINI_OPS_INLINE void operator()(Row& row) const {
    row.Write(Result<typename Row::Value>{InverseRms(row, eps), last_gate});
  }

  Constant eps;
  NormGate last_gate;
};

class RmsNormGatedKernel final : public Kernel<RmsNormGated> {
 public:
  explicit RmsNormGatedKernel(const Args& args)
      : gate_{!args.z.defined(), args.activation == "sigmoid"} {
    const int64_t size = args.group_size.value_or(args.x.size(-1));
    const Tensor out = InGroups(args.out, size), x = InGroups(args.x, size),
                 weight = InGroups(args.weight, size),
                 bias = InGroups(args.bias, size), z = InGroups(Z(args), size);
    if (args.norm_before_gate && args.z.defined()) {
      norm_first_.emplace(RowOperands{out, x, weight, bias, {}, {}, z});
    } else {
      gate_first_.emplace(
          GateFirst::Operands{out, x, weight, bias, {z, gate_}});
    }
  }

  Status Run(const Args& args) const override {
    const Constant eps(args.eps);
    if (norm_first_) {
      return (*norm_first_)(
          {{}, eps, gate_},
          {args.out, args.x, args.weight, args.bias, {}, {}, args.z});
    }
    return (*gate_first_)(
        {{}, eps, gate_},
        {args.out, args.x, args.weight, args.bias, {Z(args), gate_}});
  }

 private:
  using NormFirst = Rowwise<GroupNormProgram<true>, RmsNormGated::kDataTypes>;
  using GateFirst = Rowwise<GroupNormProgram<false>, RmsNormGated::kDataTypes,
                            LoadGated<NormGate>>;

  // A gate that is left out still loads a second row.
  static const Tensor& Z(const Args& args) {
    return args.z.defined() ? args.z : args.x;
  }

  NormGate gate_;
  std::optional<NormFirst> norm_first_;
  std::optional<GateFirst> gate_first_;
};

INFINI_OPS_END_KERNEL
