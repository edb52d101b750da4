// Some rows of one head's state, and what a token's step works with, as floats.

// No include guard: the CPU backend reads this once per instruction set.
#include <algorithm>
#include <cstdint>

#include "ops/kernels/recurrent/scan.h"
#include "ops/kernels/recurrent/views.h"
#include "platforms/cpu/math-inl.h"
#include "platforms/cpu/tasks.h"

INFINI_OPS_BEGIN_KERNEL

using V = Vector<float>;

struct Token {
  int64_t row, position;
};

template <class Step>
HWY_INLINE void ForEachFloats(int64_t count, Step step) {
  ForEachVector<kLanes<float>>(count, step);
}

class StateRows {
 public:
  static constexpr int64_t kMostRows = 64;

  static int64_t MostRows(const Scan& scan) {
    constexpr int64_t kInL1 = 8192;
    const int64_t fitting = kInL1 / std::max<int64_t>(scan.key_size(), 1);
    return std::clamp(fitting / kTogether * kTogether, kTogether, kMostRows);
  }

  static int64_t ScratchBytes(const Scan& scan) {
    Arena arena;
    StateRows(scan, 0, 0, arena);
    return arena.bytes();
  }

  StateRows(const Scan& scan, int64_t head, int64_t index, Arena& arena)
      : head(head),
        key_head(head / scan.heads_per_key()),
        first_row(index * MostRows(scan)),
        rows(std::min(MostRows(scan), scan.value_size() - first_row)),
        size(scan.key_size()),
        state(arena.Take<float>(rows * size)),
        spare(arena.Take<float>(rows * size)),
        q(arena.Take<float>(size)),
        k(arena.Take<float>(size)) {}

  // Returns a token's element for each row, in a tensor like the values.
  View1D In(const Tensor& tensor, Token token) const {
    return RowAt(tensor, {token.row, token.position, head, first_row});
  }

  void Read(const Tensor& tensor, Token token, float* to) const {
    Convert(In(tensor, token), ViewOf(to), rows);
  }

  // The same for a tensor like the keys.
  View1D KeyIn(const Tensor& tensor, Token token) const {
    return RowAt(tensor, {token.row, token.position, key_head});
  }

  // results = S k
  HWY_NOINLINE void Recall() {
    Dot(k, [state = state, size = size](int64_t row) INFINI_OPS_INLINE_LAMBDA {
      return [from = state + row * size](int64_t i, int64_t lanes)
                 INFINI_OPS_INLINE_LAMBDA { return Load(from + i, lanes); };
    });
  }

  // S = decay_of(row)(i, lanes) * S + updates k^T, and results = S q.
  template <class DecayOf>
  HWY_NOINLINE void Update(const float* updates, DecayOf decay_of) {
    Dot(q, [=, state = state, size = size,
            k = k](int64_t row) INFINI_OPS_INLINE_LAMBDA {
      return [=, at = state + row * size, update = hn::Set(kTag, updates[row]),
              decay = decay_of(row)](int64_t i,
                                     int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
        const V next = MulAdd(decay(i, lanes), Load(at + i, lanes),
                              update * Load(k + i, lanes));
        Store(next, at + i, lanes);
        // Past the end, an infinity times zero is NaN.
        return lanes == kStep
                   ? next
                   : hn::IfThenElseZero(hn::FirstN(kTag, lanes), next);
      };
    });
  }

  const int64_t head, key_head, first_row, rows, size;
  float *const state, *const spare;  // [rows, size]. `spare` is the rule's.
  float *const q, *const k;
  float values[kMostRows];
  // One for each row. The rest holds their lanes until they are added up.
  alignas(kCacheLine) float results[kMostRows * kLanes<float>] = {};

 private:
  static constexpr int64_t kStep = kLanes<float>;
  static constexpr int64_t kTogether = 4;  // They hide each other's latency.
  static constexpr Tag<float> kTag{};

  // Sets `results` to the products of `vector` with each `row_at(row)`.
  template <class RowOf>
  HWY_INLINE void Dot(const float* vector, RowOf row_at) {
    int64_t row = 0;
    for (; row + kTogether <= rows; row += kTogether)
      DotLanes(row, vector, row_at(row), row_at(row + 1), row_at(row + 2),
               row_at(row + 3));
    for (; row < rows; ++row) DotLanes(row, vector, row_at(row));
    // Each pass adds up neighbours, which costs less than a sum of each row.
    for (int64_t each = kStep; each > 1; each /= 2) {
      for (int64_t i = 0; 2 * i < rows * each; i += kStep) {
        const V low = Load(results + 2 * i),
                high = Load(results + 2 * i + kStep);
        Store(hn::ConcatEven(kTag, high, low) + hn::ConcatOdd(kTag, high, low),
              results + i, kStep);
      }
    }
  }

  template <class... Rows>
  HWY_INLINE void DotLanes(int64_t first, const float* vector, Rows... each) {
    V sums[] = {(static_cast<void>(each), hn::Zero(kTag))...};
    ForEachFloats(size, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
      const V factor = Load(vector + i, lanes);
      V* sum = sums;
      ((*sum = MulAdd(each(i, lanes), factor, *sum), ++sum), ...);
    });
    HWY_UNROLL(4)
    for (const V sum : sums) Store(sum, results + first++ * kStep, kStep);
  }
};

INFINI_OPS_END_KERNEL
