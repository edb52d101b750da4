#include "model.h"

#include <infini/ops.h>

#include <cstddef>
#include <string>

namespace generate {
namespace {

constexpr ops::DataType kInt64 = ops::DataType::kInt64;

ops::Tensor View(const std::vector<int64_t>& values) {
  return {values.data(), {values.size()}, kInt64};
}

ops::Tensor LastRow(const Array& x) {
  const int64_t skipped =
      (x.size(0) - 1) * x.stride(0) * ops::SizeOf(x.dtype());
  return {
      static_cast<std::byte*>(x.data()) + skipped, {1, x.size(1)}, x.dtype()};
}

}  // namespace

Model::Model(const Config& config, Weights weights) : config_(config) {
  const ops::Tensor::Shape table{config.vocab_size, config.hidden_size};
  embedding_ = weights.Take("model.embed_tokens.weight", table);
  for (int64_t i = 0; i < config.layers; ++i)
    layers_.push_back(TakeLayer(weights, i));
  norm_ = weights.Take("model.norm.weight", {config.hidden_size});
  // As in transformers, a head in the files outweighs the config.
  const bool tied = config.tied_head && !weights.Has("lm_head.weight");
  head_ = tied ? embedding_ : weights.Take("lm_head.weight", table);
  weights.Finish();
}

Model::Layer Model::TakeLayer(Weights& weights, int64_t index) const {
  const std::string prefix = "model.layers." + std::to_string(index) + ".";
  const auto take = [&](const char* module, auto... shape) {
    return weights.Take(prefix + module + ".weight", {shape...});
  };
  // Projections of one input become one GEMM.
  const auto join = [](const auto&... matrices) {
    return Check(ops::Cat::Call<Array>({matrices...}));
  };
  const int64_t hidden = config_.hidden_size, inner = config_.intermediate_size;
  const int64_t q = config_.heads * config_.head_dim;
  const int64_t kv = config_.kv_heads * config_.head_dim;
  return {
      .attention_norm = take("input_layernorm", hidden),
      .qkv = join(take("self_attn.q_proj", q, hidden),
                  take("self_attn.k_proj", kv, hidden),
                  take("self_attn.v_proj", kv, hidden)),
      .output = take("self_attn.o_proj", hidden, q),
      .mlp_norm = take("post_attention_layernorm", hidden),
      .gate_up = join(take("mlp.gate_proj", inner, hidden),
                      take("mlp.up_proj", inner, hidden)),
      .down = take("mlp.down_proj", hidden, inner),
  };
}

Array Model::Forward(const std::vector<int64_t>& tokens, Cache& cache) const {
  const Step step = cache.Append(tokens.size());
  Array x = Check(ops::Embedding::Call<Array>(View(tokens), embedding_));
  const Array residual = Check(ops::Fill::Call<Array>(x, 0));
  // Adds `x` to `residual`, and leaves the norm of that sum in `x`.
  const auto add_and_norm = [&](const Array& weight) {
    Check(ops::FusedAddRmsNorm::Call(x, residual, weight, config_.epsilon));
  };
  for (size_t i = 0; i < layers_.size(); ++i) {
    add_and_norm(layers_[i].attention_norm);
    x = Attention(layers_[i], x, step, cache.layer(i), cache.cos_sin());
    add_and_norm(layers_[i].mlp_norm);
    x = Mlp(layers_[i], x);
  }
  add_and_norm(norm_);
  return Check(ops::Linear::Call<Array>({
      .input = LastRow(x),
      .weight = head_,
      .out_dtype = ops::DataType::kFloat32,
  }));
}

Array Model::Attention(const Layer& layer, const Array& x, const Step& step,
                       const Cache::Layer& pages, const Array& cos_sin) const {
  const int64_t count = x.size(0), heads = config_.heads,
                size = config_.head_dim;
  const Array qkv = Check(ops::Linear::Call<Array>(x, layer.qkv));
  // Rotates the queries and keys, and writes the keys and values to the cache.
  Check(ops::FusedQkNormRope::Call({
      .qkv = qkv,
      .cos_sin_cache = cos_sin,
      .position_ids = View(step.positions),
      .num_heads_q = heads,
      .num_heads_k = config_.kv_heads,
      .num_heads_v = config_.kv_heads,
      .head_dim = size,
      .slot_mapping = View(step.slots),
      .key_cache = pages.keys,
      .value_cache = pages.values,
  }));
  // The queries are the first heads of each row. The batch has one sequence.
  const Array y = Check(ops::FlashAttnVarlenFunc::Call<Array>({
      .q = {qkv.data(),
            {count, heads, size},
            dtype(),
            {},
            {qkv.stride(0), size, 1}},
      .k = pages.keys,
      .v = pages.values,
      .cu_seqlens_q = View({0, count}),
      .block_table = {step.block_table.data(),
                      {1, step.block_table.size()},
                      kInt64},
      .causal = true,
      .seqused_k = View({step.length}),
  }));
  const ops::Tensor rows{y.data(), {count, heads * size}, dtype()};
  return Check(ops::Linear::Call<Array>(rows, layer.output));
}

Array Model::Mlp(const Layer& layer, const Array& x) {
  const Array gated = Check(ops::Linear::Call<Array>(
      {.input = x, .weight = layer.gate_up, .activation = "silu"}));
  return Check(ops::Linear::Call<Array>(gated, layer.down));
}

}  // namespace generate
