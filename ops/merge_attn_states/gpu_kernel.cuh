#include <algorithm>
#include <cstdint>

#include "ops/merge_attn_states/problem.h"
#include "ops/merge_attn_states/weights.h"
#include "platforms/gpu/indexer.cuh"
#include "platforms/gpu/quantize.cuh"
#include "platforms/portable/kernel.h"

INFINI_OPS_BEGIN_KERNEL

// The last three only count: they start at `suffix_lse`, and step by a byte.
enum Operand { kOutput, kPrefix, kSuffix, kToken, kHead, kColumn };

constexpr int kThreads = 256;

struct PerHead {
  INFINI_OPS_INLINE char* At(uint32_t token, uint32_t head) const {
    return data + token * token_stride + head * head_stride;
  }

  char* data;
  int64_t token_stride;
  int64_t head_stride;
};

// A piece, in few bytes: in a small call, reading them takes much of the time.
struct Merge {
  uint32_t size;
  uint32_t tokens_with_prefix;
  Divisor by_columns, by_heads;
  const float* scale;
  PerHead prefix_lse, suffix_lse, output_lse;
  PerHead heads[3];
  // These two are read only where there are no packs.
  int64_t column_strides[3];
  bool has_elements;
};

// A thread takes `kSize` elements.
template <class T, int kSize>
__global__ void MergeKernel(const Merge merge) {
  using Elements = Pack<T, kSize>;
  uint32_t token = blockIdx.x * kThreads + threadIdx.x;
  if (token >= merge.size) return;
  const uint32_t column = merge.by_columns.Divide(token);
  const uint32_t head = merge.by_heads.Divide(token);
  const auto at = [&](Operand operand, int64_t bytes = sizeof(Elements)) {
    return merge.heads[operand].At(token, head) +
           column * (kSize > 1 ? bytes : merge.column_strides[operand]);
  };
  const bool has_elements = kSize > 1 || merge.has_elements;
  vendor::GridDependencySync();

  // No load waits for another: an empty side is read, and dropped later.
  Elements prefix = {}, suffix = {};
  float prefix_lse = -INFINITY;
  const float suffix_lse = ReadAt<float>(merge.suffix_lse.At(token, head));
  if (has_elements) suffix = Elements::Load(at(kSuffix));
  if (token < merge.tokens_with_prefix) {
    prefix_lse = ReadAt<float>(merge.prefix_lse.At(token, head));
    if (has_elements) prefix = Elements::Load(at(kPrefix));
  }
  const float scale = merge.scale ? *merge.scale : 1;

  const MergeWeights weights(prefix_lse, suffix_lse);
  prefix = weights.has_prefix() ? prefix.Now() : Elements{};
  suffix = weights.has_suffix() ? suffix.Now() : Elements{};
  const auto merged = Pack<float, kSize>::From([&](int k) {
    return MulAdd(CastTo<float>(prefix[k]), weights.prefix(),
                  CastTo<float>(suffix[k]) * weights.suffix());
  });
  if (has_elements && !merge.scale) {
    Elements::From([&](int k) {
      return CastTo<T>(merged[k]);
    }).Store(at(kOutput));
  } else if (has_elements) {
    Encoded(Divided(merged, scale),
            Float8Format::Saturating(DataType::kFloat8E4M3))
        .Store(at(kOutput, kSize));
  }
  if (merge.output_lse.data && column == 0)
    WriteAt(merge.output_lse.At(token, head), weights.MergedLse());
}

Merge MergeOf(const MergeAttnStates::Args& args, const Piece& piece) {
  const auto first = [&](Operand counter) {
    return piece.data[counter] - static_cast<char*>(args.suffix_lse.data());
  };
  const auto per_head = [&](View2D lse) {
    return PerHead{lse[first(kHead)].From(first(kToken)).data, lse.first.stride,
                   lse.stride};
  };
  const LogSumExps lses = LogSumExps::Of(args);
  const Axis &columns = piece.axes[0], &heads = piece.axes[1],
             &tokens = piece.axes[2];
  Merge merge = {};
  merge.size = piece.size();
  merge.tokens_with_prefix = std::clamp<int64_t>(
      lses.tokens_with_prefix - first(kToken), 0, tokens.size);
  merge.by_columns = Divisor(columns.size);
  merge.by_heads = Divisor(heads.size);
  merge.scale = static_cast<const float*>(args.output_scale.data());
  merge.prefix_lse = per_head(lses.prefix);
  merge.suffix_lse = per_head(lses.suffix);
  if (lses.has_output() && first(kColumn) == 0)
    merge.output_lse = per_head(lses.output);
  for (const int i : {kOutput, kPrefix, kSuffix}) {
    merge.heads[i] = {piece.data[i], tokens.strides[i], heads.strides[i]};
    merge.column_strides[i] = columns.strides[i];
  }
  merge.has_elements = args.output.size(2) > 0;
  return merge;
}

template <class T>
Status MergePiece(const MergeAttnStates::Args& args, const Piece& piece) {
  constexpr int kSize = kPackSize<T>;
  const bool has_packs =
      piece.axes[0].size % kSize == 0 && piece.HasPacks<T>(kPrefix) &&
      piece.HasPacks<T>(kSuffix) &&
      (args.output_scale.defined() ? piece.HasPacks<uint8_t>(kOutput, kSize)
                                   : piece.HasPacks<T>(kOutput));
  const Merge merge = MergeOf(args, has_packs ? piece.InPacksOf(kSize) : piece);
  return Launch(args.output.device().index(),
                has_packs ? MergeKernel<T, kSize> : MergeKernel<T, 1>,
                DivideUp(merge.size, kThreads), kThreads, merge);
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
