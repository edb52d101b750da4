#include <algorithm>
#include <array>
#include <cstdint>

#include "infini/ops/scaled_dot_product_attention.h"
#include "ops/kernels/attention/attention.h"
#include "ops/kernels/attention/options.h"
#include "platforms/portable/batches.h"
#include "platforms/portable/family_kernel.h"

INFINI_OPS_BEGIN_KERNEL

class ScaledDotProductAttentionKernel final
    : public FamilyKernel<ScaledDotProductAttention, Attention> {
 public:
  ScaledDotProductAttentionKernel(const Config& config, const Args& args)
      : FamilyKernel(AttentionKernels(), config),
        batches_(TensorsOf(args), /*inner_rank=*/3),
        batch_(batches_.TakeLongest()) {}

 private:
  Status Dispatch(const Args& args,
                  const Dispatcher<Attention>& dispatch) const override {
    if (args.out.numel() == 0) return {};
    const auto heads = [](const Tensor& tensor) {
      return tensor.rank() > 2 ? tensor.size(-3) : 1;
    };
    Attention attention{};
    attention.dtype = args.out.dtype();
    attention.q_dtype = attention.kv_dtype = attention.dtype;
    attention.device = args.out.device().index();
    attention.batch = attention.rows = batch_.size;
    attention.heads = heads(args.out);
    attention.kv_heads = std::max(heads(args.key), heads(args.value));
    attention.head_size = args.key.size(-1);
    attention.value_size = args.value.size(-1);
    attention.query_capacity = args.query.size(-2);
    attention.key_capacity = attention.key_end = args.key.size(-2);
    attention.scale = ScaleOr(args.scale, attention.head_size);
    if (args.is_causal) attention.window_right = 0;
    attention.from_top_left = true;
    attention.mask_dtype = args.attn_mask.dtype();
    attention.mask_width = attention.key_capacity;

    const auto tensors = TensorsOf(args);
    const std::array views = {&attention.out, &attention.q, &attention.k,
                              &attention.v, &attention.mask};
    return batches_.ForEach([&](const Batches::Offsets& offsets) {
      for (size_t i = 0; i < views.size(); ++i) {
        *views[i] = Strided::Of(*tensors[i], {Strided::kNone, -2, -3, -1});
        views[i]->data += offsets[i];
        views[i]->outer_stride = batch_.strides[i];
      }
      return dispatch(attention);
    });
  }

  static std::array<const Tensor*, 5> TensorsOf(const Args& args) {
    return {&args.out, &args.query, &args.key, &args.value, &args.attn_mask};
  }

  Batches batches_;
  Batches::Dimension batch_;
};

INFINI_OPS_END_KERNEL
