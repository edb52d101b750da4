#include "ops/kernels/kv_cache/aten.h"

#include "platforms/torch/arithmetic.h"

namespace infini::ops::aten {

Value AsStored(const Value& tokens, const Tensor& scale,
               std::string_view kv_cache_dtype) {
  if (kv_cache_dtype.substr(0, 3) != "fp8") return tokens;
  Value rows = As(tokens, DataType::kFloat32);
  if (scale.defined())
    rows = rows / Call("reshape", scale, Integers{scale.numel(), 1});
  return Saturated(rows, kv_cache_dtype == "fp8_e5m2" ? DataType::kFloat8E5M2
                                                      : DataType::kFloat8E4M3);
}

Status WriteSlots(const Value& rows, const Tensor& cache, int slot_dim,
                  const Tensor& slots) {
  if (cache.numel() == 0) return {};
  const int64_t count = slots.size(0), block = cache.size(slot_dim);
  Integers shape = {count};
  for (int dim = 1; dim < cache.rank(); ++dim) {
    if (dim != slot_dim) shape.push_back(cache.size(dim));
  }
  const Value given = Wide(slots);
  const Value slot = given("clamp", 0, cache.size(0) * block - 1);
  Value::List places(slot_dim + 1);
  places.front() = slot("floor_divide.Scalar", block);
  places.back() = slot % block;
  return PutRows(cache, count, places, slot == given,
                 rows("narrow", 0, 0, count)("reshape", shape));
}

}  // namespace infini::ops::aten
