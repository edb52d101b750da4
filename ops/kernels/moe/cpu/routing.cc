#include <algorithm>
#include <cstdint>
#include <functional>

#include "ops/kernels/moe/chooser.h"
#include "platforms/cpu/parallel.h"
#include "platforms/cpu/simd.h"
#include "platforms/portable/rounding.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/moe/cpu/routing.cc"
#include "hwy/foreach_target.h"
#include "platforms/portable/kernel.h"

INFINI_OPS_BEGIN_KERNEL

using V = Vector<float>;
constexpr int kStep = kLanes<float>;

// Turns logits into scores. The array has room for whole vectors.
void Score(Scoring scoring, int count, float* scores) {
  std::fill(scores + count, scores + RoundUp(count, kStep), -INFINITY);
  const auto map = [&](auto function) HWY_ATTR {
    for (int i = 0; i < count; i += kStep)
      Store(function(Load(scores + i)), scores + i, kStep);
  };
  const V zero = Splat<V>(0), one = Splat<V>(1);
  if (scoring == Scoring::kSigmoid)
    map([&](V x) HWY_ATTR { return one / (one + Exp(zero - x)); });
  if (scoring != Scoring::kSoftmax) return;
  V largest = Splat<V>(-INFINITY), sum = zero;
  for (int i = 0; i < count; i += kStep)
    largest = Maximum(largest, Load(scores + i));
  largest = Larger::OfLanes(largest);
  map([&](V x) HWY_ATTR {
    const V power = Exp(x - largest);
    sum += power;
    return power;
  });
  sum = Plus::OfLanes(sum);
  map([&](V x) HWY_ATTR { return x / sum; });
}

// Makes the keys of the groups that are not kept NaN.
void DropGroups(const Chooser& chooser, float* keys) {
  const int size = chooser.group_size;
  uint64_t ranks[kMostExperts];
  for (int group = 0; group < chooser.groups; ++group) {
    BestTwo two;
    for (int i = 0; i < size; ++i) two.Add(keys[group * size + i]);
    ranks[group] = RankOf(chooser.GroupKey(two), group);
  }
  std::nth_element(ranks, ranks + chooser.kept_groups, ranks + chooser.groups,
                   std::greater());
  for (int i = chooser.kept_groups; i < chooser.groups; ++i)
    std::fill_n(keys + IndexOf(ranks[i]) * size, size, NAN);
}

void ChooseFor(const Chooser& chooser, const float* bias, int64_t token) {
  const int experts = chooser.experts;
  float scores[kMostExperts], keys[kMostExperts];
  Convert(chooser.logits[token], ViewOf(scores), experts);
  Score(chooser.scoring, experts, scores);
  for (int i = 0; i < experts; ++i) keys[i] = KeyOf(scores[i], bias[i]);
  if (chooser.kept_groups < chooser.groups) DropGroups(chooser, keys);
  uint64_t ranks[kMostExperts];
  for (int i = 0; i < experts; ++i) ranks[i] = RankOf(keys[i], i);
  std::partial_sort(ranks, ranks + chooser.topk, ranks + experts,
                    std::greater());
  float total = 0;
  for (int j = 0; j < chooser.topk; ++j)
    total += Chooser::WeightOf(scores[IndexOf(ranks[j])]);
  const bool is_padding = chooser.IsPadding(token);
  for (int j = 0; j < chooser.topk; ++j) {
    const int expert = IndexOf(ranks[j]);
    chooser.Write(token, j, is_padding ? -1 : expert,
                  Chooser::WeightOf(scores[expert]), total);
  }
}

Status ChooseExperts(const Chooser& chooser) {
  constexpr int kCost = 16;  // Of an expert, in elements of a plain loop.
  float bias[kMostExperts];
  std::fill_n(bias, chooser.experts, 0);
  if (chooser.bias.data) Convert(chooser.bias, ViewOf(bias), chooser.experts);
  ParallelFor(chooser.tokens, kCost * chooser.experts,
              [&](int64_t begin, int64_t end) HWY_ATTR {
                for (int64_t token = begin; token < end; ++token)
                  ChooseFor(chooser, bias, token);
              });
  return {};
}

INFINI_OPS_END_KERNEL

#if HWY_ONCE
namespace infini::ops::cpu {

Status ChooseExperts(const Routing& routing) {
#define INFINI_OPS_IN_TARGET(space) space::ChooseExperts(Chooser(routing))
  INFINI_OPS_RETURN_FOR_SIMD_TARGET();
}

}  // namespace infini::ops::cpu
#endif  // HWY_ONCE
