#include "ops/kernels/grouped_gemm/experts.h"
#include "platforms/torch/backend.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {
namespace {

// Returns one expert's quantized values as floats. Two in a byte are spread
// along `dim`.
Value Unpacked(const Tensor& bytes, int64_t expert, int bits, int dim) {
  Value codes = Call("select.int", bytes, 0, expert);
  if (bits == 4) {
    const Value::List halves = {codes & 15, codes("floor_divide.Scalar", 16)};
    codes = Call("stack", halves, dim + 1)("flatten.using_ints", dim, dim + 1);
  }
  return As(codes, DataType::kFloat32);
}

Value WeightsOf(const ExpertGemm& gemm, int64_t expert) {
  if (gemm.bits == 0) return Call("select.int", gemm.weights, 0, expert);
  const int64_t groups = gemm.scales.size(2);
  const Value codes = Unpacked(gemm.weights, expert, gemm.bits, 1)(
      "unflatten.int", 1, Integers{groups, gemm.input.size(1) / groups});
  const Value zeros =
      gemm.zeros.defined()
          ? Unpacked(gemm.zeros, expert, gemm.bits, 0)(
                "narrow", 0, 0, gemm.weights.size(1))("unsqueeze", 2)
          : Value(1 << (gemm.bits - 1));
  const Value scales = Call("select.int", gemm.scales, 0, expert);
  return As((codes - zeros) * scales("unsqueeze", 2), gemm.input.dtype())(
      "flatten.using_ints", 1);
}

}  // namespace

Status RunGroupedGemm(const ExpertGemm& gemm) {
  const RowMap row_map = gemm.row_map();
  const Value input = Wide(gemm.input);
  const Value slots = Range(row_map.slots, input);
  const Value rows = Wide(gemm.pairs)("narrow", 0, 0, row_map.slots);
  const Value is_real = (slots < Call("reshape", gemm.used, Integers())) &
                        (rows >= 0) & (rows < row_map.rows);
  const Value experts = Wide(gemm.experts)(
      "index_select", 0, slots("floor_divide.Scalar", row_map.block_size));
  const Value sorted = Where(is_real, experts, -1)("sort");
  INFINI_OPS_ASSIGN_OR_RETURN(
      starts,
      Backend::Get().Fetch(sorted[0]("searchsorted.Tensor",
                                     Range(row_map.expert_count + 1, input))));

  Value out = input("new_zeros", Integers{row_map.rows, gemm.weights.size(1)});
  for (int64_t expert = 0; expert < row_map.expert_count; ++expert) {
    const int64_t count = starts[expert + 1] - starts[expert];
    if (count == 0) continue;
    const Value own =
        rows("index_select", 0, sorted[1]("narrow", 0, starts[expert], count));
    Value results =
        input("index_select", 0, own("floor_divide.Scalar", row_map.top_k))(
            "linear", As(WeightsOf(gemm, expert), DataType::kFloat32));
    if (gemm.factors.defined())
      results = results * Call("take", gemm.factors, own)("unsqueeze", 1);
    out = out("index_copy_", 0, own, results);
  }
  return Write(gemm.output, out("view", gemm.output.shape()));
}

}  // namespace infini::ops::aten
