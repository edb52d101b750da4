// Elementwise would read the even and the odd columns an element at a time.

#include <array>
#include <cstdint>

#include "infini/ops/swigluoai_and_mul.h"
#include "ops/kernels/activation/functors.h"
#include "ops/kernels/activation/gate_and_up.h"
#include "platforms/gpu/tasks.cuh"
#include "platforms/portable/views.h"

INFINI_OPS_BEGIN_KERNEL

constexpr int kOut = 0, kGate = 1;  // The operands.

// Gives `kSize` results. For more than one, the input's packs are consecutive.
template <class T, int kSize>
struct GatePairs {
  using Elements = Pack<T, kSize>;

  static constexpr int kOperands = 2;
  static constexpr int kUnroll = kSize == 1 ? 4 : 1;

  struct Loaded {
    Elements gate, up;
  };

  INFINI_OPS_INLINE Loaded Load(const Addresses<2>& at) const {
    return {Elements::Load(at[kGate]), Elements::Load(at[kGate] + second)};
  }

  INFINI_OPS_INLINE void Store(const Addresses<2>& at, Loaded in) const {
    Deinterleave(in.gate, in.up);
    Elements::From([&](int k) {
      return CastTo<T>(
          functor(in.gate.template As<float>(k), in.up.template As<float>(k)));
    }).Store(at[kOut]);
  }

  SwigluOaiFunctor functor;
  int64_t second;  // In bytes from the first pack.
};

class SwigluoaiAndMulKernel final : public Kernel<SwigluoaiAndMul> {
 public:
  explicit SwigluoaiAndMulKernel(const Args& args)
      : SwigluoaiAndMulKernel(args.out, {args.input, /*has_halves=*/false}) {}

  Status Run(const Args& args) const override {
    const std::array data{args.out.data(), args.input.data()};
    return ForEachPiece(loop_, data, [&](const Piece& piece) {
      Status status;
      VisitDataType<SwigluoaiAndMul::kDataTypes>(
          args.out.dtype(), [&](auto dtype) {
            status = LaunchPiece<Element<decltype(dtype)::value>>(args, piece);
          });
      return status;
    });
  }

 private:
  SwigluoaiAndMulKernel(const Tensor& out, const GateAndUp& input)
      : loop_(std::array{&out, &input.gate}) {}

  template <class T>
  static Status LaunchPiece(const Args& args, const Piece& whole) {
    // A token's worth ends sooner with a thread for each result.
    constexpr int64_t kFew = 1 << 14;
    constexpr int kSize = kPackSize<T>;
    const int device = args.out.device().index();
    const SwigluOaiFunctor functor{static_cast<float>(args.alpha),
                                   static_cast<float>(args.limit)};
    const int64_t stride = ByteStride(args.input, -1);
    const auto elements = [&](const Piece& piece) {
      return LaunchTask(device, GatePairs<T, 1>{functor, stride}, piece);
    };
    const auto packs = [&](const Piece& piece) {
      return LaunchTask(device, GatePairs<T, kSize>{functor, kPackBytes},
                        piece);
    };
    const bool has_packs = whole.HasPacks<T>(kOut) && stride == sizeof(T) &&
                           whole.axes[0].strides[kGate] == 2 * stride &&
                           whole.IsAligned(kGate, kPackBytes, 0);
    return has_packs && whole.size() > kFew
               ? InPacksOrElements(whole, kSize, packs, elements)
               : elements(whole);
  }

  Loop loop_;
};

INFINI_OPS_END_KERNEL
