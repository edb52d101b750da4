#include "ops/kernels/attention/sm90/fixed_splits.cuh"

#include <algorithm>
#include <cstdint>

#include "ops/kernels/attention/gpu/split_kv_merge.cuh"

namespace infini::ops::gpu {
namespace {

// A sequence with more splits than this has room for is not spread.
constexpr double kMostPartialBytes = 32 << 20;

constexpr int kWarps = 4;

// A warp takes each row. Along z lie the sequences.
template <int kSize>
__global__ void __launch_bounds__(kWarps* vendor::kWarpWidth)
    FoldKernel(const __grid_constant__ Problem problem,
               const __grid_constant__ FixedSplits splits) {
  vendor::GridDependencySync();
  Tile tile{};
  tile.index = blockIdx.z;
  tile.sequence = problem.SequenceAt(tile.index).As<int>();
  if (!splits.Spreads(tile.sequence)) return;
  const int heads = problem.heads;
#pragma unroll 1
  for (int i = blockIdx.x * kWarps + vendor::WarpIndex();
       i < tile.sequence.queries * heads; i += gridDim.x * kWarps) {
    const int query = i / heads, head = i % heads;
    tile.kv_head = head / problem.group;
    tile.first_row = query * problem.group + head % problem.group;
    tile.value_descale = tile.DescaleIn(problem.v_descale);
    const SplitRange own =
        SplitsOf(problem.Visible(tile.sequence, query), splits.keys);
    MergedRow<kSize> merged;
    merged.template Add</*kAtOnce=*/12 * 128 / kSize, /*kFolds=*/true>(
        problem.value_size, own.count,
        [&](int split) { return splits.PartialOf(tile, own.first + split); });
    merged.Store(problem, tile, /*row=*/0, query, head);
  }
}

}  // namespace

FixedSplits::FixedSplits(const Attention& attention, const Workers& workers) {
  keys = kSplitSteps * workers.span_keys;
  row_floats = PartialRow::Floats(attention.value_size);
  const int64_t all_tokens =
      attention.query_capacity * (attention.query_starts ? 1 : attention.batch);
  const double floats = 1.0 * all_tokens * attention.heads * row_floats;
  const int most = std::min<double>(DivideUp(attention.key_capacity, keys),
                                    kMostPartialBytes / sizeof(float) / floats);
  if (most < 2 || attention.batch > workers.count) return;
  tile_blocks = std::clamp<int64_t>(
      workers.count / MostTiles(attention, workers.tile_rows), 1, most);
  if (tile_blocks == 1) return;
  splits = most;
  tokens = all_tokens;
  group = attention.heads / attention.kv_heads;
  sequence_tokens = attention.query_starts ? 0 : attention.query_capacity;
  split_floats = floats;
}

size_t FixedSplits::bytes() const {
  return sizeof(float) * splits * split_floats;
}

Status FixedSplits::Merge(const Attention& attention) const {
  if (tile_blocks == 1) return {};
  const int64_t rows = DivideUp(tokens, attention.batch) * attention.heads;
  return Launch(
      attention.device,
      attention.value_size <= 128 ? FoldKernel<128> : FoldKernel<kWidestMerge>,
      dim3(DivideUp(rows, kWarps), 1, attention.batch),
      kWarps * vendor::kWarpWidth, Problem(attention), *this);
}

}  // namespace infini::ops::gpu
