#include "ops/kernels/attention/aten.h"

#include "infini/ops/flash_attn_func.h"
#include "ops/flash_attn_func/problem.h"

namespace infini::ops::aten {

Status Compose(const FlashAttnFunc::Args& args) {
  const Attention attention = ProblemOf(args);
  if (attention.batch == 0 || !attention.has_results()) return {};
  Batch batch = Batch::WithOptionsOf(args);
  batch.size = attention.batch;
  batch.queries = attention.query_capacity;
  batch.keys = attention.key_capacity;
  batch.q = args.q;
  batch.k = args.k;
  batch.v = args.v;
  batch.begins =
      batch.q("new_zeros", Integers{batch.size, 1}, DataType::kInt64);
  batch.ends = batch.begins + batch.keys;
  return WriteResults(args.out, args.softmax_lse,
                      batch.keys > 0
                          ? Attend(attention, batch)
                          : AttendToNothing(attention, args.s_aux, args.q));
}

}  // namespace infini::ops::aten
