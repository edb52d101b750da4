#include "infini/ops/mul.h"
#include "infini/ops/runtime/promotion.h"
#include "platforms/portable/elementwise.h"

INFINI_OPS_BEGIN_KERNEL

struct MulFunctor {
  template <class V>
  INFINI_OPS_INLINE V operator()(V input, V other) const {
    return Multiply(input, other);
  }
};

class MulKernel final : public Kernel<Mul> {
 public:
  explicit MulKernel(const Args& args)
      : map_(*ResultType(args.input, args.other),
             {&args.out, &args.input.tensor(), &args.other.tensor()}) {}

  Status Run(const Args& args) const override {
    return map_({}, {args.out.data(), args.input.tensor().data(),
                     args.other.tensor().data()});
  }

 private:
  Elementwise<MulFunctor, 2, Mul::kDataTypes> map_;
};

INFINI_OPS_END_KERNEL
