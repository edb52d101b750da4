// Computes each element of an output from the same element of its inputs, on
// whichever backend is compiling the kernel:
//
//   struct Functor {
//     template <class V>
//     INFINI_OPS_INLINE V operator()(V a, V b) const { return a * b; }
//   };
//
//   Elementwise<Functor, 2, Op::kDataTypes> map(result_dtype, {&out, &a, &b});
//   map(Functor{}, {out.data(), a.data(), b.data()});
//
// The constructor plans for the tensors' geometry; a call takes the addresses.
// Inputs broadcast to the output, and any operand may have any layout and
// dtype. A 0-d input on the CPU serves every device.
//
// kernel.h lists what a functor may use. Its result is rounded once, to
// `result_dtype`.

// No include guard: the CPU backend reads this once per instruction set.
#include "infini/ops/runtime/kernel.h"
#include "platforms/portable/functor.h"
#ifdef INFINI_OPS_GPU_ADAPTER
#include "platforms/gpu/elementwise.cuh"
#else
#include "platforms/cpu/elementwise-inl.h"
#endif

INFINI_OPS_BEGIN_KERNEL

// The whole kernel of an operator that maps `input` to `out`.
template <class Op, class Functor>
class UnaryKernel final : public Kernel<Op> {
 public:
  explicit UnaryKernel(const typename Op::Args& args)
      : map_((*Op::Check(args))[0].dtype, {&args.out, &args.input}) {}

  Status Run(const typename Op::Args& args) const override {
    return map_({}, {args.out.data(), args.input.data()});
  }

 private:
  Elementwise<Functor, 1, Op::kDataTypes> map_;
};

INFINI_OPS_END_KERNEL
