#include <cstdint>
#include <functional>

#include "ops/kernels/recurrent/aten_stepper.h"
#include "ops/kernels/recurrent/scan.h"

namespace infini::ops::aten {
namespace {

// One token of each sequence. `q` and `k` are `[count, heads, 1, key size]`.
struct Tokens {
  const Stepper& stepper;
  Value q, k, v;
};

// Changes the states, and returns the results.
using Rule = std::function<Value(const Tokens& tokens, Value& states)>;

Value WideIfGiven(const Tensor& tensor) {
  return tensor.defined() ? Wide(tensor) : Value();
}

// Not a matmul, which may round to TF32.
Value Dot(const Value& rows, const Value& vector) {
  return (rows * vector)("sum.dim_IntList", kLast);
}

Status Run(const Scan& scan, const Rule& rule) {
  const bool keeps_all = scan.sequences.kept > 0;
  Stepper stepper(scan.sequences, scan.out);
  Value states = stepper.Load(
      scan.states, {scan.heads(), scan.value_size(), scan.key_size()});
  const auto by_head = [&](const Tensor& keys) {
    return stepper.Read(keys)("repeat_interleave.self_int",
                              scan.heads_per_key(), 1)("unsqueeze", 2);
  };
  INFINI_OPS_RETURN_IF_ERROR(stepper.Run([&](int64_t i) -> Value {
    Value next = states;
    const Value results =
        rule({stepper, by_head(scan.q), by_head(scan.k), stepper.Read(scan.v)},
             next);
    states = stepper.Advance(next, states, 4);
    if (keeps_all)
      INFINI_OPS_RETURN_IF_ERROR(stepper.Store(scan.states, i, states));
    return results;
  }));
  if (!keeps_all)
    INFINI_OPS_RETURN_IF_ERROR(stepper.Store(scan.states, {}, states));
  return scan.has_final_states() ? Write(scan.final_states, states) : Status();
}

}  // namespace

Status RunDeltaRule(const DeltaRule& rule) {
  if (!rule.has_results()) return {};
  const auto normalized = [&](const Value& x) {
    if (!rule.normalizes) return x;
    return x * (Dot(x, x) + DeltaRule::kNormEpsilon)("rsqrt")("unsqueeze", -1);
  };
  const Value rate =
      rule.a_log.defined() ? Wide(rule.a_log)("exp")("neg") : Value();
  const Value bias = WideIfGiven(rule.dt_bias);
  return Run(rule, [&](const Tokens& tokens, Value& states) {
    Value g = tokens.stepper.Read(rule.g),
          beta = tokens.stepper.Read(rule.beta);
    if (rule.a_log.defined()) {
      g = rate * (g + bias)("softplus");
      beta = beta("sigmoid");
    }
    const Value k = normalized(tokens.k), decay = g("exp")("unsqueeze", -1);
    const Value updates =
        beta("unsqueeze", -1) * (tokens.v - decay * Dot(states, k));
    states = decay("unsqueeze", -1) * states + updates("unsqueeze", -1) * k;
    return Dot(states, normalized(tokens.q) * rule.scale());
  });
}

Status RunSelectiveScan(const SelectiveScan& scan) {
  if (!scan.has_results()) return {};
  const Value a = Wide(scan.a), d = WideIfGiven(scan.d),
              bias = WideIfGiven(scan.dt_bias);
  return Run(scan, [&](const Tokens& tokens, Value& states) {
    Value dt = tokens.stepper.Read(scan.dt);
    if (scan.dt_bias.defined()) dt = dt + bias;
    if (scan.has_softplus) dt = dt("softplus");
    dt = dt("clamp", scan.dt_min, scan.dt_max);
    states = (a * dt("unsqueeze", -1))("exp") * states +
             (dt * tokens.v)("unsqueeze", -1) * tokens.k;
    Value y = Dot(states, tokens.q);
    if (scan.d.defined()) y = y + d * tokens.v;
    return scan.z.defined() ? y * tokens.stepper.Read(scan.z)("silu") : y;
  });
}

}  // namespace infini::ops::aten
