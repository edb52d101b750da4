// How blocks find their tokens, where only the device knows the lengths.

#ifndef INFINI_OPS_OPS_KERNELS_RECURRENT_GPU_CHUNKS_CUH_
#define INFINI_OPS_OPS_KERNELS_RECURRENT_GPU_CHUNKS_CUH_

#include <algorithm>
#include <cstdint>
#include <limits>

#include "ops/kernels/recurrent/sequence_view.h"
#include "platforms/gpu/launch.cuh"

namespace infini::ops::gpu {

// Some tokens of a sequence.
struct Chunk {
  RecurrentSequence sequence;
  int offset;  // Within the sequence.
  int length;  // It is 0 for padding, and past the sequence's end.
};

// Cuts each sequence into chunks, from its own first token on, and numbers
// them. Packed sequence `i` starts with chunk `i + its first token / size`,
// which needs no sum over those before it, and wastes at most a number.
class Chunks {
 public:
  static constexpr int kWhole = Sequences::kMost;

  // The size is a power of two.
  Chunks(const Sequences& all, int size) : sequences_(all) {
    while (1 << shift_ < size) ++shift_;
    further_ = std::max<int64_t>(all.tokens - 1, 0) >> shift_;
  }

  constexpr const SequenceView& sequences() const { return sequences_; }
  constexpr int size() const { return 1 << shift_; }
  constexpr int64_t count() const {
    const int64_t firsts = sequences_.count();
    return firsts + further_ * (sequences_.is_packed() ? 1 : firsts);
  }

  // Returns the number of a sequence's first chunk.
  INFINI_OPS_INLINE int64_t FirstOf(int index) const {
    if (!sequences_.is_packed()) return int64_t{index} * (further_ + 1);
    return index + std::min(sequences_.ShareBegin(index) >> shift_, further_);
  }

  // Returns the chunk that starts `offset` tokens into a sequence.
  INFINI_OPS_INLINE Chunk Of(int index, int offset = 0) const {
    const RecurrentSequence sequence = sequences_[index];
    const int rest = sequence.is_padding() ? 0 : sequence.length - offset;
    return {sequence, offset, std::clamp(rest, 0, size())};
  }

  INFINI_OPS_INLINE Chunk operator[](int64_t number) const {
    int index = number, offset = 0;
    if (further_ > 0) {
      index = SequenceOf(number);
      offset = static_cast<int>(number - FirstOf(index)) << shift_;
    }
    return Of(index, offset);
  }

  // Calls `visit(token)` for a chunk's share of the tokens that are in no
  // sequence, or in one of padding.
  template <class Visit>
  INFINI_OPS_INLINE void ForEachPaddingToken(const Chunk& chunk,
                                             Visit visit) const {
    const RecurrentSequence& own = chunk.sequence;
    int begin = own.begin, end = own.begin + own.length;
    const int real_end = own.is_padding() ? 0 : end;
    if (own.is_padding() && sequences_.is_packed()) {
      begin = sequences_.ShareBegin(own.index);
      end = sequences_.ShareBegin(own.index + 1);
    }
    begin = (own.index == 0 ? 0 : begin) + chunk.offset;
    if (own.index == sequences_.count() - 1) end = sequences_.tokens();
    end = begin + std::min(end - begin, size());
#pragma unroll 1
    for (int token = begin;; ++token) {
      if (token >= own.begin && token < real_end) token = real_end;
      if (token >= end) return;
      visit(token);
    }
  }

 private:
  INFINI_OPS_INLINE int SequenceOf(int64_t number) const {
    if (!sequences_.is_packed()) return number / (further_ + 1);
    int low = std::max<int>(number - further_, 0);
    int high = std::min<int>(number, sequences_.count() - 1);
    while (low < high) {
      const int middle = (low + high + 1) / 2;
      FirstOf(middle) <= number ? low = middle : high = middle - 1;
    }
    return low;
  }

  SequenceView sequences_;
  int shift_ = 0;
  // The chunks beside the first ones: of all packed sequences, or of each row.
  int further_;
};

// Launches `kernel(first, parameters...)` with `parts` blocks along x for each
// of `items`. A block's item is `first + blockIdx.z`.
template <class... Parameters>
Status LaunchForEach(int64_t items, int64_t parts, int device,
                     void (*kernel)(int64_t, Parameters...), int threads,
                     int shared_bytes, const Parameters&... parameters) {
  constexpr int64_t kMostItems = 65535;
  if (parts > std::numeric_limits<int32_t>::max())
    return LaunchFailure(device, "a token needs more blocks than a grid has");
  for (int64_t first = 0; first < items; first += kMostItems) {
    const dim3 grid(parts, 1, std::min(items - first, kMostItems));
    INFINI_OPS_RETURN_IF_ERROR(LaunchWithShared(
        device, kernel, grid, threads, shared_bytes, first, parameters...));
  }
  return {};
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_RECURRENT_GPU_CHUNKS_CUH_
