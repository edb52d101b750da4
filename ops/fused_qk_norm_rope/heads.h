#ifndef INFINI_OPS_OPS_FUSED_QK_NORM_ROPE_HEADS_H_
#define INFINI_OPS_OPS_FUSED_QK_NORM_ROPE_HEADS_H_

#include <cstdint>

#include "infini/ops/fused_qk_norm_rope.h"
#include "ops/kernels/norm/weight_offset.h"
#include "ops/kernels/rope/table.h"
#include "platforms/portable/arrays.h"

namespace infini::ops {

// A call's norm and rotation, for the kernels of all backends. What is left out
// has null data.
struct Heads {
  static Heads Of(const FusedQkNormRope::Args& args) {
    const Tensor& table = args.cos_sin_cache;
    const Tensor& any_weight =
        args.q_weight.defined() ? args.q_weight : args.k_weight;
    return {View2D::Of(args.qkv),
            static_cast<uint32_t>(args.num_heads_q),
            static_cast<uint32_t>(args.num_heads_k),
            static_cast<int>(args.head_dim),
            static_cast<int>(table.defined() ? table.size(1) / 2 : 0),
            static_cast<float>(args.eps),
            WeightOffset(any_weight, args.zero_centered_weight),
            args.is_neox,
            View1D::Along(args.q_weight),
            View1D::Along(args.k_weight),
            View1D::Along(args.position_ids),
            View1D::Along(table),
            RopeTable::Of(table, args.position_ids, args.mrope_section,
                          args.mrope_interleaved)};
  }

  View2D qkv;
  uint32_t queries, keys;  // How many heads a token has of each.
  int size;
  int pairs;  // That a head has to rotate.
  float eps, weight_offset;
  bool is_neox;
  View1D q_weight, k_weight;
  View1D positions;  // Each token's first.
  View1D cosines;    // The table's first row.
  RopeTable table;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_FUSED_QK_NORM_ROPE_HEADS_H_
