#include "infini/ops/runtime/overlap.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <numeric>

namespace infini::ops {
namespace {

// A sum of terms `step * x`, where each x is an integer from 0 to its `limit`.
class BoundedSum {
 public:
  void Add(int64_t step, int64_t limit) {
    if (limit == 0 || step == 0) return;
    step = std::abs(step);
    Term* place =
        std::find_if(terms_.begin(), terms_.end(),
                     [&](const Term& term) { return term.step <= step; });
    if (place != terms_.end() && place->step == step) {
      place->limit += limit;
    } else {
      terms_.push_back({step, limit, 0, 0, 0, 0});
      std::rotate(place, terms_.end() - 1, terms_.end());
    }
  }

  // Returns false only if no choice of the x makes the sum `target`.
  bool MayEqual(int64_t target) {
    int64_t reach = 0;
    int64_t divisor = 0;
    for (size_t i = terms_.size(); i-- > 0;) {
      terms_[i].reach_after = reach;
      reach += terms_[i].step * terms_[i].limit;
      terms_[i].divisor = divisor = std::gcd(divisor, terms_[i].step);
    }
    return target >= 0 && FitsRemainders(target) &&
           Search(terms_.begin(), target);
  }

 private:
  struct Term {
    int64_t step;
    int64_t limit;
    int64_t reach_after;  // The greatest sum of the later terms.
    int64_t divisor;      // Divides every sum of this and the later terms.
    int64_t trade;        // These two are from FindTrades, and 0 before it.
    int64_t reach_without_trades;
  };

  // The later terms must make up what the first ones' common divisor leaves.
  // That tells even places from odd ones at once, in rows of any two lengths.
  bool FitsRemainders(int64_t target) const {
    int64_t divisor = 0;
    for (const Term& term : terms_) {
      divisor = std::gcd(divisor, term.step);
      if (term.reach_after < divisor && target % divisor > term.reach_after)
        return false;
    }
    return true;
  }

  // Some units of a later term add up to some of this one. If any choice gives
  // the target, so does one that allows no more such trades. Then this x is
  // within a `trade` of its limit, or the later terms are all too low for one.
  void FindTrades(Term* term) {
    term->trade = 1;
    for (const Term* later = term + 1; later != terms_.end(); ++later) {
      const int64_t divisor = std::gcd(term->step, later->step);
      const int64_t given = term->step / divisor,
                    gained = later->step / divisor;
      if (given <= later->limit) term->trade = std::max(term->trade, gained);
      term->reach_without_trades +=
          later->step * std::min(later->limit, given - 1);
    }
  }

  bool MayBeUntraded(Term* term, int64_t x, int64_t rest) {
    if (term->trade == 0) FindTrades(term);
    return term->limit - x < term->trade || rest <= term->reach_without_trades;
  }

  bool Search(Term* term, int64_t target) {
    if (term == terms_.end()) return target == 0;
    if (target % term->divisor != 0) return false;
    const int64_t most = std::min(term->limit, target / term->step);
    for (int64_t x = most; x >= 0; --x) {
      const int64_t rest = target - x * term->step;
      if (rest > term->reach_after) break;
      if (x < most && !MayBeUntraded(term, x, rest)) break;
      if (--budget_ < 0 || Search(term + 1, rest)) return true;
    }
    return false;
  }

  SmallVector<Term, 2 * Tensor::kMaxRank + 1> terms_;  // By falling step.
  int budget_ = 1 << 20;
};

}  // namespace

AddressRange AddressesOf(const Tensor& tensor) {
  const int64_t element = SizeOf(tensor.dtype());
  const int64_t first = reinterpret_cast<intptr_t>(tensor.data());
  AddressRange range = {first, first + element};
  for (int dim = 0; dim < tensor.rank(); ++dim) {
    if (tensor.size(dim) == 0) return {0, 0};
    const int64_t span = (tensor.size(dim) - 1) * tensor.stride(dim) * element;
    (span < 0 ? range.begin : range.end) += span;
  }
  return range;
}

bool MayOverlapItself(const Tensor& tensor) {
  if (tensor.numel() == 0) return false;
  // Let two indexes first differ in `dim`. There one is ahead by 1 to size - 1,
  // and in each later dimension by -(size - 1) to size - 1.
  for (int dim = 0; dim < tensor.rank(); ++dim) {
    if (tensor.size(dim) == 1) continue;
    BoundedSum sum;
    sum.Add(tensor.stride(dim), tensor.size(dim) - 2);
    int64_t target = -std::abs(tensor.stride(dim));
    for (int later = dim + 1; later < tensor.rank(); ++later) {
      const int64_t limit = tensor.size(later) - 1;
      sum.Add(tensor.stride(later), 2 * limit);
      target += std::abs(tensor.stride(later) * limit);
    }
    if (sum.MayEqual(target)) return true;
  }
  return false;
}

bool MayOverlap(const Tensor& a, const Tensor& b) {
  if (a.device() != b.device()) return false;
  const AddressRange in_a = AddressesOf(a), in_b = AddressesOf(b);
  if (!in_a.Meets(in_b)) return false;
  // Walk up from a's lowest byte and down from b's highest: can the walks meet?
  BoundedSum sum;
  for (const Tensor* tensor : {&a, &b}) {
    const int64_t element = SizeOf(tensor->dtype());
    sum.Add(1, element - 1);
    for (int dim = 0; dim < tensor->rank(); ++dim) {
      if (tensor->size(dim) == 1) continue;
      sum.Add(tensor->stride(dim) * element, tensor->size(dim) - 1);
    }
  }
  return sum.MayEqual(in_b.end - 1 - in_a.begin);
}

bool SameElements(const Tensor& a, const Tensor& b) {
  if (a.data() != b.data() || SizeOf(a.dtype()) != SizeOf(b.dtype()))
    return false;
  for (int i = 0, j = 0;; ++i, ++j) {
    while (i < a.rank() && a.size(i) == 1) ++i;
    while (j < b.rank() && b.size(j) == 1) ++j;
    if (i == a.rank() || j == b.rank()) return i == a.rank() && j == b.rank();
    if (a.size(i) != b.size(j) || a.stride(i) != b.stride(j)) return false;
  }
}

}  // namespace infini::ops
