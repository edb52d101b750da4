#include <algorithm>
#include <cstdint>
#include <optional>

#include "ops/common/product/gpu/blas.h"
#include "ops/common/product/gpu/portable.cuh"
#include "ops/common/product/product.h"

namespace infini::ops::gpu {
namespace {

// Copies `c` to `out`, and returns the product that finds it there.
StatusOr<Product> WithAddendInPlace(Product product) {
  Product copy = product;
  copy.depth = 0;
  copy.beta = 1;
  INFINI_OPS_RETURN_IF_ERROR(MultiplyPortably(copy));
  product.c = product.out;
  return product;
}

Status RunPart(const Product& product) {
  const std::optional<BlasCall> call = BlasCall::For(product);
  if (!call) return MultiplyPortably(product);
  if (!call->lacks_addend()) {
    INFINI_OPS_ASSIGN_OR_RETURN(done, RunOnBlas(*call));
    if (done) return {};
    if (!call->bias) return MultiplyPortably(product);
  }
  INFINI_OPS_ASSIGN_OR_RETURN(in_place, WithAddendInPlace(product));
  return RunPart(in_place);
}

}  // namespace

Status RunProduct(const Product& product) {
  if (product.avoids_blas) return MultiplyPortably(product);
  INFINI_OPS_RETURN_IF_ERROR(LoadBlas());
  constexpr int64_t kMostBatch = 65535;  // A library's grid may hold no more.
  for (int64_t first = 0; first < product.batch; first += kMostBatch) {
    Product part = product;
    part.batch = std::min(kMostBatch, product.batch - first);
    for (Matrices* matrices : {&part.a, &part.b, &part.c, &part.out}) {
      if (matrices->data) matrices->data = matrices->At(first, 0, 0);
    }
    INFINI_OPS_RETURN_IF_ERROR(RunPart(part));
  }
  return {};
}

}  // namespace infini::ops::gpu
