#include "ops/kernels/sampling/renorm.h"

#include <algorithm>
#include <cfloat>
#include <cstdint>

#include "platforms/cpu/simd.h"
#include "platforms/cpu/tasks.h"
#include "platforms/portable/arrays.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/sampling/cpu/renorm.cc"
#include "hwy/foreach_target.h"
#include "ops/kernels/sampling/cpu/probs-inl.h"
#include "ops/kernels/sampling/cpu/selection-inl.h"

INFINI_OPS_BEGIN_KERNEL

// Returns the least probability that the row keeps.
float LeastKept(Renorm::Filter filter, const View1D& limit,
                Selection<float>& row) {
  if (filter == Renorm::kTopK) {
    const int64_t k = LoadAs<int64_t>(limit.data, limit.dtype);
    return 0 < k && k < row.size() ? row.KeepTop(k) : 0;
  }
  const float p = LoadAs<double>(limit.data, limit.dtype);
  if (!(p < 1)) return 0;
  return row.Threshold(p * MassFrom(row.values(), row.size(), 0), MassFrom);
}

void WriteKept(const View1D& probs, int64_t tokens, float least, double mass,
               const View1D& out) {
  using V = Vector<float>;
  const double scale = mass > FLT_MAX ? 0x1p-64 : 1;
  const V lowest = Splat<V>(least), factor = Splat<V>(scale),
          divisor = Splat<V>(mass > 0 ? mass * scale : 1);
  const auto share = [&](V x) INFINI_OPS_INLINE_LAMBDA {
    return hn::IfThenElseZero(x >= lowest, x) * factor / divisor;
  };
  HWY_ALIGN float block[kBlock];
  for (int64_t start = 0; start < tokens; start += kBlock) {
    const int64_t length = std::min(kBlock, tokens - start);
    MapProbs(share, probs.From(start), length, block);
    Convert(ViewOf(block), out.From(start), length);
  }
}

Status RenormalizeRows(const Renorm& renorm) {
  const int64_t tokens = renorm.probs.size(1);
  const View2D probs = View2D::Of(renorm.probs), out = View2D::Of(renorm.out);
  const View1D limits = OneOrEach(renorm.limit.tensor());
  Arena sizes;
  Selection<float>(tokens, sizes);
  return RunTasks(
      renorm.probs.size(0), renorm.probs.numel(), sizes.bytes(),
      [&](int64_t i, Arena arena) {
        Selection<float> row(tokens, arena);
        LoadProbs(probs[i], tokens, row.Reset());
        const float least = LeastKept(renorm.filter, limits.From(i), row);
        WriteKept(probs[i], tokens, least,
                  MassFrom(row.values(), row.size(), least), out[i]);
      });
}

INFINI_OPS_END_KERNEL

#if HWY_ONCE
namespace infini::ops::cpu {
namespace {

Status Renormalize(const Renorm& renorm) {
  if (renorm.probs.numel() == 0) return {};
#define INFINI_OPS_IN_TARGET(space) space::RenormalizeRows(renorm)
  INFINI_OPS_RETURN_FOR_SIMD_TARGET();
}

}  // namespace

KernelTable<Renorm> RenormKernels() {
  static constexpr KernelEntry<Renorm> kKernels[] = {
      {"quickselect", kAnyVariant, AnyProblem, NoWorkspace, Renormalize,
       kBatchInvariant},
  };
  return kKernels;
}

}  // namespace infini::ops::cpu
#endif  // HWY_ONCE
