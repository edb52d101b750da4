#include "infini/ops/per_token_group_quant_fp8.h"
#include "ops/kernels/quantization/quantize_kernel.h"

INFINI_OPS_BEGIN_KERNEL

// A store for which each row is a group.
class StoreGroup {
 public:
  struct Operands {
    std::array<const Tensor*, 1> OfRows() const { return {&scale_out}; }

    const Tensor& scale_out;
    float eps = 0;
    bool use_ue8m0 = false;
  };

  static constexpr bool kKeepsDataType = false;

  explicit StoreGroup(const Operands& operands)
      : eps_(operands.eps), use_ue8m0_(operands.use_ue8m0) {}

  template <class Row, class Function>
  INFINI_OPS_INLINE void Write(Row& row, Function function,
                               const View1D* own) const {
    const float scale = ScaleFor(LargestSize(row, function));
    if (!own[0].data) return;  // The row is past the last.
    WriteQuantized(row, function, scale, ExactFloat8());
    if (LeadsRow(row)) WriteAt(own[0].data, scale);
  }

 private:
  // NaN stays NaN.
  INFINI_OPS_INLINE float ScaleFor(float largest) const {
    const float scale = (largest < eps_ ? eps_ : largest) / kLargestFloat8;
    if (!use_ue8m0_) return scale;
    if (scale < kLeastUe8m0Scale) return kLeastUe8m0Scale;
    const float power = BitCast<float>(BitCast<int32_t>(scale) & kExponentBits);
    return power < scale ? 2 * power : scale;
  }

  float eps_;
  bool use_ue8m0_;
};

class PerTokenGroupQuantFp8Kernel final : public Kernel<PerTokenGroupQuantFp8> {
 public:
  explicit PerTokenGroupQuantFp8Kernel(const Args& args)
      : groups_({InGroups(args.out_q, args.group_size),
                 InGroups(args.x, args.group_size),
                 kNoTensor,
                 kNoTensor,
                 /*load=*/{},
                 {InGroups(args.out_s, 1)}}) {}

  Status Run(const Args& args) const override {
    return groups_({}, {args.out_q,
                        args.x,
                        kNoTensor,
                        kNoTensor,
                        /*load=*/{},
                        {args.out_s, static_cast<float>(args.eps),
                         args.use_ue8m0.value_or(false)}});
  }

 private:
  Rowwise<IdentityProgram, PerTokenGroupQuantFp8::kDataTypes, LoadInput,
          StoreGroup>
      groups_;
};

INFINI_OPS_END_KERNEL
