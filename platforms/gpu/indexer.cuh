// From a thread's index to its operands' addresses.

#ifndef INFINI_OPS_PLATFORMS_GPU_INDEXER_CUH_
#define INFINI_OPS_PLATFORMS_GPU_INDEXER_CUH_

#include <algorithm>
#include <cstdint>

#include "platforms/gpu/launch.cuh"
#include "platforms/gpu/piece.cuh"

namespace infini::ops::gpu {

// Divides numbers below 2^31 by a multiplication and a shift.
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(uint32_t value) : value_(value), shift_(0) {
    while ((uint32_t{1} << shift_) < value) ++shift_;
    multiplier_ = (((uint64_t{1} << shift_) - value) << 32) / value + 1;
  }

  // Divides `number` in place, and returns the remainder.
  INFINI_OPS_INLINE uint32_t Divide(uint32_t& number) const {
    const uint32_t quotient =
        (__umulhi(number, multiplier_) + number) >> shift_;
    const uint32_t remainder = number - quotient * value_;
    number = quotient;
    return remainder;
  }

 private:
  uint32_t value_;
  uint32_t multiplier_;
  uint32_t shift_;
};

template <int kOperands>
struct Addresses {
  INFINI_OPS_INLINE char* operator[](int operand) const { return of[operand]; }

  char* of[kOperands];
};

// A piece as a kernel's parameter.
template <int kOperands>
class Indexer {
 public:
  Indexer() = default;
  explicit Indexer(const Piece& piece)
      : size_(piece.size()), rank_(piece.rank) {
    std::copy_n(piece.data, kOperands, first_.of);
    // The outermost axis needs no division, so it has a place of its own.
    std::copy_n(piece.axes[rank_ - 1].strides.begin(), kOperands,
                outer_strides_);
    for (int axis = 0; axis < rank_ - 1; ++axis) {
      sizes_[axis] = Divisor(piece.axes[axis].size);
      std::copy_n(piece.axes[axis].strides.begin(), kOperands, strides_[axis]);
    }
  }

  constexpr uint32_t size() const { return size_; }

  INFINI_OPS_INLINE Addresses<kOperands> operator()(uint32_t index) const {
    Addresses<kOperands> addresses = first_;
#pragma unroll
    for (int axis = 0; axis < Piece::kMaxRank - 1; ++axis) {
      if (axis == rank_ - 1) break;
      Step(addresses, strides_[axis], sizes_[axis].Divide(index));
    }
    Step(addresses, outer_strides_, index);
    return addresses;
  }

  // The same in less code, for a long kernel that asks once.
  INFINI_OPS_INLINE Addresses<kOperands> InALoop(uint32_t index) const {
    int64_t offsets[kOperands] = {};
    const auto step = [&](int axis) {
      const uint32_t count = sizes_[axis].Divide(index);
#pragma unroll
      for (int i = 0; i < kOperands; ++i)
        offsets[i] += strides_[axis][i] * count;
    };
    if (rank_ > 1) {
      step(0);  // A round of the loop takes four times the instructions.
#pragma unroll 1
      for (int axis = 1; axis < rank_ - 1; ++axis) step(axis);
    }
    Addresses<kOperands> addresses;
#pragma unroll
    for (int i = 0; i < kOperands; ++i)
      addresses.of[i] = first_[i] + (offsets[i] + outer_strides_[i] * index);
    return addresses;
  }

 private:
  static INFINI_OPS_INLINE void Step(Addresses<kOperands>& addresses,
                                     const int64_t (&strides)[kOperands],
                                     uint32_t count) {
#pragma unroll
    for (int i = 0; i < kOperands; ++i) addresses.of[i] += strides[i] * count;
  }

  Addresses<kOperands> first_;
  uint32_t size_;
  int rank_;
  int64_t outer_strides_[kOperands];
  Divisor sizes_[Piece::kMaxRank - 1];
  int64_t strides_[Piece::kMaxRank - 1][kOperands];
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_INDEXER_CUH_
