#include <algorithm>
#include <cstdint>
#include <optional>

#include "ops/kernels/gemm/gemm.h"
#include "ops/kernels/gemm/gpu/blas.h"
#include "ops/kernels/gemm/gpu/simt_gemm.cuh"

#ifdef INFINI_OPS_GPU_IS_NVIDIA
#include "ops/kernels/gemm/sm80/gemv.h"
#endif

namespace infini::ops::gpu {
namespace {

// As BLAS gets it for a half type.
bool HasUnitBeta(const Product& product) {
  return static_cast<float>(product.beta) == 1;
}

// To add to `out` as it stands, cuBLASLt may round the product first, and have
// the memory add it.
bool MayRoundTwice(const Product& product) {
  return SizeOf(product.dtype) == 2 && product.c.data == product.out.data &&
         HasUnitBeta(product);
}

// Copies `c` to `out`, and returns the product that finds it there. Its `beta`
// is not 1: the copy is negated instead, which rounds nothing.
StatusOr<Product> WithAddendInPlace(Product product) {
  Product copy = product;
  copy.depth = 0;
  copy.beta = HasUnitBeta(product) ? -1 : 1;
  INFINI_OPS_RETURN_IF_ERROR(MultiplyPortably(copy));
  product.c = product.out;
  product.beta *= copy.beta;
  return product;
}

Status RunPart(const Product& product) {
  const std::optional<BlasCall> call = BlasCall::For(product);
  if (!call) return MultiplyPortably(product);
  if (!call->lacks_addend() && !MayRoundTwice(product)) {
    INFINI_OPS_ASSIGN_OR_RETURN(done, RunOnBlas(*call));
    if (done) return {};
    if (!product.c.data || product.c.data == product.out.data)
      return MultiplyPortably(product);
  }
  INFINI_OPS_ASSIGN_OR_RETURN(in_place, WithAddendInPlace(product));
  return RunPart(in_place);
}

}  // namespace

Status RunProduct(const Product& product) {
  if (product.avoids_blas) return MultiplyPortably(product);
  INFINI_OPS_RETURN_IF_ERROR(LoadBlas());
#ifdef INFINI_OPS_GPU_IS_NVIDIA
  for (const Product& way : {product, product.Transposed()}) {
    if (HasFewRows(way)) return MultiplyFewRows(way);
  }
#endif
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
