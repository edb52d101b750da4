// The kernels that norm and rotate heads.
//
// A head has a team within a warp. Each member has a part of it: two packs that
// hold both elements of their pairs. Both kernels sum the squares by those
// parts, so they give the same bits.

#ifndef INFINI_OPS_OPS_FUSED_QK_NORM_ROPE_GPU_HEADS_CUH_
#define INFINI_OPS_OPS_FUSED_QK_NORM_ROPE_GPU_HEADS_CUH_

#include <array>
#include <cstdint>

#include "ops/fused_qk_norm_rope/heads.h"
#include "ops/kernels/kv_cache/gpu/slots.cuh"
#include "ops/kernels/rope/gpu/angles.cuh"
#include "platforms/gpu/quantize.cuh"
#include "platforms/gpu/row_team.cuh"
#include "platforms/portable/pending_index.h"

INFINI_OPS_BEGIN_KERNEL

constexpr int kPartPairs = kPackSize<vendor::BFloat16>;
constexpr int kPartSize = 2 * kPartPairs;

// The columns at which a part's packs start.
struct Part {
  INFINI_OPS_INLINE Part(const Heads& heads, int index)
      : pair(index * kPartPairs),
        has_halves(heads.is_neox && pair < heads.pairs &&
                   heads.pairs % kPartPairs == 0),
        low(has_halves ? pair : 2 * pair),
        high(low + (has_halves ? heads.pairs : kPartPairs)) {}

  int pair;         // The first.
  bool has_halves;  // Else the packs are consecutive.
  int low, high;
};

// From each member's sum of squares. All lanes call it.
INFINI_OPS_INLINE float InverseRms(const Heads& heads, float squares) {
  const float total = AcrossNeighbours<vendor::kWarpWidth>(
      Plus(), std::array<float, 1>{squares}, blockDim.x)[0];
  return Rsqrt(Divide(total, static_cast<float>(heads.size)) + heads.eps);
}

// The caches, whose heads are whole, aligned packs.
struct PackedCaches {
  struct Cache {
    char* data;
    int64_t head_stride;
    CacheSlots slots;
    View1D scales;
  };

  template <class T>
  INFINI_OPS_INLINE void Store(const Pack<T>& pack, float scale, char* head,
                               int column) const {
    if (quantizes) {
      Encoded(Divided(pack, scale), format).Store(head + column);
    } else {
      pack.Store(head + column * sizeof(T));
    }
  }

  View1D slots;
  uint32_t tokens;  // That have a slot. 0, with no caches.
  bool quantizes;
  Float8Format format;
  Cache of[2];  // The keys', and the values'.
};

// For heads of a half type in whole, aligned packs, with weights of that type
// and a table of `C`. A token has `kAxes` positions. The launch has `count`
// heads, and the values' among them if it writes the caches.
template <class T, class C, int kAxes>
__global__ void __launch_bounds__(128)
    RunPackedHeads(const Heads heads, const Divisor heads_per_token,
                   const uint32_t count, const PackedCaches caches) {
  const RopeTable& table = heads.table;
  const Part part(heads, threadIdx.x);
  uint32_t token = blockIdx.x * blockDim.y + threadIdx.y;
  const bool exists = token < count && part.low < heads.size;
  const uint32_t head = heads_per_token.Divide(token);
  const bool is_query = head < heads.queries;
  const bool is_value = head >= heads.queries + heads.keys;
  T* const x =
      reinterpret_cast<T*>(heads.qkv[token].data) + int64_t{head} * heads.size;
  const char *const q_weights = heads.q_weight.data, *const k_weights =
                                                         heads.k_weight.data;
  const T* const weights =
      reinterpret_cast<const T*>(is_query ? q_weights : k_weights);
  const bool norms = exists && !is_value && weights;
  const bool is_cached = exists && !is_query && token < caches.tokens;
  const PackedCaches::Cache& cache = caches.of[is_value];
  const uint32_t cached_head =
      head - heads.queries - (is_value ? heads.keys : 0);

  vendor::GridDependencySync();
  // The angles wait for the positions, so those come first.
  PendingIndex pending_positions[kAxes];
#pragma unroll
  for (int i = 0; i < kAxes; ++i) {
    pending_positions[i] = {
        heads.positions.From(token).data + i * table.axis_stride,
        table.position_dtype, exists && !is_value && part.pair < heads.pairs};
  }
  Pack<T> low = {}, high = {}, low_weights, high_weights;
  if (exists) {
    low = Pack<T>::Load(x + part.low);
    high = Pack<T>::Load(x + part.high);
  }
  if (norms) {
    low_weights = Pack<T>::Load(weights + part.low);
    high_weights = Pack<T>::Load(weights + part.high);
  }
  const PendingIndex pending_slot(caches.slots.From(token).data,
                                  caches.slots.dtype, is_cached);
  const char* const scale_address = cache.scales.From(cached_head).data;
  const float cache_scale =
      is_cached && scale_address ? ReadAt<float>(scale_address) : 1;
  Positions<kAxes> positions;
#pragma unroll
  for (int i = 0; i < kAxes; ++i) positions[i] = pending_positions[i].Get();
  const bool turns = table.Has(positions);
  Angles<C, kPartPairs> angles;
  if (turns) {
    angles = {table, heads.cosines.data + part.pair * sizeof(C), positions,
              static_cast<uint32_t>(part.pair)};
  }

  low = low.Now(), high = high.Now();
  float values[kPartSize];
#pragma unroll
  for (int k = 0; k < kPartPairs; ++k) {
    values[k] = low.template As<float>(k);
    values[kPartPairs + k] = high.template As<float>(k);
  }
  float scale = 1;
  if (AnyNeighbour(norms)) {
    float squares[2] = {};  // Of each pack.
#pragma unroll
    for (int k = 0; k < kPartSize; ++k)
      squares[k / kPartPairs] =
          MulAdd(values[k], values[k], squares[k / kPartPairs]);
    scale = InverseRms(heads, squares[0] + squares[1]);
  }
  if (norms) {
    low_weights = low_weights.Now(), high_weights = high_weights.Now();
#pragma unroll
    for (int k = 0; k < kPartSize; ++k) {
      const Pack<T>& pack = k < kPartPairs ? low_weights : high_weights;
      const float weight = pack.template As<float>(k % kPartPairs);
      values[k] = values[k] * scale * (weight + heads.weight_offset);
    }
  }
  if (turns) angles.Turn(values, !part.has_halves);
  if (norms || turns) {
    low = Pack<T>::From([&](int k) { return CastTo<T>(values[k]); });
    high =
        Pack<T>::From([&](int k) { return CastTo<T>(values[kPartPairs + k]); });
    low.Store(x + part.low);
    high.Store(x + part.high);
  }
  const int64_t slot = pending_slot.Get();
  if (!cache.slots.Has(slot)) return;
  char* const to =
      cache.data + cache.slots.OffsetOf(slot) + cached_head * cache.head_stride;
  caches.Store(low, cache_scale, to, part.low);
  caches.Store(high, cache_scale, to, part.high);
}

// A head of any size, layout and dtype, which is read twice, an element at a
// time.
class AnyHead {
 public:
  INFINI_OPS_INLINE AnyHead(const Heads& heads, int64_t token, int64_t head)
      : heads_(heads),
        token_(token),
        x_(heads.qkv[token].From(head * heads.size)),
        weight_(head < heads.queries ? heads.q_weight : heads.k_weight) {}

  // Returns the thread's share.
  INFINI_OPS_INLINE float Squares() const {
    const auto of_pack = [&](int first) {
      float squares = 0;
#pragma unroll 1
      for (int i = first; i < first + kPartPairs && i < heads_.size; ++i) {
        const float x = At(x_, i);
        squares = MulAdd(x, x, squares);
      }
      return squares;
    };
    float total = 0;
    for (int i = threadIdx.x; weight_.data && i * kPartSize < heads_.size;
         i += blockDim.x) {
      const Part part(heads_, i);
      total += of_pack(part.low) + of_pack(part.high);
    }
    return total;
  }

  INFINI_OPS_INLINE void Update(float scale) const {
    const RopeTable& table = heads_.table;
    Positions<kMropeAxes> positions = {};
    if (heads_.pairs > 0)
      positions =
          table.PositionsAt<kMropeAxes>(heads_.positions.From(token_).data);
    const int pairs = table.Has(positions) ? heads_.pairs : 0;
    const int end = weight_.data ? heads_.size : 2 * pairs;
    for (int pair = threadIdx.x; 2 * pair < end; pair += blockDim.x) {
      const bool has_halves = heads_.is_neox && pair < pairs;
      const int first = has_halves ? pair : 2 * pair;
      const int second = first + (has_halves ? pairs : 1);
      float values[] = {Normed(first, scale),
                        second < end ? Normed(second, scale) : 0};
      if (pair < pairs) {
        Angles<float, 1>(table, heads_.cosines.From(pair).data, positions, pair)
            .Turn(values, false);
      }
      Set(first, values[0]);
      if (second < end) Set(second, values[1]);
    }
  }

 private:
  static INFINI_OPS_INLINE float At(View1D view, int column) {
    return LoadAs<float, kHalfAndSingle>(view.From(column).data, view.dtype);
  }

  INFINI_OPS_INLINE float Normed(int column, float scale) const {
    const float x = At(x_, column);
    if (!weight_.data) return x;
    return x * scale * (At(weight_, column) + heads_.weight_offset);
  }

  INFINI_OPS_INLINE void Set(int column, float value) const {
    StoreAs<kHalfAndSingle>(value, x_.From(column).data, x_.dtype);
  }

  const Heads& heads_;
  int64_t token_;
  View1D x_, weight_;
};

// For `count` heads of queries and keys.
__global__ void RunAnyHeads(const Heads heads, const int64_t count) {
  const int64_t heads_per_token = int64_t{heads.queries} + heads.keys;
  vendor::GridDependencySync();
  for (int64_t first = int64_t{blockIdx.x} * blockDim.y; first < count;
       first += int64_t{gridDim.x} * blockDim.y) {
    const int64_t index = first + threadIdx.y;
    const AnyHead head(heads, index / heads_per_token, index % heads_per_token);
    const float scale = InverseRms(heads, index < count ? head.Squares() : 0);
    if (index < count) head.Update(scale);
  }
}

INFINI_OPS_END_KERNEL

#endif  // INFINI_OPS_OPS_FUSED_QK_NORM_ROPE_GPU_HEADS_CUH_
