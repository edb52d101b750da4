// A loop as launches see it. Their indexes have 32 bits, which is faster, and
// their offsets 64. A larger loop is launched in pieces.

#ifndef INFINI_OPS_PLATFORMS_GPU_PIECE_CUH_
#define INFINI_OPS_PLATFORMS_GPU_PIECE_CUH_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "infini/ops/runtime/status.h"
#include "platforms/gpu/pack.cuh"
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

  // Whether along `axis`, `operand` is packs of `count` elements of type `T`.
  template <class T>
  bool HasPacks(int operand, int count = kPackSize<T>, int axis = 0) const {
    return axes[axis].strides[operand] == sizeof(T) &&
           IsAligned(operand, std::min<int>(count * sizeof(T), kPackBytes),
                     axis);
  }

  // Whether `operand`, with `bytes` at each position, has no gap and starts
  // where a pack may.
  bool IsOneRun(int operand, int64_t bytes) const {
    for (int i = 0; i < rank; bytes *= axes[i++].size)
      if (axes[i].size > 1 && axes[i].strides[operand] != bytes) return false;
    return reinterpret_cast<uintptr_t>(data[operand]) % kPackBytes == 0;
  }

  // Makes each `count` positions of the first axis one.
  Piece InPacksOf(int count) const {
    Piece packs = *this;
    packs.axes[0].size /= count;
    for (int64_t& stride : packs.axes[0].strides) stride *= count;
    return packs;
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
  Span<Axis> axes = loop.axes();
  std::vector<Axis> sorted;
  if (axes.size() > Piece::kMaxRank) {
    // Each position of the axes that are left over costs a launch.
    sorted.assign(axes.begin(), axes.end());
    std::sort(sorted.begin() + 1, sorted.end(),
              [](const Axis& a, const Axis& b) { return a.size > b.size; });
    axes = sorted;
  }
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

// Covers a piece whose first axis starts with packs of `count`: by `packs` as
// far as that pays, and by `elements` for the rest.
template <class Packs, class Elements>
Status InPacksOrElements(const Piece& piece, int count, const Packs& packs,
                         const Elements& elements) {
  // Below this many elements, a second launch costs more than packs save.
  constexpr int64_t kWorthTwoLaunches = 1 << 20;
  const int64_t width = piece.axes[0].size;
  const int64_t tail = width % count;
  if (tail > 0 && (width == tail || piece.size() < kWorthTwoLaunches))
    return elements(piece);
  INFINI_OPS_RETURN_IF_ERROR(packs(piece.InPacksOf(count)));
  return tail > 0 ? elements(piece.Slice(0, width - tail, tail)) : Status();
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_PIECE_CUH_
