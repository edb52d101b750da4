#include "ops/kernels/attention/sm80/mask_summary.cuh"

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "platforms/gpu/lanes.cuh"
#include "platforms/nvidia/mma.cuh"

namespace infini::ops::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kWarps = kThreads / vendor::kWarpWidth;

// A warp makes a word, and each lane takes a key through the block's queries.
template <class Entry>
__global__ void __launch_bounds__(kThreads)
    SummaryKernel(Attention attention, MaskSummary summary, int64_t words) {
  vendor::GridDependencySync();
  for (int64_t number =
           blockIdx.x * int64_t{kWarps} + threadIdx.x / vendor::kWarpWidth;
       number < words; number += gridDim.x * kWarps) {
    const int key =
        number % summary.row_words * MaskSummary::kWordKeys + Lane();
    const int64_t row = number / summary.row_words;
    const int first = row % summary.blocks * MaskSummary::kBlockQueries;
    const int64_t head = row / summary.blocks % summary.heads;
    const int64_t index = row / summary.blocks / summary.heads;
    const bool is_broadcast = attention.mask.position_stride == 0;
    const int count = key >= attention.mask_width ? 0
                      : is_broadcast ? 1
                                     : min(attention.query_capacity - first,
                                           int64_t{MaskSummary::kBlockQueries});
    // The first of the block's queries that a causal mask lets see the key.
    const int earliest =
        is_broadcast || attention.window_right > 0 ? 0 : key - first;
    bool is_seen = false, is_plain = true;
#pragma unroll 16
    for (int i = 0; i < count; ++i) {
      const Entry entry = *reinterpret_cast<const Entry*>(
          attention.mask.At(index, first + i, head, key));
      float bias = CastTo<float>(entry);
      if constexpr (sizeof(Entry) == 1) bias = entry ? 0 : -INFINITY;
      is_seen |= bias != -INFINITY && i >= earliest;
      is_plain &= bias == 0;
    }
    const MaskSummary::Word word{vendor::Ballot(is_seen),
                                 vendor::Ballot(is_plain)};
    if (Lane() == 0) summary.words[number] = word;
  }
}

}  // namespace

MaskSummary::MaskSummary(const Attention& attention)
    : sequences(attention.mask.outer_stride ? attention.batch : 1),
      heads(attention.mask.head_stride ? attention.heads : 1),
      blocks(attention.mask.position_stride
                 ? DivideUp(attention.query_capacity, kBlockQueries)
                 : 1),
      row_words(attention.mask && attention.from_top_left
                    ? DivideUp(attention.mask_width, kWordKeys)
                    : 0),
      granule_bits(7) {
  while (int64_t{64} << granule_bits < int64_t{row_words} * kWordKeys)
    ++granule_bits;
}

Status MaskSummary::Write(const Attention& attention, char* workspace) {
  const int64_t count = bytes() / sizeof(Word);
  if (count == 0) return {};
  words = reinterpret_cast<Word*>(workspace);
  auto* kernel = SummaryKernel<uint8_t>;
  VisitDataType<kHalfAndSingle>(attention.mask_dtype, [&](auto dtype) {
    kernel = SummaryKernel<Element<decltype(dtype)::value>>;
  });
  return Launch(attention.device, kernel, GridFor(DivideUp(count, kWarps)),
                kThreads, attention, *this, count);
}

}  // namespace infini::ops::gpu
