// The kernels that several activations share.

// No include guard: the CPU backend reads this once per instruction set.
#include <cstdint>
#include <memory>

#include "ops/kernels/activation/functors.h"
#include "platforms/portable/elementwise.h"
#include "platforms/portable/views.h"

INFINI_OPS_BEGIN_KERNEL

// The kernel of an operator whose `input` holds the gates, and then what they
// scale.
template <class Op, class Activation>
class GatedKernel final : public Kernel<Op> {
 public:
  explicit GatedKernel(const typename Op::Args& args)
      : GatedKernel(args.out, WithSize(args.input, args.input.rank() - 1,
                                       args.out.size(-1))) {}

  Status Run(const typename Op::Args& args) const override {
    char* gate = static_cast<char*>(args.input.data());
    return map_({}, {args.out.data(), gate, gate + up_offset_});
  }

 private:
  // Both halves of the input have the geometry of `half`.
  GatedKernel(const Tensor& out, const Tensor& half)
      : up_offset_(half.size(-1) * half.stride(-1) * SizeOf(half.dtype())),
        map_(out.dtype(), {&out, &half, &half}) {}

  int64_t up_offset_;
  Elementwise<Gated<Activation>, 2, Op::kDataTypes> map_;
};

// Runs one of two kernels, as `approximate` says.
template <class Op, class Exact, class Tanh>
class ApproximableKernel final : public Kernel<Op> {
 public:
  explicit ApproximableKernel(const typename Op::Args& args) {
    args.approximate == "tanh" ? chosen_.reset(new Tanh(args))
                               : chosen_.reset(new Exact(args));
  }

  Status Run(const typename Op::Args& args) const override {
    return chosen_->Run(args);
  }

 private:
  std::unique_ptr<const Kernel<Op>> chosen_;
};

INFINI_OPS_END_KERNEL
