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
        first_row(index * MostRows(scan)),
        rows(std::min(MostRows(scan), scan.value_size() - first_row)),
        size(scan.key_size()),
        state(arena.Take<float>(rows * size)),
        spare(arena.Take<float>(rows * size)),
        q(arena.Take<float>(size)),
        k(arena.Take<float>(size)),
        values(arena.Take<float>(kMostRows)),
        results(arena.Take<float>(kMostRows)) {}

  // Returns a token's element for each row, in a tensor like the values.
  View1D In(const Tensor& tensor, Token token) const {
    return RowAt(tensor, {token.row, token.position, head, first_row});
  }

  void Read(const Tensor& tensor, Token token, float* to) const {
    Convert(In(tensor, token), ViewOf(to), rows);
  }

  // results = S k
  void Recall() {
    Dot(k, [state = state, size = size](int64_t row, int64_t i, int64_t lanes)
               INFINI_OPS_INLINE_LAMBDA {
                 return Load(state + row * size + i, lanes);
               });
  }

  // S = decay(row, i, lanes) * S + updates k^T, and results = S q.
  template <class Decay>
  HWY_INLINE void Update(const float* updates, Decay decay) {
    Dot(q, [=, state = state, size = size, k = k](
               int64_t row, int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
      float* const at = state + row * size + i;
      const V next = MulAdd(decay(row, i, lanes), Load(at, lanes),
                            hn::Set(kTag, updates[row]) * Load(k + i, lanes));
      Store(next, at, lanes);
      // Past the end, an infinity times zero is NaN.
      return lanes == kLanes<float>
                 ? next
                 : hn::IfThenElseZero(hn::FirstN(kTag, lanes), next);
    });
  }

  const int64_t head, first_row, rows, size;
  float *const state, *const spare;  // [rows, size]. `spare` is the rule's.
  float *const q, *const k;
  float *const values, *const results;  // One for each row.

 private:
  static constexpr int64_t kTogether = 4;  // They hide each other's latency.
  static constexpr Tag<float> kTag{};

  // Sets `results` to the products of `vector` with the rows of `elements`.
  template <class Elements>
  HWY_INLINE void Dot(const float* vector, Elements elements) {
    int64_t row = 0;
    for (; row + kTogether <= rows; row += kTogether)
      DotRows<kTogether>(row, vector, elements);
    for (; row < rows; ++row) DotRows<1>(row, vector, elements);
  }

  template <int kRows, class Elements>
  HWY_INLINE void DotRows(int64_t row, const float* vector, Elements elements) {
    V sums[kRows];
    HWY_UNROLL(4)
    for (int j = 0; j < kRows; ++j) sums[j] = hn::Zero(kTag);
    ForEachFloats(size, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
      const V factor = Load(vector + i, lanes);
      HWY_UNROLL(4)
      for (int j = 0; j < kRows; ++j)
        sums[j] = MulAdd(elements(row + j, i, lanes), factor, sums[j]);
    });
    HWY_UNROLL(4)
    for (int j = 0; j < kRows; ++j)
      results[row + j] = hn::ReduceSum(kTag, sums[j]);
  }
};

INFINI_OPS_END_KERNEL
