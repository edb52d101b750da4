// A team of lanes searches a row, or a part of a long one. A second kernel then
// merges the parts.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <optional>

#include "ops/argmax/loops.h"
#include "ops/kernels/sampling/gpu/keys.cuh"
#include "platforms/gpu/indexer.cuh"
#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/row_team.cuh"
#include "platforms/gpu/workspace.h"
#include "platforms/portable/copy.h"

INFINI_OPS_BEGIN_KERNEL

constexpr int kThreads = 256;
constexpr int kWarp = vendor::kWarpWidth;
constexpr int kInFlight = 4;  // Packs of a thread.

// The first maximum of the elements so far.
template <class Key>
struct alignas(16) Best {
  INFINI_OPS_INLINE void Merge(const Best& other) {
    if (other.key > key || (other.key == key && other.index < index))
      *this = other;
  }

  // Among each `lanes` neighbours.
  INFINI_OPS_INLINE void MergeLanes(int lanes) {
#pragma unroll
    for (int mask = 1; mask < kWarp && mask < lanes; mask *= 2)
      Merge({vendor::ShuffleXor(key, mask), vendor::ShuffleXor(index, mask)});
  }

  Key key = 0;
  int64_t index = INT64_MAX;
};

using Part = Best<uint64_t>;

struct Search {
  int64_t width;
  int64_t stride;
  int64_t part_size;
  uint32_t parts;
  int lane_bits;  // A team has 2 to this power.
  sampling::Order order;
};

// `rows` has `out` and then `input`.
template <class T>
__global__ void __launch_bounds__(kThreads)
    SearchParts(const Indexer<2> rows, const Search search, Part* const parts) {
  using Key = sampling::KeyFor<T>;
  const int lanes = 1 << search.lane_bits, step = lanes * kPackSize<T>;
  const uint32_t team = blockIdx.x * (kThreads >> search.lane_bits) +
                        (threadIdx.x >> search.lane_bits);
  const uint32_t row = team % rows.size(), part = team / rows.size();
  const int member = threadIdx.x & (lanes - 1);
  const Addresses<2> at = rows(row);
  const View1D input{at[1], search.stride};
  // The teams after the last have nothing to search.
  const int64_t begin = part * search.part_size,
                end =
                    sampling::Lesser()(begin + search.part_size, search.width);
  vendor::GridDependencySync();

  Best<Key> best;  // Until the loop ends, of whole packs.
  Pack<T> best_pack;
#pragma unroll 1
  for (int64_t first = begin + member * kPackSize<T>; first < end;
       first += kInFlight * step) {
    Pack<T> packs[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i)
      packs[i] = sampling::LoadPadded<T>(input, first + i * step, end);
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const Key key = search.order.Largest(packs[i].Now());
      if (key > best.key || (i == 0 && best.index == INT64_MAX)) {
        best = {key, first + i * step};
        best_pack = packs[i];
      }
    }
  }
  if (best.index != INT64_MAX) {
    int place = kPackSize<T> - 1;
#pragma unroll
    for (int k = kPackSize<T> - 2; k >= 0; --k)
      if (search.order(best_pack[k]) == best.key) place = k;
    best.index += place;
  }
  best.MergeLanes(lanes);
  if (member > 0 || part >= search.parts) return;
  if (search.parts == 1) return WriteAt(at[0], best.index);
  parts[row * search.parts + part] = {best.key, best.index};
}

// A warp takes a row.
__global__ void __launch_bounds__(kThreads)
    MergeParts(const Indexer<2> rows, const uint32_t count, Part* const parts) {
  const uint32_t row = blockIdx.x * (kThreads / kWarp) + threadIdx.x / kWarp;
  char* const out = rows(row)[0];
  vendor::GridDependencySync();
  if (row >= rows.size()) return;
  constexpr int kTogether = 8;  // Loads in flight.
  Part best;
#pragma unroll 1
  for (uint32_t first = Lane(); first < count; first += kTogether * kWarp) {
    Part loaded[kTogether];
#pragma unroll
    for (uint32_t i = 0, part = first; i < kTogether; ++i, part += kWarp)
      if (part < count) loaded[i] = parts[row * count + part];
#pragma unroll
    for (const Part& part : loaded) best.Merge(part);
  }
  best.MergeLanes(kWarp);
  if (Lane() == 0) WriteAt(out, best.index);
}

class ArgmaxKernel final : public Kernel<Argmax> {
 public:
  explicit ArgmaxKernel(const Args& args) : rows_(LoopOverRows(args)) {
    const Tensor& input = args.input;
    const Loop row = LoopAlongRow(args);
    search_.width = row.size();
    search_.stride = row.inner().strides[1];
    if (row.axes().size() > 1) {
      flatten_.emplace(
          Tensor(nullptr, input.shape(), input.dtype(), input.device()), input);
      search_.stride = SizeOf(input.dtype());
      flat_bytes_ = RoundUp(search_.width * search_.stride, sizeof(Part));
    }
    if (rows_.size() > 0) SplitRows(kPackBytes / SizeOf(input.dtype()));
    VisitDataType<Argmax::kDataTypes>(input.dtype(), [&](auto dtype) {
      kernel_ = SearchParts<Element<decltype(dtype)::value>>;
    });
  }

  size_t WorkspaceSize(const Args&) const override {
    return Workspace::SizeFor(bytes());
  }

  Status Run(const Args& args) const override {
    const int device = args.out.device().index();
    const Workspace workspace(device, bytes());
    INFINI_OPS_RETURN_IF_ERROR(workspace.status());
    void* input = args.input.data();
    if (flatten_) {
      INFINI_OPS_RETURN_IF_ERROR(
          RunCopies(std::array{CopyJob{&*flatten_, workspace.data(), input}}));
      input = workspace.data();
    }
    auto* const parts = reinterpret_cast<Part*>(workspace.data() + flat_bytes_);
    return ForEachPiece(
        rows_, std::array{args.out.data(), input}, [&](const Piece& piece) {
          const Indexer<2> rows(piece);
          const int64_t teams = piece.size() * search_.parts;
          const Status status = Launch(
              device, kernel_, DivideUp(teams << search_.lane_bits, kThreads),
              kThreads, rows, search_, parts);
          if (!status.ok() || search_.parts == 1) return status;
          return Launch(device, MergeParts,
                        DivideUp(piece.size() * kWarp, kThreads), kThreads,
                        rows, search_.parts, parts);
        });
  }

 private:
  void SplitRows(int pack_size) {
    constexpr int64_t kMostThreads = 1 << 20, kMostParts = 4096;
    const int64_t loads = DivideUp(search_.width, kInFlight * pack_size);
    // Rows that lie closer together than their elements get a lane each.
    const Axis& across = rows_.inner();
    const bool are_columns =
        across.size >= kWarp &&
        std::abs(across.strides[1]) < std::abs(search_.stride);
    const int lanes =
        are_columns ? 1 : PowerOfTwoFrom(std::min<int64_t>(loads, kWarp));
    search_.lane_bits = __builtin_ctz(lanes);
    const int64_t sweeps = DivideUp(loads, lanes);
    // A few sweeps end sooner than a second kernel.
    const int64_t parts =
        sweeps <= 4 ? 1
                    : std::min({sweeps, kMostParts,
                                DivideUp(kMostThreads / lanes, rows_.size())});
    search_.part_size = DivideUp(sweeps, parts) * lanes * kInFlight * pack_size;
    search_.parts = DivideUp(search_.width, search_.part_size);
  }

  size_t bytes() const {
    return flat_bytes_ + (search_.parts > 1
                              ? rows_.size() * search_.parts * sizeof(Part)
                              : 0);
  }

  Loop rows_;
  Search search_{0, 0, 0, 1, 0, sampling::Order::Descending()};
  // With no `dim`, for an input that no one stride covers.
  std::optional<CopyPlan> flatten_;
  size_t flat_bytes_ = 0;
  void (*kernel_)(Indexer<2>, Search, Part*) = nullptr;
};

INFINI_OPS_END_KERNEL
