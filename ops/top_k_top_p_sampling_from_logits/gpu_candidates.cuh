// The candidates of draw.h, for a block that shares a row. Thread t owns packs
// t, t + kThreads, and so on, in any layout. All threads make every call.

#ifndef INFINI_OPS_OPS_TOP_K_TOP_P_SAMPLING_FROM_LOGITS_GPU_CANDIDATES_CUH_
#define INFINI_OPS_OPS_TOP_K_TOP_P_SAMPLING_FROM_LOGITS_GPU_CANDIDATES_CUH_

#include <array>
#include <cmath>
#include <cstdint>

#include "ops/top_k_top_p_sampling_from_logits/draw.h"
#include "platforms/gpu/pack.cuh"
#include "platforms/gpu/row_team.cuh"

INFINI_OPS_BEGIN_KERNEL

constexpr int kThreads = kMaxRowThreads;
constexpr int kLanes = vendor::kWarpWidth;

// Keys are in the order of their logits.
INFINI_OPS_INLINE uint32_t KeyOf(float logit) {
  const uint32_t bits =
      BitCast<uint32_t>(Maximum(logit, -INFINITY) + 0.0f);  // No NaN, no -0.
  return bits >> 31 ? ~bits : bits | 1u << 31;
}

INFINI_OPS_INLINE float LogitOf(uint32_t key) {
  return BitCast<float>(key >> 31 ? key ^ 1u << 31 : ~key);
}

struct Found {
  uint64_t total;
  uint64_t rest;  // How far the point lies into its part.
  int part;
};

// Lays parts end to end, whose sizes the block has just stored, and finds the
// one that covers `point`. `part(lane, i)` orders them: all of lane 0 come
// first.
template <class Size, int kParts, class Order>
INFINI_OPS_INLINE Found Find(const Size (&sizes)[kParts], Order part,
                             Size point) {
  __shared__ Found found;
  __syncthreads();
  if (const int lane = threadIdx.x; lane < kLanes) {
    Size own = 0;
    for (int i = 0; i < kParts / kLanes; ++i) own += sizes[part(lane, i)];
    Size end = own;
    for (int distance = 1; distance < kLanes; distance *= 2) {
      const Size below = vendor::ShuffleUp(end, distance);
      if (lane >= distance) end += below;
    }
    if (lane == kLanes - 1) found.total = end;
    if (Size rest = point - (end - own); rest < own) {
      int i = 0;
      for (; rest >= sizes[part(lane, i)]; ++i) rest -= sizes[part(lane, i)];
      found.rest = rest;
      found.part = part(lane, i);
    }
  }
  __syncthreads();
  return found;
}

// One for all uses of KthLargest: before Hopper, a kernel may declare 48 KB.
INFINI_OPS_INLINE auto& CountsOfBytes() {
  __shared__ uint32_t counts[4][256];
  return counts;
}

// Returns the kth largest of the keys that the threads' `for_each` visit, a
// byte at a time.
template <class ForEach>
INFINI_OPS_INLINE uint32_t KthLargest(int k, ForEach for_each) {
  auto& counts = CountsOfBytes();
  static_assert(kThreads == 4 * 256);
  counts[threadIdx.x / 256][threadIdx.x % 256] = 0;
  __syncthreads();
  uint32_t prefix = 0, rank = k - 1;
#pragma unroll 1
  for (int byte = 3; byte >= 0; --byte) {
    for_each([&](uint32_t key) {
      key >>= 8 * byte;
      if (key >> 8 == prefix) atomicAdd(&counts[byte][key & 255], 1);
    });
    const Found found = Find(
        counts[byte],
        [](int lane, int i) { return 255 - (lane * (256 / kLanes) + i); },
        rank);
    prefix = prefix << 8 | found.part;
    rank = found.rest;
  }
  return prefix;
}

template <class T>
class Candidates {
 public:
  struct Token {
    uint32_t key;
    int index;
  };

  INFINI_OPS_INLINE Candidates(const Draws& draws, int64_t row)
      : logits_(draws.Logits(row)), tokens_(draws.tokens), unit_(draws.unit) {
    float own = -INFINITY;
    Scan([&](float logit, int) { own = Maximum(own, logit); });
    own_largest_ = KeyOf(own);
    largest_ = RowTeam<false>().Reduce(Larger(), std::array<float, 1>{own})[0];
  }

  INFINI_OPS_INLINE uint64_t Mass() const {
    uint64_t own = 0;
    ForEach([&](Token token) { own += WeightOf(token); });
    shared().masses[threadIdx.x] = own;
    return FindOwner(0).total;
  }

  INFINI_OPS_INLINE Token Pick(uint64_t point) const {
    if (Found owner = FindOwner(point); owner.part == threadIdx.x) {
      // Once it has passed the point, `rest` has wrapped to 2^63 or more.
      ForEach([&](Token token) {
        const uint64_t weight = WeightOf(token);
        if (owner.rest < weight) shared().picked = token;
        owner.rest -= weight;
      });
    }
    __syncthreads();
    return shared().picked;
  }

  INFINI_OPS_INLINE void KeepTop(int k) {
    // The row has k tokens no lower than the kth of the threads' largest. That
    // leaves few to search.
    if (k <= kThreads)
      KeepAndHold(KthLargest(k, [&](auto visit) { visit(own_largest_); }));
    KeepAndHold(KthLargest(k, [&](auto visit) {
      ForEach([&](Token token) { visit(token.key); });
    }));
  }

  INFINI_OPS_INLINE void KeepAbove(Token token) { KeepFrom(token.key + 1); }

 private:
  static constexpr int kSize = kPackSize<T>;
  // A thread with no more candidates than this need not read the row again.
  static constexpr int kMaxHeld = 4;

  struct Shared {
    uint64_t masses[kThreads];
    Token held[kMaxHeld][kThreads];
    Token picked;
  };

  static INFINI_OPS_INLINE Shared& shared() {
    __shared__ Shared shared;
    return shared;
  }

  static INFINI_OPS_INLINE Found FindOwner(uint64_t point) {
    return Find(
        shared().masses, [](int lane, int i) { return i * kLanes + lane; },
        point);
  }

  INFINI_OPS_INLINE uint64_t WeightOf(Token token) const {
    return Weight(LogitOf(token.key), largest_, unit_);
  }

  // Visits each of the thread's logits, with its index.
  template <class Visit>
  INFINI_OPS_INLINE void Scan(Visit visit) const {
    constexpr int kInFlight = 4, kStep = kThreads * kSize;
    int start = threadIdx.x * kSize;
    if (StartsWithPack<T, kSize>(logits_, tokens_)) {
#pragma unroll 1
      for (; start + (kInFlight - 1) * kStep + kSize <= tokens_;
           start += kInFlight * kStep) {
        Pack<T> packs[kInFlight];
#pragma unroll
        for (int i = 0; i < kInFlight; ++i)
          packs[i] =
              Pack<T>::Load(logits_.data + (start + i * kStep) * sizeof(T));
#pragma unroll
        for (int i = 0; i < kInFlight; ++i) {
          const Pack<T> pack = packs[i].Now();
#pragma unroll
          for (int k = 0; k < kSize; ++k)
            visit(CastTo<float>(pack[k]), start + i * kStep + k);
        }
      }
    }
#pragma unroll 1
    for (; start < tokens_; start += kStep) {
      const Pack<T> pack = LoadFirst<T>(logits_.From(start), tokens_ - start);
#pragma unroll
      for (int k = 0; k < kSize; ++k) {
        if (start + k < tokens_) visit(CastTo<float>(pack[k]), start + k);
      }
    }
  }

  // Visits the thread's candidates, in the order of their indexes.
  template <class Visit>
  INFINI_OPS_INLINE void ForEach(Visit visit) const {
    const auto offer = [&](Token token) {
      if (token.key >= least_) visit(token);
    };
    if (held_ > kMaxHeld)
      return Scan(
          [&](float logit, int index) { offer({KeyOf(logit), index}); });
#pragma unroll 1
    for (int i = 0; i < held_; ++i) offer(shared().held[i][threadIdx.x]);
  }

  INFINI_OPS_INLINE void KeepFrom(uint32_t key) {
    least_ = key;
    if (own_largest_ < key) held_ = 0;
  }

  INFINI_OPS_INLINE void KeepAndHold(uint32_t key) {
    KeepFrom(key);
    int count = 0;
    ForEach([&](Token token) {
      if (count < kMaxHeld) shared().held[count][threadIdx.x] = token;
      ++count;
    });
    held_ = count;
  }

  View1D logits_;
  int tokens_;
  float unit_;
  float largest_;
  uint32_t own_largest_;
  uint32_t least_ = 0;
  int held_ = kMaxHeld + 1;
};

INFINI_OPS_END_KERNEL

#endif  // INFINI_OPS_OPS_TOP_K_TOP_P_SAMPLING_FROM_LOGITS_GPU_CANDIDATES_CUH_
