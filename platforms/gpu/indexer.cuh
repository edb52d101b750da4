// From a thread's index to its operands' addresses. Indexes have 32 bits, which
// is faster, and offsets 64. A larger loop is launched in pieces.

#ifndef INFINI_OPS_PLATFORMS_GPU_INDEXER_CUH_
#define INFINI_OPS_PLATFORMS_GPU_INDEXER_CUH_

#include <algorithm>
#include <cstdint>

#include "infini/ops/runtime/status.h"
#include "platforms/gpu/launch.cuh"
#include "platforms/portable/loop.h"

namespace infini::ops::gpu {

// A part of a loop that one launch can cover.
struct Piece {
  static constexpr int kMaxRank = 6;
  static constexpr int64_t kMaxSize = int64_t{1} << 30;

  int64_t size() const {
    int64_t size = 1;
    for (int i = 0; i < rank; ++i) size *= axes[i].size;
    return size;
  }

  // Keeps `count` positions of an axis, from `start`.
  Piece Slice(int axis, int64_t start, int64_t count) const {
    Piece slice = *this;
    slice.axes[axis].size = count;
    for (int i = 0; i < kMaxOperands; ++i)
      slice.data[i] += start * axes[axis].strides[i];
    return slice;
  }

  // Whether `operand` starts at a multiple of `bytes` wherever `axis` starts.
  bool IsAligned(int operand, int bytes, int axis = -1) const {
    int64_t bits = reinterpret_cast<intptr_t>(data[operand]);
    for (int i = 0; i < rank; ++i)
      bits |= i == axis ? 0 : axes[i].strides[operand];
    return bits % bytes == 0;
  }

  char* data[kMaxOperands];
  int rank;
  Axis axes[kMaxRank];
};

// Calls `launch(part)` for parts of `piece` that are small enough.
template <class Function>
Status SplitPiece(const Piece& piece, const Function& launch) {
  if (piece.size() <= Piece::kMaxSize) return launch(piece);
  const int axis = piece.rank - 1;
  const int64_t size = piece.axes[axis].size;
  if (size == 1) {
    Piece inner = piece;
    --inner.rank;
    return SplitPiece(inner, launch);
  }
  // A power of two keeps the second part as aligned as the first.
  const int64_t first = int64_t{1} << (63 - __builtin_clzll(size - 1));
  INFINI_OPS_RETURN_IF_ERROR(SplitPiece(piece.Slice(axis, 0, first), launch));
  return SplitPiece(piece.Slice(axis, first, size - first), launch);
}

// Calls `launch(piece)` for pieces that together cover `loop`, until one fails.
template <class Function>
Status ForEachPiece(const Loop& loop, Span<void*> data,
                    const Function& launch) {
  if (loop.size() == 0) return {};
  const Span<Axis> axes = loop.axes();
  Piece piece;
  piece.rank = std::min<int>(axes.size(), Piece::kMaxRank);
  std::copy_n(axes.begin(), piece.rank, piece.axes);
  for (size_t i = 0; i < kMaxOperands; ++i) {
    piece.data[i] = i < data.size() ? static_cast<char*>(data[i]) : nullptr;
  }
  const Span<Axis> outer(axes.data() + piece.rank, axes.size() - piece.rank);
  if (outer.empty()) return SplitPiece(piece, launch);

  Status status;
  ForEachRun(outer, 0, loop.size() / piece.size(),
             [&](const Offsets& offsets, int64_t length) {
               for (int64_t step = 0; step < length && status.ok(); ++step) {
                 Piece moved = piece;
                 for (int i = 0; i < kMaxOperands; ++i)
                   moved.data[i] += offsets[i] + step * outer[0].strides[i];
                 status = SplitPiece(moved, launch);
               }
             });
  return status;
}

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
