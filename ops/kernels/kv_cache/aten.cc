#include "ops/kernels/kv_cache/aten.h"

#include "platforms/torch/arithmetic.h"

namespace infini::ops::aten {

Status WriteCache(const Tensor& tokens, const Tensor& cache, int slot_dim,
                  const Tensor& slots, const Tensor& scale,
                  std::string_view kv_cache_dtype) {
  if (cache.numel() == 0) return {};
  const int64_t count = slots.size(0), block = cache.size(slot_dim);
  Value rows = Call("narrow", tokens, 0, 0, count);
  if (cache.dtype() != tokens.dtype()) {
    rows = As(rows, DataType::kFloat32);
    if (scale.defined()) rows = rows / Call("reshape", scale, Integers{-1, 1});
    rows =
        Saturated(rows, kv_cache_dtype == "fp8_e5m2" ? DataType::kFloat8E5M2
                                                     : DataType::kFloat8E4M3);
  }
  Integers shape = {count};
  for (int dim = 1; dim < cache.rank(); ++dim) {
    if (dim != slot_dim) shape.push_back(cache.size(dim));
  }
  const Value given = Wide(slots);
  const Value slot = given("clamp", 0, cache.size(0) * block - 1);
  Value::List places(slot_dim + 1);
  places.front() = slot("floor_divide.Scalar", block);
  places.back() = slot % block;
  return PutRows(cache, count, places, slot == given, rows("reshape", shape));
}

}  // namespace infini::ops::aten
