#include "ops/kernels/recurrent/causal_conv.h"

#include <cstdint>
#include <utility>

#include "infini/ops/runtime/checks.h"
#include "ops/kernels/recurrent/views.h"

namespace infini::ops {

CausalConv::CausalConv(const Tensor& x, const Tensor& weight,
                       const Tensor& bias,
                       std::optional<std::string_view> activation,
                       const Tensor& out, Sequences partial)
    : sequences(std::move(partial)),
      x(x),
      out(out),
      weight(WithLastDimsSwapped(weight)),
      bias(bias),
      states(WithLastDimsSwapped(sequences.pool)),
      has_silu(activation.has_value()) {
  sequences.rows = x.size(0);
  sequences.tokens = x.size(1);
  // The state then holds `width - 2` earlier inputs, and all the new ones.
  if (sequences.accepted.defined())
    sequences.kept = states.size(1) - (width() - 2);
}

Status CausalConv::Check(int64_t channels, const Tensor& weight,
                         const Tensor& bias, const NamedTensor& states,
                         std::optional<std::string_view> activation) {
  constexpr int64_t kMostTaps = 1024;
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("weight", weight, 2));
  const int64_t width = weight.size(1);
  INFINI_OPS_RETURN_IF_ERROR(CheckShape("weight", weight, {channels, width}));
  if (width < 2 || width > kMostTaps) {
    return InvalidArgument("`weight` must have from 2 to ", kMostTaps,
                           " taps, got shape ", weight.shape());
  }
  INFINI_OPS_RETURN_IF_ERROR(CheckShape("bias", bias, {channels}));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank(states.name, states, 3));
  if (states.defined() &&
      (states.size(1) != channels || states.size(2) < width - 1)) {
    return InvalidArgument("`", states.name, "` must have shape [slots, ",
                           channels, ", at least ", width - 1, "], got ",
                           states.shape());
  }
  if (!activation) return {};
  return CheckChoice("activation", *activation, {"silu", "swish"});
}

Status CausalConv::CheckSequences() const {
  const NamedTensor& slots = sequences.sources;
  INFINI_OPS_RETURN_IF_ERROR(CheckRank(slots.name, slots, 1));
  INFINI_OPS_RETURN_IF_ERROR(sequences.CheckShapes());
  if (!states.defined() || states.size(1) == width() - 1 || slots.defined() ||
      sequences.accepted.defined())
    return {};
  // vLLM's inputs are then in the first columns, and transformers' in the last.
  return InvalidArgument("`", sequences.pool.name, "` must have ", width() - 1,
                         " columns without `", slots.name, "`, got shape ",
                         sequences.pool.shape(),
                         "; pass the slice that holds the last inputs");
}

}  // namespace infini::ops
