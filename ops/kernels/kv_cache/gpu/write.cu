#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <type_traits>

#include "ops/kernels/kv_cache/gpu/slots.cuh"
#include "ops/kernels/kv_cache/kv_cache.h"
#include "platforms/gpu/element.cuh"
#include "platforms/gpu/quantize.cuh"
#include "platforms/gpu/tasks.cuh"
#include "platforms/portable/pending_index.h"

namespace infini::ops::gpu {
namespace {

// Unsigned elements are moved as they are, and floats are quantized.
template <class T, int kSize>
struct WriteElements {
  static constexpr bool kQuantizes = !std::is_integral_v<T>;
  static constexpr int kOperands = 4;
  static constexpr int kUnroll = kSize > 1 ? 1 : 2;

  struct Loaded {
    Pack<T, kSize> elements;
    float scale;
    PendingIndex slot;
  };

  INFINI_OPS_INLINE Loaded Load(const Addresses<4>& at) const {
    const auto* scale = reinterpret_cast<const float*>(at[CachePlan::kScale]);
    return {Pack<T, kSize>::Load(at[CachePlan::kTokens]),
            kQuantizes && scale ? *scale : 1,
            {at[CachePlan::kSlots], slot_dtype}};
  }

  INFINI_OPS_INLINE void Store(const Addresses<4>& at,
                               const Loaded& loaded) const {
    const int64_t slot = loaded.slot.Get();
    if (!slots.Has(slot)) return;
    const View1D to{at[CachePlan::kCache] + slots.OffsetOf(slot),
                    element_stride};
    const Pack<T, kSize> elements = loaded.elements.Now();
    if constexpr (kQuantizes) {
      StoreFirst(Encoded(Divided(elements, loaded.scale), format), to);
    } else {
      StoreFirst(elements, to);
    }
  }

  CacheSlots slots;
  int64_t element_stride;
  Float8Format format;
  DataType slot_dtype;
};

// Adds the axis of tokens to `token`, a piece of one. Where a cache keeps its
// slots side by side, neighbouring threads take neighbouring tokens, whose
// slots in a prompt follow each other. That takes a second piece for the rest,
// which a few tokens do not repay.
template <class Function>
Status ForAllTokens(const CachePlan& plan, Piece token, bool few,
                    const Function& launch) {
  constexpr int64_t kGroup = 16;
  const int axis = token.rank++;
  token.axes[axis] = plan.tokens;
  const int64_t grouped = !few && std::abs(plan.slot_stride) <= kPackBytes
                              ? plan.tokens.size / kGroup * kGroup
                              : 0;
  if (grouped > 0) {
    Piece groups = token;
    groups.axes[axis].size /= kGroup;
    for (int64_t& stride : groups.axes[axis].strides) stride *= kGroup;
    std::copy_backward(groups.axes, groups.axes + groups.rank,
                       groups.axes + groups.rank + 1);
    groups.axes[0] = {kGroup, plan.tokens.strides};
    ++groups.rank;
    INFINI_OPS_RETURN_IF_ERROR(SplitPiece(groups, launch));
  }
  if (grouped == plan.tokens.size) return {};
  return SplitPiece(token.Slice(axis, grouped, plan.tokens.size - grouped),
                    launch);
}

// Such a plan ends sooner with a thread for each element.
bool IsFewAndScattered(const CachePlan& plan) {
  constexpr int64_t kFew = 1 << 16;
  const int64_t stride = plan.elements.inner().strides[CachePlan::kCache];
  return plan.tokens.size * plan.elements.size() <= kFew &&
         stride != (plan.quantizes ? 1 : SizeOf(plan.dtype));
}

template <class T>
Status Write(const std::array<CacheJob, 2>& jobs) {
  // As many as make a pack in the cache.
  constexpr int kSize =
      std::is_integral_v<T> ? kPackSize<T> : kPackSize<uint8_t>;
  TaskLauncher<WriteElements<T, kSize>, 4> packs(jobs[0].plan.device);
  TaskLauncher<WriteElements<T, 1>, 4> elements(jobs[0].plan.device);
  const bool few =
      IsFewAndScattered(jobs[0].plan) || IsFewAndScattered(jobs[1].plan);
  for (const CacheJob& job : jobs) {
    const CachePlan& plan = job.plan;
    if (plan.blocks == 0 || plan.block_size == 0) continue;
    INFINI_OPS_RETURN_IF_ERROR(
        ForEachPiece(plan.elements, job.data, [&](const Piece& token) {
          const Axis& axis = token.axes[0];
          const auto add_to = [&](auto& launcher, const Piece& part) {
            return ForAllTokens(plan, part, few, [&](const Piece& piece) {
              return launcher.Add(
                  {CacheSlots(plan), axis.strides[CachePlan::kCache],
                   plan.format, plan.slot_dtype},
                  piece);
            });
          };
          const bool fits =
              !few && token.HasPacks<T>(CachePlan::kTokens) &&
              plan.tokens.strides[CachePlan::kTokens] % kPackBytes == 0 &&
              axis.size % kSize == 0 && axis.strides[CachePlan::kScale] == 0;
          return fits ? add_to(packs, token.InPacksOf(kSize))
                      : add_to(elements, token);
        }));
  }
  INFINI_OPS_RETURN_IF_ERROR(packs.Flush());
  return elements.Flush();
}

}  // namespace

Status WriteCaches(const std::array<CacheJob, 2>& jobs) {
  Status status;
  VisitDataType<kHalfAndSingle>(jobs[0].plan.dtype, [&](auto dtype) {
    constexpr DataType kDtype = decltype(dtype)::value;
    status = jobs[0].plan.quantizes ? Write<Element<kDtype>>(jobs)
                                    : Write<Element<BitsOf(kDtype)>>(jobs);
  });
  return status;
}

}  // namespace infini::ops::gpu
