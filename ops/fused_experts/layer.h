#ifndef INFINI_OPS_OPS_FUSED_EXPERTS_LAYER_H_
#define INFINI_OPS_OPS_FUSED_EXPERTS_LAYER_H_

#include <algorithm>
#include <cstdint>

#include "infini/ops/fused_experts.h"
#include "ops/kernels/activation/gate_options.h"
#include "ops/kernels/grouped_gemm/grouped_gemm.h"
#include "ops/kernels/moe/blocks.h"
#include "ops/kernels/moe/sum.h"

namespace infini::ops {

// A stack of plain or packed matrices.
struct ExpertWeights {
  explicit ExpertWeights(const Tensor& tensor)
      : packed(tensor.dtype() == DataType::kUInt8 ? PackedWeight::Of(tensor)
                                                  : PackedWeight{}),
        plain(packed.defined() ? View3D{} : View3D::Of(tensor)),
        n(packed.defined() ? packed.n : tensor.size(1)),
        k(packed.defined() ? packed.k() : tensor.size(2)) {}

  PackedWeight packed;
  View3D plain;
  int64_t n, k;
};

// How many ids `topk_ids` may hold.
inline int64_t IdsOf(const FusedExperts::Args& args) {
  return (args.expert_map.defined() ? args.expert_map : args.w1).size(0);
}

// The steps of a call: a sort, two grouped GEMMs and a sum, for some tokens at
// a time.
class ExpertLayer {
 public:
  struct Backend {
    int64_t most_pairs;  // At a time.
    int64_t most_unsorted_pairs;
    int64_t (*block_size)(const FusedExperts::Args& args, double pairs_each);
    Status (*sort)(const BlockWriter&);
    Status (*sum)(const Terms&);
  };

  ExpertLayer(const FusedExperts::Args& args, const Backend& backend)
      : args_(args),
        backend_(backend),
        w1_(args.w1),
        w2_(args.w2),
        top_k_(args.topk_ids.size(1)),
        tokens_(std::min(
            args.out.size(0),
            DivideUp(backend.most_pairs, std::max<int64_t>(top_k_, 1)))),
        block_size_(
            backend.block_size(args, 1.0 * tokens_ * top_k_ / IdsOf(args))),
        blocks_(BlocksFor(tokens_ * top_k_, IdsOf(args))) {}

  int64_t bytes() const { return results_at() + RowsBytes(w2_.n); }

  // `memory` has bytes(), aligned.
  Status Run(char* memory, const Dispatcher<GroupedGemm>& multiply) const {
    for (int64_t first = 0; first < args_.out.size(0); first += tokens_) {
      const Pass pass(*this, memory, first);
      if (pass.is_sorted)
        INFINI_OPS_RETURN_IF_ERROR(backend_.sort(pass.writer));
      INFINI_OPS_RETURN_IF_ERROR(multiply(GateUp(pass)));
      INFINI_OPS_RETURN_IF_ERROR(multiply(Down(pass)));
      INFINI_OPS_RETURN_IF_ERROR(
          backend_.sum({pass.results, pass.ids, args_.expert_map, pass.out,
                        args_.w1.size(0)}));
    }
    return {};
  }

  // The most that a GEMM needs beside bytes(). The last pass may have other
  // kernels.
  size_t SpareBytes(const Dispatcher<GroupedGemm>& multiply) const {
    size_t size = 0;
    char* const aligned = reinterpret_cast<char*>(kAlignment);
    for (const int64_t first :
         {int64_t{0}, (args_.out.size(0) - 1) / tokens_ * tokens_}) {
      const Pass pass(*this, aligned, first);
      for (const GroupedGemm& gemm : {GateUp(pass), Down(pass)})
        static_cast<void>(multiply.Measuring(size)(gemm));
    }
    return size;
  }

 private:
  static constexpr int64_t kAlignment = 256;

  // The tensors of some tokens.
  struct Pass {
    Pass(const ExpertLayer& layer, char* memory, int64_t first)
        : count(std::min(layer.tokens_, layer.args_.out.size(0) - first)),
          input(RowsOf(layer.args_.hidden_states, first)),
          factors(RowsOf(layer.args_.topk_weights, first)),
          ids(RowsOf(layer.args_.topk_ids, first)),
          out(RowsOf(layer.args_.out, first)),
          hidden(memory + layer.hidden_at(), {ids.numel(), layer.w2_.k},
                 out.dtype(), out.device()),
          results(memory + layer.results_at(),
                  {count, layer.top_k_, layer.w2_.n}, out.dtype(),
                  out.device()),
          writer{{ids, layer.args_.expert_map, IdsOf(layer.args_)},
                 static_cast<int>(layer.block_size_),
                 Indexes(memory).From(1 + layer.blocks_),
                 Indexes(memory).From(1),
                 Indexes(memory),
                 layer.blocks_ * layer.block_size_,
                 layer.blocks_},
          is_sorted(count > 1 && !layer.MaySkipSort(writer.choices)) {}

    static View1D Indexes(char* memory) {
      return {memory, sizeof(int32_t), DataType::kInt32};
    }

    Tensor RowsOf(const Tensor& matrix, int64_t first) const {
      return {View2D::Of(matrix)[first].data,
              {count, matrix.size(1)},
              matrix.dtype(),
              matrix.device(),
              matrix.strides()};
    }

    int64_t count;
    Tensor input, factors, ids, out, hidden, results;
    BlockWriter writer;
    bool is_sorted;  // Else each pair is a block as it stands.
  };

  // Few pairs seldom share an expert.
  bool MaySkipSort(const Choices& choices) const {
    return choices.ids.inner_size == 1 &&
           2 * choices.pairs <= choices.experts &&
           choices.pairs <= backend_.most_unsorted_pairs;
  }

  // The most: as many experts as can be have one pair in their last block.
  int64_t BlocksFor(int64_t pairs, int64_t experts) const {
    const int64_t used = std::min(pairs, experts);
    return used + (pairs - used) / block_size_;
  }

  int64_t RowsBytes(int64_t width) const {
    return RoundUp(tokens_ * top_k_ * width * SizeOf(args_.out.dtype()),
                   kAlignment);
  }
  int64_t hidden_at() const {
    return RoundUp((1 + blocks_ * (1 + block_size_)) * sizeof(int32_t),
                   kAlignment);
  }
  int64_t results_at() const { return hidden_at() + RowsBytes(w2_.k); }

  GroupedGemm GemmOf(const Pass& pass, const Tensor& input,
                     const ExpertWeights& weights, const Tensor& bias,
                     const Tensor& out) const {
    const BlockWriter& blocks = pass.writer;
    RowMap rows{pass.ids.numel()};
    rows.expert_count = args_.w1.size(0);
    if (pass.is_sorted) {
      rows.slots = blocks.slots, rows.block_size = blocks.unit;
      rows.pairs = blocks.pairs, rows.experts = blocks.experts,
      rows.used = blocks.total;
    } else {
      const View2D& ids = blocks.choices.ids.outer;
      rows.block_size = 1;
      rows.experts = {ids.first.data, ids.stride, ids.first.dtype};
      rows.expert_map = blocks.choices.map,
      rows.map_size = blocks.choices.experts;
    }
    GroupedGemm gemm{rows, weights.n, weights.k, View2D::Of(input),
                     weights.plain};
    gemm.packed = weights.packed;
    gemm.bias = View1D::Along(bias);
    gemm.bias_stride = View2D::Of(bias).stride;
    gemm.out = FlatView2D::Of(out, out.rank() - 1);
    gemm.whole_out = &out;
    gemm.keeps_other_rows = true;
    gemm.allows_float8 = args_.allow_float8;
    return gemm;
  }

  GroupedGemm GateUp(const Pass& pass) const {
    GroupedGemm gemm =
        GemmOf(pass, pass.input, w1_, args_.w1_bias, pass.hidden);
    gemm.row_map.top_k = std::max<int64_t>(top_k_, 1);
    gemm.gate = GateOf(args_);
    if (args_.apply_router_weight_on_input)
      gemm.row_factors = FlatView2D::Of(pass.factors, 2);
    return gemm;
  }

  GroupedGemm Down(const Pass& pass) const {
    GroupedGemm gemm =
        GemmOf(pass, pass.hidden, w2_, args_.w2_bias, pass.results);
    gemm.scales_bias = gemm.only_input_is_pending = true;
    if (!args_.apply_router_weight_on_input)
      gemm.row_factors = FlatView2D::Of(pass.factors, 2);
    return gemm;
  }

  const FusedExperts::Args& args_;
  const Backend& backend_;
  ExpertWeights w1_, w2_;
  int64_t top_k_;
  int64_t tokens_;  // Of a pass.
  int64_t block_size_, blocks_;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_FUSED_EXPERTS_LAYER_H_
