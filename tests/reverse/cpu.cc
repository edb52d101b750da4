#include "infini/ops/reverse.h"
#include "platforms/cpu/vector-inl.h"

INFINI_OPS_BEGIN_KERNEL

class ReverseKernel final : public Kernel<Reverse> {
 public:
  explicit ReverseKernel(const Args&) {}

  size_t WorkspaceSize(const Args& args) const override {
    return args.input.numel() * sizeof(float);
  }

  Status Run(const Args& args) const override {
    const int64_t size = args.input.numel();
    INFINI_OPS_ASSIGN_OR_RETURN(
        workspace,
        HandleScope::current().AcquireWorkspace(WorkspaceSize(args)));
    float* saved = static_cast<float*>(workspace);
    for (int64_t i = 0; i < size; ++i)
      saved[i] = Floats(args.input)[i * args.input.stride(0)];
    const float bias = args.bias.defined() ? *Floats(args.bias) : 0;
    float total = 0;
    for (int64_t i = 0; i < size; ++i) {
      total += Floats(args.out)[i * args.out.stride(0)] =
          saved[size - 1 - i] * (args.negate ? -1 : 1) * args.scale + bias;
    }
    if (args.total.defined()) *Floats(args.total) = total;
    *Floats(args.counter) += args.step;
    *Floats(args.size) = size;
    return {};
  }

 private:
  static float* Floats(const Tensor& tensor) {
    return static_cast<float*>(tensor.data());
  }
};

INFINI_OPS_END_KERNEL
