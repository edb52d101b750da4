#include <cstdint>

#include "ops/kernels/recurrent/aten_stepper.h"
#include "ops/kernels/recurrent/causal_conv.h"

namespace infini::ops::aten {

Status Convolve(const CausalConv& conv) {
  if (conv.out.numel() == 0) return {};
  const int64_t history = conv.width() - 1;
  const bool keeps_all = conv.sequences.kept > 0;
  Stepper stepper(conv.sequences, conv.out);
  const int64_t columns = conv.states.defined() ? conv.states.size(1) : history;
  const Value oldest = stepper.last_accepted()("view", Integers{-1, 1, 1});
  Value inputs = stepper.Load(conv.states, {columns, conv.channels()})(
      "take_along_dim", oldest + Range(history, oldest)("unsqueeze", 1), 1);
  // Stores `inputs` from column `first` on.
  const auto store = [&](int64_t first) -> Status {
    for (int64_t i = first; i < history; ++i) {
      INFINI_OPS_RETURN_IF_ERROR(stepper.Store(
          conv.states, {}, inputs("select.int", 1, i), i - first));
    }
    return {};
  };
  if (keeps_all) INFINI_OPS_RETURN_IF_ERROR(store(1));

  const Value x = conv.x, weight = Wide(conv.weight);
  INFINI_OPS_RETURN_IF_ERROR(stepper.Run([&](int64_t i) -> Value {
    const Value input = stepper.Read(x);
    if (keeps_all)
      INFINI_OPS_RETURN_IF_ERROR(
          stepper.Store(conv.states, i, input, history - 1 + i));
    const Value window =
        Call("cat", Value::List{inputs, input("unsqueeze", 1)}, 1);
    inputs = stepper.Advance(window("narrow", 1, 1, history), inputs, 3);
    Value y = (window * weight)("sum.dim_IntList", Integers{1});
    if (conv.bias.defined()) y = y + Wide(conv.bias);
    return conv.has_silu ? y("silu") : y;
  }));
  return keeps_all ? Status() : store(0);
}

}  // namespace infini::ops::aten
