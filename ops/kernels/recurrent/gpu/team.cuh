#ifndef INFINI_OPS_OPS_KERNELS_RECURRENT_GPU_TEAM_CUH_
#define INFINI_OPS_OPS_KERNELS_RECURRENT_GPU_TEAM_CUH_

#include <algorithm>
#include <cstdint>

#include "ops/kernels/recurrent/gpu/rules.cuh"

INFINI_OPS_BEGIN_KERNEL

// Some lanes, and the rows of a state that they hold. Lane `i` looks after the
// single numbers of row `i % kRows`, its own row. All lanes of a warp make each
// call.
template <int kRowCount, int kColumnCount, int kLaneCount>
class Team {
 public:
  static constexpr int kRows = kRowCount, kColumns = kColumnCount,
                       kLanes = kLaneCount;
  static constexpr int kThreads = 128;  // Of a block.
  static constexpr int kBlockRows = kThreads / kLanes * kRows;

  template <int kCount>
  using Rows = SpreadRows<kCount, kColumns, kLanes, View4D::kPackSize>;
  static constexpr int kEach = Rows<1>::kEach;
  using Vector = float[kEach];

  INFINI_OPS_INLINE Team(const ScanOperands& scan, Divisor blocks_per_head)
      : scan_(scan), head_(blockIdx.x) {
    first_row_ = blocks_per_head.Divide(head_) * kBlockRows +
                 threadIdx.x / kLanes * kRows;
  }

  // Keeps the compiler from computing every address ahead of a loop, which
  // takes more registers than the state does.
  INFINI_OPS_INLINE void ForgetAddresses() {
    head_ = vendor::Opaque(head_);
    first_row_ = vendor::Opaque(first_row_);
  }

  // Returns a token's place in the own row.
  INFINI_OPS_INLINE Position At(int row, int token) const {
    return {row, token, static_cast<int>(head_),
            static_cast<int>(Channel(OwnRow()))};
  }

  INFINI_OPS_INLINE void Load(int slot) {
    const View2D from = StateRows(scan_.states, slot, head_, 0);
    state_.Load([&](int row) { return from[Channel(row)]; }, scan_.key_size,
                scan_.states.is_in_packs);
  }

  INFINI_OPS_INLINE void Store(const View4D& states, int slot) const {
    state_.Store(StateRows(states, slot, head_, first_row_), rows(),
                 scan_.key_size, states.is_in_packs);
  }

  // Loads from a tensor that has the shape of one state.
  INFINI_OPS_INLINE Rows<kRows> LoadRowsOf(const View4D& tensor) const {
    const auto row_at = [&](int row) {
      return View1D{tensor.At(head_, Channel(row)), tensor.strides[2],
                    tensor.dtype};
    };
    Rows<kRows> loaded;
    loaded.Load(row_at, scan_.key_size, tensor.is_in_packs);
    return loaded;
  }

  // Writes the own row's result.
  INFINI_OPS_INLINE void Write(float result, const Position& at) const {
    if (Lane() % kLanes >= std::min(rows(), +kRows)) return;
    StoreFloat(result, scan_.out.At(at.row, at.token, at.head, at.channel),
               scan_.out.dtype);
  }

  static INFINI_OPS_INLINE int OwnRow() { return Lane() % kRows; }

  // Returns the `own` of the lane that looks after `row`.
  static INFINI_OPS_INLINE float OfRow(float own, int row) {
    return kRows == 1 ? own : vendor::ShuffleXor(own, OwnRow() ^ row);
  }

  static INFINI_OPS_INLINE float Dot(const Vector& a, const Vector& b) {
    return AcrossLanes<kLanes>(LaneDot(a, b), Plus());
  }

  // Returns the own row's product with `vector`.
  INFINI_OPS_INLINE float Times(const Vector& vector) const {
    float sums[kRows];
#pragma unroll
    for (int row = 0; row < kRows; ++row)
      sums[row] = LaneDot(state_.values[row], vector);
    // Each exchange leaves a lane with every other of its rows.
#pragma unroll
    for (int mask = 1; mask < kRows; mask *= 2) {
      const bool is_odd = Lane() & mask;
#pragma unroll
      for (int row = 0; row < kRows; row += 2 * mask) {
        const float even = sums[row], odd = sums[row + mask];
        sums[row] = (is_odd ? odd : even) +
                    vendor::ShuffleXor(is_odd ? even : odd, mask);
      }
    }
#pragma unroll
    for (int mask = kRows; mask < kLanes; mask *= 2)
      sums[0] += vendor::ShuffleXor(sums[0], mask);
    return sums[0];
  }

  // A row becomes `decay(i) * row + update * k`.
  template <class Decay>
  INFINI_OPS_INLINE void Update(int row, Decay decay, float own_update,
                                const Vector& k) {
    const float update = OfRow(own_update, row);
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      float& value = state_.values[row][i];
      value = MulAdd(decay(i), value, update * k[i]);
    }
  }

  // Past the keys' end, an infinity times zero has left NaN.
  INFINI_OPS_INLINE void ClearPastKeys() { state_.ClearFrom(scan_.key_size); }

  static INFINI_OPS_INLINE Rows<2> LoadQueryAndKey(const ScanOperands& scan,
                                                   const Position& at) {
    const auto row_of = [&](const View4D& keys) {
      return View1D{keys.At(at.row, at.token, scan.KeyHeadOf(at.head)),
                    keys.strides[3], keys.dtype};
    };
    const View1D q = row_of(scan.q), k = row_of(scan.k);
    Rows<2> both;
    both.Load([&](int i) { return i == 0 ? q : k; }, scan.key_size,
              scan.has_keys_in_packs);
    return both;
  }

 private:
  static INFINI_OPS_INLINE float LaneDot(const Vector& a, const Vector& b) {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < kEach; ++i) sum = MulAdd(a[i], b[i], sum);
    return sum;
  }

  // The state's last row stands in for those that it lacks.
  INFINI_OPS_INLINE uint32_t Channel(int row) const {
    return std::min(first_row_ + row, scan_.value_size - 1);
  }

  // How many the state has, from the team's first on.
  INFINI_OPS_INLINE int rows() const { return scan_.value_size - first_row_; }

  const ScanOperands& scan_;
  uint32_t head_;
  int first_row_;
  Rows<kRows> state_ = {};
};

INFINI_OPS_END_KERNEL

#endif  // INFINI_OPS_OPS_KERNELS_RECURRENT_GPU_TEAM_CUH_
