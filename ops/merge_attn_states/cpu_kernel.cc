#include <algorithm>
#include <cstdint>

#include "ops/merge_attn_states/problem.h"
#include "ops/merge_attn_states/weights.h"
#include "platforms/cpu/parallel.h"
#include "platforms/cpu/transform-inl.h"
#include "platforms/portable/kernel.h"

INFINI_OPS_BEGIN_KERNEL

// A strided view of [T, H, D].
struct Heads {
  explicit Heads(const Tensor& tensor)
      : tokens(View2D::Of(tensor)), head_stride(ByteStride(tensor, 1)) {}

  View1D At(int64_t token, int64_t head) const {
    return View2D{tokens[token], head_stride}[head];
  }

  View2D tokens;
  int64_t head_stride;
};

struct WeightedSum {
  template <class V>
  INFINI_OPS_INLINE V operator()(V prefix, V suffix) const {
    return MulAdd(prefix, Splat<V>(weights.prefix()),
                  suffix * Splat<V>(weights.suffix()));
  }

  const MergeWeights& weights;
};

// Merges up to a block of one head. Without a `scale`, `out` has `kDtype`.
template <DataType kDtype>
HWY_INLINE void MergeRun(const MergeWeights& weights, View1D prefix,
                         View1D suffix, const char* scale, View1D out,
                         int64_t length) {
  using T = Element<kDtype>;
  static constexpr Buffer kZeros = {};
  const auto* zeros = reinterpret_cast<const T*>(kZeros.bytes);
  Buffer first, second;
  const T* a =
      weights.has_prefix() ? AsArray<kDtype>(prefix, length, first) : zeros;
  const T* b =
      weights.has_suffix() ? AsArray<kDtype>(suffix, length, second) : zeros;
  const WeightedSum sum{weights};
  if (out.IsArrayOf(kDtype)) {
    return Transform(sum, length, Stores::kCached,
                     reinterpret_cast<T*>(out.data), a, b);
  }
  HWY_ALIGN float merged[kBlock];
  Transform(sum, length, Stores::kCached, merged, a, b);
  if (!scale) return Convert(ViewOf(merged), out, length);
  char* codes = out.stride == 1 ? out.data : first.bytes;
  Quantize(ViewOf(merged), reinterpret_cast<uint8_t*>(codes), length,
           ReadAt<float>(scale), Float8Format::Saturating(out.dtype));
  if (out.stride != 1) Convert(first.As(out.dtype), out, length);
}

// Merges the heads from `begin` to `end`, counted through all tokens.
template <DataType kDtype>
void MergeHeads(const MergeAttnStates::Args& args, int64_t begin, int64_t end) {
  const Heads prefix(args.prefix_output), suffix(args.suffix_output),
      output(args.output);
  const LogSumExps lses = LogSumExps::Of(args);
  const auto* scale = static_cast<const char*>(args.output_scale.data());
  const int64_t heads = args.output.size(1), width = args.output.size(2);
  for (int64_t i = begin; i < end; ++i) {
    const int64_t token = i / heads, head = i % heads;
    const MergeWeights weights(lses.Prefix(token, head),
                               lses.Suffix(token, head));
    if (lses.has_output()) lses.Write(token, head, weights.MergedLse());
    for (int64_t start = 0; start < width; start += kBlock) {
      MergeRun<kDtype>(weights, prefix.At(token, head).From(start),
                       suffix.At(token, head).From(start), scale,
                       output.At(token, head).From(start),
                       std::min(kBlock, width - start));
    }
  }
}

class MergeAttnStatesKernel final : public Kernel<MergeAttnStates> {
 public:
  explicit MergeAttnStatesKernel(const Args& args) {
    VisitDataType<kHalfAndSingle>(args.prefix_output.dtype(), [&](auto dtype) {
      merge_ = MergeHeads<dtype()>;
    });
  }

  Status Run(const Args& args) const override {
    if (WritesNothing(args)) return {};
    ParallelFor(args.prefix_lse.numel(), args.output.size(2),
                [&](int64_t begin, int64_t end) { merge_(args, begin, end); });
    return {};
  }

 private:
  void (*merge_)(const Args&, int64_t, int64_t) = nullptr;
};

INFINI_OPS_END_KERNEL
