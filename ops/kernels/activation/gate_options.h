// A gated activation as an operator's attributes choose it.

#ifndef INFINI_OPS_OPS_KERNELS_ACTIVATION_GATE_OPTIONS_H_
#define INFINI_OPS_OPS_KERNELS_ACTIVATION_GATE_OPTIONS_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "infini/ops/runtime/checks.h"
#include "infini/ops/runtime/status.h"
#include "ops/kernels/activation/gate.h"

namespace infini::ops {

inline constexpr double kGptOssAlpha = 1.702, kGptOssLimit = 7;

// The two attributes are named `prefix` and then "alpha" and "limit".
Status CheckSwigluOai(std::string_view prefix, double alpha, double limit);

template <class Args>
Status CheckGateOptions(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(
      CheckChoice("activation", args.activation,
                  {"silu", "gelu", "gelu_tanh", "swigluoai"}));
  // In vLLM a limit also clamps SiLU, which no kernel here does.
  if (args.activation != "swigluoai" &&
      (args.swiglu_alpha || args.swiglu_limit)) {
    return InvalidArgument(
        "`swiglu_alpha` and `swiglu_limit` need the `activation` "
        "\"swigluoai\", got \"",
        args.activation, "\"");
  }
  return CheckSwigluOai("swiglu_", args.swiglu_alpha.value_or(kGptOssAlpha),
                        args.swiglu_limit.value_or(kGptOssLimit));
}

inline Gate::Kind GateKindOf(std::string_view activation) {
  return activation == "silu"        ? Gate::kSilu
         : activation == "gelu"      ? Gate::kGelu
         : activation == "gelu_tanh" ? Gate::kTanhGelu
                                     : Gate::kSwigluOai;
}

// These two are for the optional `activation` of a layer with so many `rows` of
// weights.
Status CheckLayerGate(std::optional<std::string_view> activation, int64_t rows);

inline Gate LayerGateOf(std::optional<std::string_view> activation) {
  return activation ? Gate{GateKindOf(*activation)} : Gate{};
}

template <class Args>
Gate GateOf(const Args& args) {
  return {GateKindOf(args.activation),
          static_cast<float>(args.swiglu_alpha.value_or(kGptOssAlpha)),
          static_cast<float>(args.swiglu_limit.value_or(kGptOssLimit))};
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_ACTIVATION_GATE_OPTIONS_H_
