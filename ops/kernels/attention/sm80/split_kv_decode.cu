// Split-KV decode, for sequences with few rows, which are bound by reading the
// KV cache. The grid has up to a block for each SM, whatever the lengths. As in
// stream-K, the keys of all tiles are laid end to end, and each team takes an
// equal split for one KV head. A second kernel merges the tiles that lie in
// several splits.

#include <algorithm>
#include <cstdint>

#include "ops/kernels/attention/sm80/decode_mainloop.cuh"
#include "ops/kernels/attention/sm80/problem.cuh"
#include "ops/kernels/attention/sm80/split_kv_merge.cuh"

namespace infini::ops::gpu {
namespace {

constexpr int kSpanKeys = 128;  // A split is whole spans.
constexpr int kMaxDecodeThreads = kMaxDecodeWarps * vendor::kWarpWidth;
constexpr int kMergeWarps = 4;
constexpr int kMergeThreads = kMergeWarps * vendor::kWarpWidth;

// What a team leaves in the workspace. Only its first tile can have begun in an
// earlier split, and only its last can go on in later ones.
template <int kSize>
struct Leftovers {
  Partial<kSize> continued;
  Partial<kSize> begun;
  Tile tile;         // The one begun.
  int later_splits;  // That it goes on in. With none, the two above are unset.
};

// A tile with no keys has a span too, for its zeros.
INFINI_OPS_INLINE int SpansPerTile(const Problem& problem,
                                   const Sequence& sequence) {
  const KeyRange keys = problem.Visible(sequence, 0, sequence.queries);
  return max(
      1, (static_cast<int>(keys.end - keys.begin) + kSpanKeys - 1) / kSpanKeys);
}

// With null `leftovers`, a tile is left whole to the split that it begins in.
template <class T, int kSize>
__global__ void __launch_bounds__(kMaxDecodeThreads, 1)
    DecodeKernel(const __grid_constant__ Problem problem, int64_t decode_rows,
                 Leftovers<kSize>* leftovers) {
  vendor::GridDependencySync();
  if constexpr (vendor::kHasMma) {
    const auto spans_of = [&](int64_t index) -> int64_t {
      const Sequence sequence = problem.SequenceAt(index);
      const int64_t rows = sequence.queries * problem.group;
      if (rows > decode_rows) return 0;
      return DivideUp(rows, kMmaRows) * SpansPerTile(problem, sequence);
    };
    // Neighbouring teams read neighbouring heads of the same keys.
    const unsigned team = blockIdx.x * blockDim.y + threadIdx.y;
    const unsigned kv_heads = problem.kv_heads;
    const int64_t total = CountUnits(problem.batch, spans_of);
    const int64_t quota = DivideUp(total, gridDim.x * blockDim.y / kv_heads);
    int64_t span = team / kv_heads * quota;
    const int64_t end = min(span + quota, total);

    Leftovers<kSize>* own = leftovers ? leftovers + team : nullptr;
    if (own && threadIdx.x == 0) own->later_splits = 0;
    for (Walk walk; span < end;) {
      const Walk::Place place = walk.Seek(span, problem.batch, spans_of);
      const Sequence sequence = problem.SequenceAt(place.sequence);
      const int spans = SpansPerTile(problem, sequence);
      // This split has `taken` of the tile's spans, from the one at `first`.
      const int first = place.unit % spans;
      const int taken =
          own ? min(int64_t{spans - first}, end - span) : spans - first;
      span += taken;
      if (!own && first > 0) continue;

      const Tile tile =
          Tile::At(problem, problem.group, place.sequence, sequence,
                   team % kv_heads, place.unit / spans * kMmaRows, kMmaRows);
      Partial<kSize>* partial = nullptr;
      if (taken < spans) partial = first > 0 ? &own->continued : &own->begun;
      if (taken < spans && first == 0 && threadIdx.x == 0) {
        own->tile = tile;
        own->later_splits = DivideUp(spans - taken, quota);
      }
      const int key = tile.keys.begin + first * kSpanKeys;
      DecodeTeam<T, kSize>::Own().Attend(
          problem, tile, key,
          min(key + taken * kSpanKeys, static_cast<int>(tile.keys.end)),
          partial);
    }
    if (threadIdx.y == 0 && !problem.NeedsPrefill(decode_rows)) {
      ClearPadding</*kInPacks=*/true>(problem, threadIdx.x / vendor::kWarpWidth,
                                      blockDim.x / vendor::kWarpWidth);
    }
  }
}

// Each block finishes the tile that one team began.
template <class T, int kSize>
__global__ void __launch_bounds__(kMergeThreads, 1)
    MergeKernel(const __grid_constant__ Problem problem,
                Leftovers<kSize>* leftovers) {
  vendor::GridDependencySync();
  if constexpr (vendor::kHasMma) {
    const Leftovers<kSize>* own = leftovers + blockIdx.x;
    const int later_splits = own->later_splits;
    if (later_splits == 0) return;
    const Tile tile = own->tile;
    const unsigned kv_heads = problem.kv_heads;
    for (int row = threadIdx.x / vendor::kWarpWidth; row < tile.rows;
         row += kMergeWarps) {
      MergedRow<kSize> merged(own->begun, row);
      merged.template Merge<16>(row, later_splits, [&](int i) -> auto& {
        return own[(i + 1) * kv_heads].continued;
      });
      merged.template Finish<T>(problem, tile, row);
    }
  }
}

struct SplitKv {
  SplitKv(const Problem& problem, vendor::DeviceProperties properties) {
    // A team's loads pause between two tiles. Where it would have many, two
    // teams in a block take half as many each.
    const bool has_many =
        problem.batch * problem.kv_heads > 4 * properties.sm_count;
    // The two must be in one split, to meet equally often.
    teams_per_block = has_many && problem.kv_heads % 2 == 0 ? 2 : 1;
    splits = std::max<int64_t>(
        1, teams_per_block * properties.sm_count / problem.kv_heads);
    teams = splits * problem.kv_heads;
  }

  unsigned teams_per_block;
  unsigned splits;
  unsigned teams;
};

}  // namespace

size_t DecodeBytes(const Problem& problem,
                   vendor::DeviceProperties properties) {
  const SplitKv split_kv(problem, properties);
  if (split_kv.splits == 1 || problem.key_capacity <= kSpanKeys) return 0;
  return VisitShape(problem, [&](auto, auto size) -> size_t {
    return split_kv.teams * sizeof(Leftovers<size>);
  });
}

Status Decode(const Problem& problem, int64_t decode_rows,
              vendor::DeviceProperties properties, void* workspace) {
  const SplitKv split_kv(problem, properties);
  return VisitShape(problem, [&](auto element, auto size) -> Status {
    using T = decltype(element);
    using Team = DecodeTeam<T, size>;
    const int warps = Team::WarpsOn(properties, split_kv.teams_per_block);
    const dim3 block(warps * vendor::kWarpWidth, split_kv.teams_per_block);
    auto* leftovers = static_cast<Leftovers<size>*>(workspace);
    INFINI_OPS_RETURN_IF_ERROR(LaunchWithShared(
        problem.device, DecodeKernel<T, size>, split_kv.teams / block.y, block,
        block.y * Team::SizeFor(warps), problem, decode_rows, leftovers));
    if (!leftovers) return {};
    return Launch(problem.device, MergeKernel<T, size>, split_kv.teams,
                  kMergeThreads, problem, leftovers);
  });
}

}  // namespace infini::ops::gpu
