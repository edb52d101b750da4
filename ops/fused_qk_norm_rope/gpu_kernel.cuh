#include <algorithm>
#include <cstdint>
#include <optional>

#include "ops/fused_qk_norm_rope/cache_write.h"
#include "ops/fused_qk_norm_rope/gpu_heads.cuh"

INFINI_OPS_BEGIN_KERNEL

// Whether `tensor` is left out, or its rows are arrays that start where packs
// of a part may.
bool HasPacks(const Tensor& tensor) {
  if (!tensor.defined()) return true;
  int64_t bits = reinterpret_cast<intptr_t>(tensor.data());
  for (int dim = 0; dim + 1 < tensor.rank(); ++dim)
    bits |= ByteStride(tensor, dim);
  return tensor.stride(-1) == 1 &&
         bits % std::min<int>(kPartPairs * SizeOf(tensor.dtype()),
                              +kPackBytes) ==
             0;
}

// A real model's call is one launch. In any other layout, the caches take a
// second.
class FusedQkNormRopeKernel final : public Kernel<FusedQkNormRope> {
 public:
  explicit FusedQkNormRopeKernel(const Args& args)
      : caches_(CachePlans::Of(args)),
        block_(BlockOfTeams(std::min<int64_t>(
            DivideUp(args.head_dim, kPartSize), +vendor::kWarpWidth))),
        packed_(PackedKernelFor(args)) {}

  Status Run(const Args& args) const override {
    const int64_t tokens = args.qkv.size(0);
    if (tokens == 0) return {};
    const int device = args.qkv.device().index();
    const Heads heads = Heads::Of(args);
    const bool is_packed = packed_ && HasPacks(args.qkv) &&
                           HasPacks(args.q_weight) && HasPacks(args.k_weight) &&
                           HasPacks(args.cos_sin_cache);
    const bool writes_caches = is_packed && caches_ &&
                               HasPacks(args.key_cache) &&
                               HasPacks(args.value_cache);
    const int64_t heads_per_token = args.num_heads_q + args.num_heads_k +
                                    (writes_caches ? args.num_heads_v : 0);
    const int64_t count = tokens * heads_per_token;
    const int64_t blocks = DivideUp(count, block_.y);
    INFINI_OPS_RETURN_IF_ERROR(
        is_packed
            ? Launch(device, packed_, blocks, block_, heads,
                     Divisor(heads_per_token), static_cast<uint32_t>(count),
                     writes_caches ? Caches(args) : PackedCaches{})
            : Launch(device, RunAnyHeads, GridFor(blocks), block_, heads,
                     count));
    if (!caches_ || writes_caches) return {};
    return WriteCaches(caches_->Jobs(args));
  }

 private:
  using PackedKernel = void (*)(Heads, Divisor, uint32_t, PackedCaches);

  // Returns null where no layout would have one.
  static PackedKernel PackedKernelFor(const Args& args) {
    const DataType dtype = args.qkv.dtype();
    const auto is_alike = [&](const Tensor& tensor) {
      return !tensor.defined() || tensor.dtype() == dtype;
    };
    const Heads heads = Heads::Of(args);
    const bool has_float32_table = !is_alike(args.cos_sin_cache);
    if (heads.size % kPartSize != 0 ||
        heads.size > kPartSize * vendor::kWarpWidth ||
        heads.pairs % kPartPairs != 0 ||
        args.qkv.numel() / heads.size > Piece::kMaxSize ||
        !is_alike(args.q_weight) || !is_alike(args.k_weight) ||
        (has_float32_table && heads.table.dtype != DataType::kFloat32))
      return nullptr;
    PackedKernel kernel = nullptr;
    VisitDataType<kHalves>(dtype, [&](auto half) {
      using T = Element<decltype(half)::value>;
      const PackedKernel kernels[2][2] = {
          {RunPackedHeads<T, T, 1>, RunPackedHeads<T, T, kMropeAxes>},
          {RunPackedHeads<T, float, 1>, RunPackedHeads<T, float, kMropeAxes>}};
      kernel = kernels[has_float32_table][heads.table.is_mrope];
    });
    return kernel;
  }

  PackedCaches Caches(const Args& args) const {
    const auto of = [](const CachePlan& plan, const Tensor& cache,
                       const Tensor& scale) -> PackedCaches::Cache {
      return {static_cast<char*>(cache.data()), ByteStride(cache, 2),
              CacheSlots(plan), plan.quantizes ? OneOrEach(scale) : View1D{}};
    };
    const CachePlan& keys = caches_->keys;
    return {View1D::Along(args.slot_mapping),
            static_cast<uint32_t>(args.slot_mapping.size(0)),
            keys.quantizes,
            keys.format,
            {of(keys, args.key_cache, args.k_scale),
             of(caches_->values, args.value_cache, args.v_scale)}};
  }

  std::optional<CachePlans> caches_;
  dim3 block_;
  PackedKernel packed_;
};

INFINI_OPS_END_KERNEL
