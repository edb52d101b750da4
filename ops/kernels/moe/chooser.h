// A Routing as kernels see it, and the rules that all of them follow. An
// expert's score gives its weight. Its key, which adds the bias, decides
// whether it is chosen.

#ifndef INFINI_OPS_OPS_KERNELS_MOE_CHOOSER_H_
#define INFINI_OPS_OPS_KERNELS_MOE_CHOOSER_H_

#include <cmath>
#include <cstdint>

#include "ops/kernels/moe/routing.h"
#include "platforms/portable/arrays.h"

namespace infini::ops {

// What is chosen first has the highest rank. That of NaN is the lowest.
INFINI_OPS_HOST_DEVICE uint64_t RankOf(float key, int index) {
  const uint32_t bits = BitCast<uint32_t>(key + 0.0f);  // -0 ties with 0.
  const uint64_t order = key != key ? 0 : bits >> 31 ? ~bits : bits | 1u << 31;
  return order << 32 | ~static_cast<uint32_t>(index);
}

INFINI_OPS_HOST_DEVICE int IndexOf(uint64_t rank) {
  return ~static_cast<uint32_t>(rank);
}

// No key is NaN, so that this can mark the experts of a group that is dropped.
INFINI_OPS_HOST_DEVICE float KeyOf(float value) {
  return value == value ? value : -INFINITY;
}

// Any other score is chosen last, and has no weight.
INFINI_OPS_HOST_DEVICE bool IsUsable(float score) {
  return -INFINITY < score && score < INFINITY;
}

INFINI_OPS_HOST_DEVICE float KeyOf(float score, float bias) {
  return IsUsable(score) ? KeyOf(score + bias) : -INFINITY;
}

// Of keys.
struct BestTwo {
  INFINI_OPS_HOST_DEVICE void Add(float key) {
    const float lower = key < best ? key : best;
    second = lower > second ? lower : second;
    best = key > best ? key : best;
  }

  float best = -INFINITY, second = -INFINITY;
};

struct Chooser {
  explicit Chooser(const Routing& routing)
      : logits(View2D::Of(routing.logits)),
        weights(View2D::Of(routing.weights)),
        ids(View2D::Of(routing.ids)),
        sources(View2D::Of(routing.sources)),
        bias(View1D::Along(routing.bias)),
        is_padding(View1D::Along(routing.is_padding)),
        tokens(routing.logits.size(0)),
        experts(routing.logits.size(1)),
        topk(routing.ids.size(1)),
        groups(routing.groups),
        kept_groups(routing.kept_groups),
        group_size(experts / groups),
        scale(routing.scale),
        scoring(routing.scoring),
        renormalize(routing.renormalize) {}

  INFINI_OPS_HOST_DEVICE float GroupKey(const BestTwo& keys) const {
    return bias.data && group_size > 1 ? KeyOf(keys.best + keys.second)
                                       : keys.best;
  }

  INFINI_OPS_HOST_DEVICE bool IsPadding(int64_t token) const {
    return is_padding.data && *is_padding.From(token).data;
  }

  INFINI_OPS_HOST_DEVICE static float WeightOf(float score) {
    return IsUsable(score) ? score : 0;
  }

  // `total` is the sum of the chosen experts' weights, in their order.
  INFINI_OPS_HOST_DEVICE void Write(int64_t token, int place, int id,
                                    float weight, float total) const {
    weight /= renormalize && total != 0 ? total : 1;
    WriteAt(weights[token].From(place).data, weight * scale);
    SetIndex(ids[token], place, id);
    if (sources.first.data)
      SetIndex(sources[token], place, place * tokens + token);
  }

  View2D logits, weights, ids, sources;
  View1D bias, is_padding;
  int64_t tokens;
  int experts, topk, groups, kept_groups, group_size;
  float scale;
  Scoring scoring;
  bool renormalize;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_MOE_CHOOSER_H_
