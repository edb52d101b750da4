// The candidates of draw.h, for a block that shares a row. All threads make
// every call.
//
// A pick takes two steps. The row is cut into stripes, of which stripe s has
// the packs s, s + kStripes, and so on. The first step picks a stripe by its
// mass, and the second a token within it.

#ifndef INFINI_OPS_OPS_TOP_K_TOP_P_SAMPLING_FROM_LOGITS_GPU_CANDIDATES_CUH_
#define INFINI_OPS_OPS_TOP_K_TOP_P_SAMPLING_FROM_LOGITS_GPU_CANDIDATES_CUH_

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "ops/kernels/sampling/gpu/selection.cuh"
#include "ops/top_k_top_p_sampling_from_logits/draw.h"

INFINI_OPS_BEGIN_KERNEL

using sampling::kThreads;
using sampling::Rows;
using Selection = sampling::Selection<uint32_t>;

constexpr int kStripes = sampling::kBins;
static_assert(kStripes == 2 * kThreads);

// The stripe that a thread has in one of an even number of parts.
INFINI_OPS_INLINE int StripeInPart(int part) {
  return part % 2 * kThreads + threadIdx.x;
}

// Returns the mass of the thread's tokens in that part whose keys are at least
// `least`. It is long, and has four callers.
__device__ __attribute__((noinline)) uint64_t WeighPart(View1D logits,
                                                        int tokens, int part,
                                                        int parts,
                                                        Weights weights,
                                                        uint32_t least) {
  const float dropped = sampling::NumberOf(least - 1);  // NaN if none is.
  uint64_t mass = 0;
  VisitElement<kHalfAndSingle>(logits.dtype, [&](auto* type) {
    using T = std::remove_pointer_t<decltype(type)>;
    sampling::ScanPart<T>(logits, tokens, part, parts, [&](T element) {
      const float logit = Maximum(CastTo<float>(element), -INFINITY);
      const float weight = weights.Of(logit);
      mass += static_cast<uint64_t>(logit <= dropped ? 0 : weight);
    });
  });
  return mass;
}

struct WeightsOfKeys : Weights {
  INFINI_OPS_INLINE WeightsOfKeys(const Selection& row, float scale, float unit)
      : Weights{sampling::NumberOf(row.largest()), scale, unit} {}

  INFINI_OPS_INLINE uint64_t operator()(uint32_t key) const {
    return Of(sampling::NumberOf(key));
  }
};

class Candidates {
 public:
  using Token = Selection::Entry;

  INFINI_OPS_INLINE Candidates(const Rows& rows, int row,
                               const Filters& filters, float unit)
      : kept_(rows, row),
        weights_(kept_, filters.scale, unit),
        tokens_(rows.width),
        pack_bits_(rows.dtype == DataType::kFloat32 ? 2 : 3),
        masses_of_all_(filters.WeighsAll() ? rows.SumsOf(row) : nullptr) {
    kept_.DropFloor();
  }

  INFINI_OPS_INLINE float largest() const { return weights_.largest; }
  INFINI_OPS_INLINE int First() const { return kept_.First(); }

  INFINI_OPS_INLINE uint64_t Mass() {
    // Only a draw's first Mass can be of the whole row.
    const unsigned long long* const known = masses_of_all_;
    masses_of_all_ = nullptr;
    if (!known) WeighKept();
    stripes_ = Sums([=](int bin) {
      return known ? known[StripeOf(bin)] : Masses::At(bin);
    });
    return stripes_.total();
  }

  INFINI_OPS_INLINE Token Pick(uint64_t point) const {
    auto found = stripes_.Find(point);
    const int stripe = StripeOf(found.bin);
    const auto index_of = [&](uint32_t place) {
      const uint32_t pack = (place >> pack_bits_) * kStripes + stripe;
      return pack << pack_bits_ | (place & ((1 << pack_bits_) - 1));
    };
#pragma unroll 1
    for (int first = 0;; first += sampling::kBins) {
      point -= found.before;
      const Sums places([&](int bin) -> uint64_t {
        const uint32_t index = index_of(first + bin);
        const Token token = kept_.At(sampling::Lesser()(index, tokens_ - 1));
        return index < tokens_ && kept_.IsKept(token) ? weights_(token.key) : 0;
      });
      found = places.Find(point);
      if (found.size > 0) return kept_.At(index_of(first + found.bin));
      // Only logits that change during the call can end here.
      if (index_of(first) >= tokens_) return {kept_.largest(), 0};
    }
  }

  INFINI_OPS_INLINE void KeepFrom(float logit) {
    kept_.KeepUpTo(Token::After(sampling::KeyOf(logit)));
  }

  INFINI_OPS_INLINE void KeepTop(int k) { kept_.KeepTop(k); }

  INFINI_OPS_INLINE void KeepAbove(Token token) {
    kept_.KeepUpTo(Token::After(token.key + 1));
  }

 private:
  using Masses = sampling::Histogram<uint64_t>;
  using Sums = sampling::PrefixSums<uint64_t>;

  // The order in which the stripes lie end to end. It decides which token a
  // seed draws, so it must not change.
  static constexpr int kWarp = vendor::kWarpWidth, kWarps = kStripes / kWarp;
  static INFINI_OPS_INLINE int BinOf(uint32_t stripe) {
    return stripe % kWarp * kWarps + stripe / kWarp;
  }
  static INFINI_OPS_INLINE int StripeOf(uint32_t bin) {
    return bin % kWarps * kWarp + bin / kWarps;
  }

  INFINI_OPS_INLINE void WeighKept() const {
    const auto add = [&](int index, uint64_t mass) {
      Masses::Add(true, BinOf((index >> pack_bits_) % uint32_t{kStripes}),
                  mass);
    };
    Masses::Clear();
    if (kept_.is_listed()) {
      return kept_.ForEachListed([&](Token token, bool is_kept) {
        if (is_kept) add(token.index, weights_(token.key));
      });
    }
    if (!kept_.has_groups()) {
#pragma unroll 1
      for (int part = 0; part < 2; ++part) {
        Masses::Add(
            true, BinOf(StripeInPart(part)),
            WeighPart(kept_.row(), tokens_, part, 2, weights_, kept_.least()));
      }
      return;
    }
    kept_.Scan([&](const Selection::Batch& batch) {
#pragma unroll
      for (int first = 0; first < batch.kSize; first += sampling::kQuad) {
        uint64_t mass = 0;  // A quad lies in one stripe.
#pragma unroll
        for (int i = first; i < first + sampling::kQuad; ++i) {
          const uint64_t weight = weights_(batch.entries[i].key);
          mass += weight & -uint64_t{batch.kept >> i & 1};
        }
        add(batch.entries[first].index, mass);
      }
    });
  }

  Selection kept_;
  WeightsOfKeys weights_;
  uint32_t tokens_;
  int pack_bits_;  // A pack has 2 to this power of tokens.
  Sums stripes_;   // Of the last Mass.
  const unsigned long long* masses_of_all_;  // Of each stripe, or null.
};

INFINI_OPS_END_KERNEL

#endif  // INFINI_OPS_OPS_TOP_K_TOP_P_SAMPLING_FROM_LOGITS_GPU_CANDIDATES_CUH_
