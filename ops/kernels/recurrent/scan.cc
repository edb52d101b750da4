#include "ops/kernels/recurrent/scan.h"

#include <cmath>
#include <cstdint>
#include <string_view>

#include "infini/ops/runtime/checks.h"
#include "ops/kernels/recurrent/views.h"

namespace infini::ops {
namespace {

Tensor::Shape Sizes(const Tensor& tensor, int begin, int end) {
  return Span<int64_t>(tensor.shape().data() + begin, end - begin);
}

Tensor::Shape Then(Tensor::Shape shape, Span<int64_t> more) {
  for (const int64_t size : more) shape.push_back(size);
  return shape;
}

// `head` is the shape of one state.
Status CheckStates(const NamedTensor& states, const Tensor::Shape& head) {
  INFINI_OPS_RETURN_IF_ERROR(CheckRank(states.name, states, head.size() + 1));
  if (!states.defined()) return {};
  return CheckShape(states.name, states, Then({states.size(0)}, head));
}

Status CheckKeyHeads(std::string_view name, int64_t key_heads, int64_t heads) {
  if (key_heads > 0 && heads % key_heads == 0) return {};
  return InvalidArgument("`", name,
                         "` must have a number of heads that divides ", heads,
                         ", got ", key_heads);
}

// Takes `shape`, or its first `least` sizes alone.
Status CheckRepeats(std::string_view name, const Tensor& tensor,
                    const Tensor::Shape& shape, int least) {
  if (tensor.rank() != least) return CheckShape(name, tensor, shape);
  return CheckShape(name, tensor, Span<int64_t>(shape.data(), least));
}

}  // namespace

Status DeltaRule::Check() const {
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("q", q, 4));
  INFINI_OPS_RETURN_IF_ERROR(CheckAlike("k", k, q));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("v", v, 4));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("v", v, {q.size(0), q.size(1), heads(), value_size()}));
  INFINI_OPS_RETURN_IF_ERROR(CheckDataType("v", v, q.dtype()));
  INFINI_OPS_RETURN_IF_ERROR(CheckKeyHeads("q", q.size(2), heads()));
  INFINI_OPS_RETURN_IF_ERROR(CheckShape("g", g, Sizes(v, 0, 3)));
  INFINI_OPS_RETURN_IF_ERROR(CheckShape("beta", beta, Sizes(v, 0, 3)));
  if (a_log.defined() != dt_bias.defined())
    return InvalidArgument("`A_log` and `dt_bias` must be given together");
  INFINI_OPS_RETURN_IF_ERROR(CheckShape("A_log", a_log, {heads()}));
  INFINI_OPS_RETURN_IF_ERROR(CheckShape("dt_bias", dt_bias, {heads()}));
  if (given_scale && !std::isfinite(scale()))
    return InvalidArgument("`scale` must be finite, got ", *given_scale);
  INFINI_OPS_RETURN_IF_ERROR(
      CheckStates(sequences.pool, {heads(), value_size(), key_size()}));
  return sequences.CheckShapes();
}

float DeltaRule::scale() const {
  return given_scale.value_or(1 / std::sqrt(key_size()));
}

Status SelectiveScan::Operands::Check(int lead, bool has_heads,
                                      const NamedTensor& states) const {
  const int rank = lead + has_heads + 1;
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("x", x, rank));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("B", b, rank));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("B", b, Then(Sizes(x, 0, lead), Sizes(b, lead, rank))));
  INFINI_OPS_RETURN_IF_ERROR(CheckShape("C", c, b.shape()));
  if (has_heads)
    INFINI_OPS_RETURN_IF_ERROR(CheckKeyHeads("B", b.size(lead), x.size(lead)));
  const Tensor::Shape channels = Sizes(x, lead, rank);
  const Tensor::Shape state = Then(channels, Sizes(b, rank - 1, rank));
  INFINI_OPS_RETURN_IF_ERROR(CheckRepeats("dt", dt, x.shape(), lead + 1));
  INFINI_OPS_RETURN_IF_ERROR(CheckRepeats("A", a, state, 1));
  INFINI_OPS_RETURN_IF_ERROR(CheckRepeats("D", d, channels, 1));
  INFINI_OPS_RETURN_IF_ERROR(CheckRepeats("dt_bias", dt_bias, channels, 1));
  INFINI_OPS_RETURN_IF_ERROR(CheckShape("z", z, x.shape()));
  return CheckStates(states, state);
}

SelectiveScan::SelectiveScan(const Operands& operands, int lead, bool has_heads,
                             Sequences partial) {
  sequences = std::move(partial);
  const auto by_head = [&](const Tensor& tensor, int dim) {
    return has_heads ? tensor : Unsqueezed(tensor, dim);
  };
  const auto by_token = [&](const Tensor& tensor) {
    if (lead == 2) return by_head(tensor, 2);
    return by_head(Unsqueezed(tensor, sequences.starts.defined() ? 0 : 1), 2);
  };
  q = by_token(operands.c);
  k = by_token(operands.b);
  v = by_token(operands.x);
  out = by_token(operands.out);
  z = by_token(operands.z);
  dt = Expanded(by_token(operands.dt), v.shape());
  a = Expanded(by_head(operands.a, 0), {heads(), value_size(), key_size()});
  d = Expanded(by_head(operands.d, 0), {heads(), value_size()});
  dt_bias = Expanded(by_head(operands.dt_bias, 0), {heads(), value_size()});
  states = by_head(sequences.pool, 1);
  sequences.rows = v.size(0);
  sequences.tokens = v.size(1);
}

}  // namespace infini::ops
