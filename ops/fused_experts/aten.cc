#include "ops/kernels/packed_weight/aten.h"
#include "ops/fused_experts/layer.h"
#include "ops/kernels/activation/aten.h"
#include "platforms/torch/backend.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {
namespace {

Value Project(const Value& x, const Tensor& weights, const Tensor& bias,
              int64_t expert) {
  const PackedWeight packed = ExpertWeights(weights).packed;
  const Value matrix = Call("select.int", weights, 0, expert);
  const Value y =
      x("linear", packed.defined() ? Dequantized(packed, matrix)
                                   : As(matrix, DataType::kFloat32));
  return bias.defined() ? y + Call("select.int", bias, 0, expert) : y;
}

}  // namespace

Status Compose(const FusedExperts::Args& args) {
  if (args.out.numel() == 0) return {};
  const int64_t top_k = args.topk_ids.size(1), width = args.out.size(1);
  const auto rounded = [&](const Value& x) {
    return As(As(x, args.out.dtype()), DataType::kFloat32);
  };
  const SortedChoices sorted(args.topk_ids, args.expert_map, IdsOf(args));
  INFINI_OPS_ASSIGN_OR_RETURN(starts, Backend::Get().Fetch(sorted.starts));
  const Value input = Wide(args.hidden_states),
              factors = Wide(args.topk_weights);
  Value results = input("new_zeros", Integers{args.topk_ids.numel(), width});
  for (int64_t expert = 0; expert < args.w1.size(0); ++expert) {
    const int64_t count = starts[expert + 1] - starts[expert];
    if (count == 0) continue;
    const Value pairs = sorted.pairs("narrow", 0, starts[expert], count);
    const Value factor = factors("take", pairs)("unsqueeze", 1);
    Value x = input("index_select", 0, pairs("floor_divide.Scalar", top_k));
    if (args.apply_router_weight_on_input) x = x * factor;
    x = Gated(GateOf(args), Project(x, args.w1, args.w1_bias, expert),
              ExpertWeights(args.w2).k);
    x = Project(rounded(x), args.w2, args.w2_bias, expert);
    if (!args.apply_router_weight_on_input) x = x * factor;
    results = results("index_copy_", 0, pairs, rounded(x));
  }
  return Write(args.out,
               results("view", Integers{args.out.size(0), top_k, width})(
                   "sum.dim_IntList", Integers{1}));
}

}  // namespace infini::ops::aten
