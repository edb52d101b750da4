#include "ops/kernels/grouped_gemm/experts.h"
#include "platforms/torch/backend.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {
namespace {

// Returns one expert's codes as floats. Two in a byte are spread along `dim`.
Value Unpacked(const Tensor& bytes, int64_t expert, int bits, int dim) {
  Value codes = Call("select.int", bytes, 0, expert);
  if (bits == 4) {
    const Value::List halves = {codes & 15, codes("floor_divide.Scalar", 16)};
    codes = Call("stack", halves, dim + 1)("flatten.using_ints", dim, dim + 1);
  }
  return As(codes, DataType::kFloat32);
}

Value WeightsOf(const ExpertProduct& product, int64_t expert) {
  if (product.bits == 0) return Call("select.int", product.weights, 0, expert);
  const int64_t groups = product.scales.size(2);
  const Value codes = Unpacked(product.weights, expert, product.bits, 1)(
      "unflatten.int", 1, Integers{groups, product.input.size(1) / groups});
  const Value zeros =
      product.zeros.defined()
          ? Unpacked(product.zeros, expert, product.bits, 0)(
                "narrow", 0, 0, product.weights.size(1))("unsqueeze", 2)
          : Value(1 << (product.bits - 1));
  const Value scales = Call("select.int", product.scales, 0, expert);
  return As((codes - zeros) * scales("unsqueeze", 2), product.input.dtype())(
      "flatten.using_ints", 1);
}

}  // namespace

Status Project(const ExpertProduct& product) {
  const Routing routing = product.routing();
  const Value input = Wide(product.input);
  const Value slots = Range(routing.slots, input);
  const Value rows = Wide(product.pairs)("narrow", 0, 0, routing.slots);
  const Value is_real = (slots < Call("reshape", product.used, Integers())) &
                        (rows >= 0) & (rows < routing.rows);
  const Value experts = Wide(product.experts)(
      "index_select", 0, slots("floor_divide.Scalar", routing.block_size));
  const Value sorted = Where(is_real, experts, -1)("sort");
  INFINI_OPS_ASSIGN_OR_RETURN(
      starts,
      Backend::Get().Fetch(sorted[0]("searchsorted.Tensor",
                                     Range(routing.expert_count + 1, input))));

  Value out =
      input("new_zeros", Integers{routing.rows, product.weights.size(1)});
  for (int64_t expert = 0; expert < routing.expert_count; ++expert) {
    const int64_t count = starts[expert + 1] - starts[expert];
    if (count == 0) continue;
    const Value own =
        rows("index_select", 0, sorted[1]("narrow", 0, starts[expert], count));
    Value results =
        input("index_select", 0, own("floor_divide.Scalar", routing.top_k))(
            "linear", As(WeightsOf(product, expert), DataType::kFloat32));
    if (product.factors.defined())
      results = results * Call("take", product.factors, own)("unsqueeze", 1);
    out = out("index_copy_", 0, own, results);
  }
  return Write(product.output, out("view", product.output.shape()));
}

}  // namespace infini::ops::aten
