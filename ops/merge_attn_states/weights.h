#ifndef INFINI_OPS_OPS_MERGE_ATTN_STATES_WEIGHTS_H_
#define INFINI_OPS_OPS_MERGE_ATTN_STATES_WEIGHTS_H_

#include <cmath>

#include "platforms/portable/cast.h"

namespace infini::ops {

// The softmax of one head's two log-sum-exps. An infinite one marks a side with
// no keys, whose result must be read as zeros.
class MergeWeights {
 public:
  INFINI_OPS_HOST_DEVICE MergeWeights(float prefix_lse, float suffix_lse)
      : has_prefix_(fabsf(prefix_lse) != INFINITY),
        has_suffix_(fabsf(suffix_lse) != INFINITY) {
    if (!has_prefix_) prefix_lse = -INFINITY;
    if (!has_suffix_) suffix_lse = -INFINITY;
    const bool prefix_leads = prefix_lse > suffix_lse;
    largest_ = prefix_leads ? prefix_lse : suffix_lse;
    ratio_ =
        has_prefix_ || has_suffix_ ? expf(-fabsf(prefix_lse - suffix_lse)) : 0;
    const float larger = 1 / (1 + ratio_), smaller = ratio_ * larger;
    prefix_ = prefix_leads ? larger : smaller;
    suffix_ = prefix_leads ? smaller : larger;
  }

  constexpr bool has_prefix() const { return has_prefix_; }
  constexpr bool has_suffix() const { return has_suffix_; }
  constexpr float prefix() const { return prefix_; }
  constexpr float suffix() const { return suffix_; }

  INFINI_OPS_HOST_DEVICE float MergedLse() const {
    return largest_ + log1pf(ratio_);
  }

 private:
  bool has_prefix_, has_suffix_;
  float largest_;
  float ratio_;  // Of the smaller weight to the larger.
  float prefix_, suffix_;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_MERGE_ATTN_STATES_WEIGHTS_H_
