// A Gating as kernels see it, and the rules that all of them follow. An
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
INFINI_OPS_ANYWHERE uint64_t RankOf(float key, int index) {
  const uint32_t bits = BitCast<uint32_t>(key + 0.0f);  // -0 ties with 0.
  const uint64_t order = key != key ? 0 : bits >> 31 ? ~bits : bits | 1u << 31;
  return order << 32 | ~static_cast<uint32_t>(index);
}

INFINI_OPS_ANYWHERE int IndexOf(uint64_t rank) {
  return ~static_cast<uint32_t>(rank);
}

// No key is NaN, so that this can mark the experts of a group that is dropped.
INFINI_OPS_ANYWHERE float KeyOf(float value) {
  return value == value ? value : -INFINITY;
}

// Any other score is chosen last, and has no weight.
INFINI_OPS_ANYWHERE bool IsUsable(float score) {
  return -INFINITY < score && score < INFINITY;
}

INFINI_OPS_ANYWHERE float KeyOf(float score, float bias) {
  return IsUsable(score) ? KeyOf(score + bias) : -INFINITY;
}

struct Chooser {
  explicit Chooser(const Gating& gating)
      : logits(Grid::Of(gating.logits)),
        weights(Grid::Of(gating.weights)),
        ids(Grid::Of(gating.ids)),
        sources(Grid::Of(gating.sources)),
        bias(Strip::Along(gating.bias)),
        is_padding(Strip::Along(gating.is_padding)),
        tokens(gating.logits.size(0)),
        experts(gating.logits.size(1)),
        topk(gating.ids.size(1)),
        groups(gating.groups),
        kept_groups(gating.kept_groups),
        group_size(experts / groups),
        scale(gating.scale),
        scoring(gating.scoring),
        renormalize(gating.renormalize) {}

  INFINI_OPS_ANYWHERE float GroupKey(const float* keys, int group) const {
    float best = -INFINITY, second = -INFINITY;
    for (int i = 0; i < group_size; ++i) {
      const float key = keys[group * group_size + i];
      const float lower = key < best ? key : best;
      second = lower > second ? lower : second;
      best = key > best ? key : best;
    }
    return bias.data && group_size > 1 ? KeyOf(best + second) : best;
  }

  INFINI_OPS_ANYWHERE void DropUnlessKept(int group, const float* group_keys,
                                          float* keys) const {
    const uint64_t rank = RankOf(group_keys[group], group);
    int better = 0;
    for (int other = 0; other < groups; ++other)
      better += RankOf(group_keys[other], other) > rank;
    if (better < kept_groups) return;
    for (int i = 0; i < group_size; ++i) keys[group * group_size + i] = NAN;
  }

  INFINI_OPS_ANYWHERE static float WeightOf(float score) {
    return IsUsable(score) ? score : 0;
  }

  // `total` is the sum of the chosen experts' weights, in their order.
  INFINI_OPS_ANYWHERE void Write(int64_t token, int place, int expert,
                                 float score, float total) const {
    const float weight =
        WeightOf(score) / (renormalize && total != 0 ? total : 1);
    WriteAt(weights[token].From(place).data, weight * scale);
    const bool is_real = !is_padding.data || !*is_padding.From(token).data;
    SetIndex(ids[token], place, is_real ? expert : -1);
    if (sources.first.data)
      SetIndex(sources[token], place, place * tokens + token);
  }

  Grid logits, weights, ids, sources;
  Strip bias, is_padding;
  int64_t tokens;
  int experts, topk, groups, kept_groups, group_size;
  float scale;
  Scoring scoring;
  bool renormalize;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_MOE_CHOOSER_H_
