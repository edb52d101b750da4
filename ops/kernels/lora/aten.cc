#include "ops/kernels/lora/aten.h"

namespace infini::ops::aten {

TokenAdapters::TokenAdapters(const Tensor& mapping, int64_t count)
    : tokens_(mapping.size(0)), count_(count) {
  const Value given = Wide(mapping);
  ids_ = given("clamp", 0, count - 1);
  has_adapter_ = (ids_ == given)("unsqueeze", 1);
}

// Few tokens each get a copy of their matrix, if those are small. Otherwise all
// are multiplied by every one.
Value TokenAdapters::Multiply(const Value& x, const Tensor& stack) const {
  constexpr int64_t kFewForEach = 8, kMostCopied = 1 << 24;
  const auto wide = [](const Value& v) { return As(v, DataType::kFloat32); };
  const Value rows = wide(x)("contiguous");
  const Value matrices = Call("flatten.using_ints", stack, 0, -3);
  if (tokens_ / kFewForEach < count_ &&
      stack.numel() / count_ <= kMostCopied / tokens_) {
    return wide(matrices("index_select", 0, ids_))("bmm", rows("unsqueeze", 2))(
        "squeeze.dim", 2);
  }
  const auto product = [&](int64_t id) {
    return rows("linear", wide(matrices("select.int", 0, id))("contiguous"));
  };
  const Value column = ids_("unsqueeze", 1);
  Value results = product(0);
  for (int64_t id = 1; id < count_; ++id)
    results = Where(column == id, product(id), results);
  return results;
}

}  // namespace infini::ops::aten
