#include "infini/ops/add.h"
#include "infini/ops/runtime/promotion.h"
#include "platforms/portable/elementwise.h"

INFINI_OPS_BEGIN_KERNEL

struct AddFunctor {
  template <class V>
  INFINI_OPS_INLINE V operator()(V input, V other) const {
    return MulAdd(Splat<V>(alpha), other, input);
  }

  Constant alpha;
};

class AddKernel final : public Kernel<Add> {
 public:
  explicit AddKernel(const Args& args)
      : dtype_(*ResultType(args.input, args.other)),
        map_(dtype_, {&args.out, &args.input.tensor(), &args.other.tensor()}) {}

  Status Run(const Args& args) const override {
    // A sum of bools is their "or", whatever the sign of alpha.
    const Scalar alpha =
        dtype_ == DataType::kBool ? args.alpha.AsDouble() != 0 : args.alpha;
    return map_({Constant(alpha)}, {args.out.data(), args.input.tensor().data(),
                                    args.other.tensor().data()});
  }

 private:
  DataType dtype_;
  Elementwise<AddFunctor, 2, Add::kDataTypes> map_;
};

INFINI_OPS_END_KERNEL
