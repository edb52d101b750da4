// RoPE: what the kernels of all backends share.

// No include guard: the CPU backend reads this once per instruction set.
#include <array>
#include <cstdint>

#include "infini/ops/rotary_embedding.h"
#include "ops/kernels/rope/table.h"
#include "platforms/portable/kernel.h"
#include "platforms/portable/loop.h"
#include "platforms/portable/views.h"

INFINI_OPS_BEGIN_KERNEL

// Where a pair's parts are, in bytes from the operands of its loop.
struct Rotation {
  // The last has no data, and counts the pairs of a head for M-RoPE.
  enum Operand { kFirst, kCosine, kPosition, kPair, kCount };

  int64_t second;
  float sign;  // Of the sine.
  RopeTable table;
};

using RotationData = std::array<void*, Rotation::kCount>;

// The pairs of `query`, or those of `key`.
class Pairs {
 public:
  Pairs(const RotaryEmbedding::Args& args, const Tensor& heads)
      : loop_(LoopOver(args, heads)) {
    const Tensor& cache = args.cos_sin_cache;
    const int64_t half = cache.size(1) / 2;
    const int64_t stride = ByteStride(heads, -1);
    start_ = args.rope_dim_offset * stride;
    rotation_ = {args.is_neox ? half * stride : stride,
                 args.inverse ? -1.0f : 1.0f,
                 RopeTable::Of(cache, args.positions, args.mrope_section,
                               args.mrope_interleaved)};
  }

  const Loop& loop() const { return loop_; }
  const Rotation& rotation() const { return rotation_; }

  RotationData Data(const RotaryEmbedding::Args& args,
                    const Tensor& heads) const {
    return {static_cast<char*>(heads.data()) + start_,
            args.cos_sin_cache.data(), args.positions.data(), nullptr};
  }

 private:
  // Over [tokens..., heads, pairs].
  static Loop LoopOver(const RotaryEmbedding::Args& args, const Tensor& heads) {
    const Tensor tokens = FirstPositions(args.positions, args.mrope_section);
    const int dim = tokens.rank();
    const int64_t half = args.cos_sin_cache.size(1) / 2;
    const Tensor split = heads.rank() == dim + 1
                             ? Unflattened(heads, dim, args.head_size)
                             : heads;
    const Tensor first = WithDim(WithoutDim(split, dim + 1), dim + 1, half,
                                 split.stride(-1) * (args.is_neox ? 1 : 2));
    const Tensor cosines = WithSize(WithoutDim(args.cos_sin_cache, 0), 0, half);
    const Tensor positions = WithDim(WithDim(tokens, dim, 1), dim, 1);
    const Tensor pair(nullptr,
                      {IsMrope(args.positions, args.mrope_section) ? half : 1},
                      DataType::kUInt8);
    return Loop(std::array{&first, &cosines, &positions, &pair});
  }

  Loop loop_;
  int64_t start_;
  Rotation rotation_;
};

// `Rotator<dtype, cache dtype>` has `Add(pairs, data)` and `Finish()`. Its
// second dtype is the first or the one computed in, whichever suits the cache.
template <template <DataType, DataType> class Rotator>
class RotationKernel final : public Kernel<RotaryEmbedding> {
 public:
  explicit RotationKernel(const Args& args)
      : query_(args, args.query),
        key_(args, args.key.defined() ? args.key : args.query) {}

  Status Run(const Args& args) const override {
    Status status;
    VisitDataType<kFloats>(args.query.dtype(), [&](auto dtype) {
      constexpr DataType kDtype = decltype(dtype)::value;
      status = args.cos_sin_cache.dtype() == kDtype
                   ? RunAs<kDtype, kDtype>(args)
                   : RunAs<kDtype, ComputeTypeOf(kDtype)>(args);
    });
    return status;
  }

 private:
  template <DataType kDtype, DataType kCacheDtype>
  Status RunAs(const Args& args) const {
    Rotator<kDtype, kCacheDtype> rotator(args.query.device().index());
    INFINI_OPS_RETURN_IF_ERROR(
        rotator.Add(query_, query_.Data(args, args.query)));
    if (args.key.defined())
      INFINI_OPS_RETURN_IF_ERROR(rotator.Add(key_, key_.Data(args, args.key)));
    return rotator.Finish();
  }

  Pairs query_;
  Pairs key_;
};

INFINI_OPS_END_KERNEL
