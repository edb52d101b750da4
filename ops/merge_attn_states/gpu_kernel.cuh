#include <algorithm>
#include <cstdint>

#include "ops/merge_attn_states/problem.h"
#include "ops/merge_attn_states/weights.h"
#include "platforms/gpu/quantize.cuh"
#include "platforms/gpu/tasks.cuh"
#include "platforms/portable/kernel.h"

INFINI_OPS_BEGIN_KERNEL

// The last three only count: they start at `suffix_lse`, and step by a byte.
enum Operand { kOutput, kPrefix, kSuffix, kToken, kHead, kColumn };

template <class T, int kSize>
struct MergeElements {
  using Elements = Pack<T, kSize>;

  static constexpr int kOperands = 6;
  static constexpr int kUnroll = 1;

  struct Loaded {
    Elements prefix, suffix;
    float prefix_lse, suffix_lse, scale;
  };

  INFINI_OPS_INLINE int64_t IndexOf(const Addresses<6>& at,
                                    Operand counter) const {
    return at[counter] - lses.suffix.first.data;
  }

  // No load waits for another: an empty side is read, and dropped later.
  INFINI_OPS_INLINE Loaded Load(const Addresses<6>& at) const {
    const int64_t token = IndexOf(at, kToken), head = IndexOf(at, kHead);
    Loaded loaded = {};
    loaded.prefix_lse = lses.Prefix(token, head);
    loaded.suffix_lse = lses.Suffix(token, head);
    if (scale) loaded.scale = *scale;
    if (kSize == 1 && !has_elements) return loaded;
    if (token < lses.tokens_with_prefix)
      loaded.prefix = Elements::Load(at[kPrefix]);
    loaded.suffix = Elements::Load(at[kSuffix]);
    return loaded;
  }

  INFINI_OPS_INLINE void Store(const Addresses<6>& at,
                               const Loaded& loaded) const {
    const MergeWeights weights(loaded.prefix_lse, loaded.suffix_lse);
    if (lses.has_output() && IndexOf(at, kColumn) == 0)
      lses.Write(IndexOf(at, kToken), IndexOf(at, kHead), weights.MergedLse());
    if (kSize == 1 && !has_elements) return;

    Elements prefix = loaded.prefix.Now(), suffix = loaded.suffix.Now();
    if (!weights.has_prefix()) prefix = Elements{};
    if (!weights.has_suffix()) suffix = Elements{};
    const auto merged = Pack<float, kSize>::From([&](int k) {
      return MulAdd(CastTo<float>(prefix[k]), weights.prefix(),
                    CastTo<float>(suffix[k]) * weights.suffix());
    });
    if (scale) {
      Encoded(Divided(merged, loaded.scale),
              Float8Format::Saturating(DataType::kFloat8E4M3))
          .Store(at[kOutput]);
    } else {
      Elements::From([&](int k) {
        return CastTo<T>(merged[k]);
      }).Store(at[kOutput]);
    }
  }

  LogSumExps lses;
  const float* scale;
  bool has_elements;
};

template <class T>
Status MergePiece(const MergeAttnStates::Args& args, const Piece& piece) {
  constexpr int kSize = kPackSize<T>;
  const int device = args.output.device().index();
  const LogSumExps lses = LogSumExps::Of(args);
  const auto* scale = static_cast<const float*>(args.output_scale.data());
  if (piece.axes[0].size % kSize == 0 && piece.HasPacks<T>(kPrefix) &&
      piece.HasPacks<T>(kSuffix) &&
      (scale ? piece.HasPacks<uint8_t>(kOutput, kSize)
             : piece.HasPacks<T>(kOutput))) {
    return LaunchTask(device, MergeElements<T, kSize>{lses, scale, true},
                      piece.InPacksOf(kSize));
  }
  return LaunchTask(
      device, MergeElements<T, 1>{lses, scale, args.output.size(2) > 0}, piece);
}

class MergeAttnStatesKernel final : public Kernel<MergeAttnStates> {
 public:
  explicit MergeAttnStatesKernel(const Args& args) {
    VisitDataType<kHalfAndSingle>(args.prefix_output.dtype(), [&](auto dtype) {
      merge_ = MergePiece<Element<decltype(dtype)::value>>;
    });
  }

  Status Run(const Args& args) const override {
    if (WritesNothing(args)) return {};
    const Tensor* tensors[] = {&args.output, &args.prefix_output,
                               &args.suffix_output};
    Piece whole = {};
    whole.rank = 3;
    for (const int i : {kOutput, kPrefix, kSuffix})
      whole.data[i] = static_cast<char*>(tensors[i]->data());
    for (int dim = 0; dim < whole.rank; ++dim) {
      Axis& axis = whole.axes[whole.rank - 1 - dim];
      axis.size = std::max<int64_t>(args.output.size(dim), 1);
      for (const int i : {kOutput, kPrefix, kSuffix})
        axis.strides[i] = ByteStride(*tensors[i], dim);
      whole.data[kToken + dim] = static_cast<char*>(args.suffix_lse.data());
      axis.strides[kToken + dim] = 1;
    }
    return SplitPiece(whole,
                      [&](const Piece& piece) { return merge_(args, piece); });
  }

 private:
  Status (*merge_)(const Args&, const Piece&) = nullptr;
};

INFINI_OPS_END_KERNEL
