#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include "ops/kernels/sampling/gpu/ranking.cuh"
#include "ops/topk/loops.h"
#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/workspace.h"

INFINI_OPS_BEGIN_KERNEL

using sampling::kThreads;
using sampling::Rows;

constexpr int kShortRow = 256;

struct Results {
  // Copies the element at `index` of the row's `input`, bit for bit.
  INFINI_OPS_INLINE void Write(uint32_t row, int rank, View1D input,
                               int index) const {
    const Addresses<3> at = rows(row);
    VisitElement<kBits>(bits, [&](auto* type) {
      using Bits = std::remove_pointer_t<decltype(type)>;
      WriteAt(at[1] + rank * values_stride,
              ReadAt<Bits>(input.From(index).data));
    });
    WriteAt<int64_t>(at[2] + rank * indices_stride, index);
  }

  Indexer<3> rows;  // Of `input`, `values` and `indices`.
  int64_t values_stride;
  int64_t indices_stride;
  DataType bits;
  int k;
};

// A block takes as many rows as it has threads for. An element's rank is the
// number of those that precede it.
template <class Key>
__global__ void __launch_bounds__(kShortRow)
    RankShortRows(const Rows rows, const Results results) {
  __shared__ Key keys[kShortRow];
  const int together = kShortRow / rows.width, place = threadIdx.x / rows.width,
            index = threadIdx.x % rows.width;
  const uint32_t row = blockIdx.x * together + place;
  const bool exists = place < together && row < rows.starts.size();
  const View1D input = rows[row];
  vendor::GridDependencySync();
  const Key key = keys[threadIdx.x] =
      exists ? rows.order.At<Key>(input, index) : 0;
  __syncthreads();
  if (!exists) return;
  const Key* const others = keys + place * rows.width;
  int rank = 0;
#pragma unroll 8
  for (int i = 0; i < index; ++i) rank += others[i] >= key;
#pragma unroll 8
  for (int i = index + 1; i < rows.width; ++i) rank += others[i] > key;
  if (rank < results.k) results.Write(row, rank, input, index);
}

using Selection = sampling::Selection<uint32_t>;

// For a large k of few rows, many blocks share what would take one too long.
// Each lists the `candidates` in its part of a row, and the row's sum counts
// them.
__global__ void __launch_bounds__(kThreads, 2)
    ListCandidates(const Rows rows, const int k, const int parts,
                   Selection::Entry* const candidates) {
  const int row = blockIdx.x / parts;
  vendor::GridDependencySync();
  Selection selection(rows, row);
  selection.DropAfter(selection.Bound<sampling::Ties::kGoToLowerIndex>(k));
  const auto append = [&](const Selection::Batch& batch) {
    sampling::Append(batch.entries, batch.kept,
                     candidates + row * Selection::kMaxEntries,
                     Selection::kMaxEntries, rows.SumsOf(row));
  };
  selection.Scan(append, blockIdx.x % parts, parts);
}

// Then a warp finds the rank of each, by counting those that precede it.
INFINI_OPS_INLINE void RankCandidates(const Rows& rows, const Results& results,
                                      int row, int part, int parts,
                                      const Selection::Entry* given, int size) {
  constexpr int kWarp = vendor::kWarpWidth, kWarps = kThreads / kWarp;
  if (part * kWarps >= size) return;
  auto& entries = Selection::entries();
#pragma unroll
  for (int first = 0; first < Selection::kMaxEntries; first += kThreads) {
    const int i = first + threadIdx.x;
    entries[i] = given[i < size ? i : 0];
  }
  __syncthreads();
  for (int own = part * kWarps + threadIdx.x / kWarp; own < size;
       own += parts * kWarps) {
    const Selection::Entry entry = entries[own];
    int rank = 0;
#pragma unroll 8
    for (int i = Lane(); i < size; i += kWarp)
      rank += entries[i].Precedes(entry);
    rank = AcrossLanes(rank, Plus());
    if (Lane() == 0 && rank < results.k)
      results.Write(row, rank, rows[row], entry.index);
  }
}

// A row has `parts` blocks. If `candidates` is null or has overflowed, each
// selects a span of the k ranks by itself.
template <class Key>
__global__ void __launch_bounds__(kThreads, 2)
    RankLongRows(const Rows rows, const Results results, const int parts,
                 const Selection::Entry* const candidates) {
  const int row = blockIdx.x / parts, part = blockIdx.x % parts;
  vendor::GridDependencySync();
  if constexpr (sizeof(Key) == 4) {
    if (candidates && *rows.SumsOf(row) <= Selection::kMaxEntries) {
      return RankCandidates(rows, results, row, part, parts,
                            candidates + row * Selection::kMaxEntries,
                            *rows.SumsOf(row));
    }
  }
  constexpr int kSpan = sampling::kMaxRanks<Key>;
  const int begin = part * kSpan,
            end = sampling::Lesser()(begin + kSpan, results.k);
  if (begin >= end) return;
  sampling::Selection<Key> selection(rows, row);
  const auto* const entries = sampling::Rank(selection, begin, end);
#pragma unroll 1
  for (int i = threadIdx.x; i < end - begin; i += kThreads)
    results.Write(row, begin + i, rows[row], entries[i].index);
}

// The results are always sorted: any other order would vary between runs.
class TopkKernel final : public Kernel<Topk> {
 public:
  explicit TopkKernel(const Args& args) : rows_(LoopOverRows(args)) {}

  size_t WorkspaceSize(const Args& args) const override {
    size_t bytes = 0;
    // It can only refuse the sizes, which need no workspace then.
    static_cast<void>(ForEachRows(args, [&](const Rows& rows, const Piece&) {
      if (rows.width > kShortRow) bytes = std::max(bytes, BytesFor(rows));
      return Status();
    }));
    return Workspace::SizeFor(bytes);
  }

  Status Run(const Args& args) const override {
    return ForEachRows(args, [&](const Rows& rows, const Piece& piece) {
      const Results results{
          Indexer<3>(piece), View1D::Along(args.values, args.dim).stride,
          View1D::Along(args.indices, args.dim).stride, BitsOf(rows.dtype),
          static_cast<int>(WidthOf(args.values, args))};
      const int device = args.input.device().index();
      return kHalfAndSingle.contains(rows.dtype)
                 ? LaunchKernels<uint32_t>(device, rows, results)
                 : LaunchKernels<uint64_t>(device, rows, results);
    });
  }

 private:
  template <class Visit>
  Status ForEachRows(const Args& args, Visit visit) const {
    if (args.values.numel() == 0) return {};
    const int64_t width = WidthOf(args.input, args);
    INFINI_OPS_RETURN_IF_ERROR(Rows::CheckSizes("input", 1, width));
    const auto order = args.largest ? sampling::Order::Descending()
                                    : sampling::Order::Ascending();
    const View1D first = View1D::Along(args.input, args.dim);
    const int64_t k = WidthOf(args.values, args);
    // Candidates must fit their list, and take a time of k squared to rank.
    const bool shares_rows = rows_.size() <= 8 && 128 < k && k <= 2048 &&
                             kHalfAndSingle.contains(first.dtype);
    return ForEachPiece(
        rows_,
        std::array{args.input.data(), args.values.data(), args.indices.data()},
        [&](const Piece& piece) {
          return visit(Rows(piece, first, width, order, shares_rows), piece);
        });
  }

  // Rows with a sum have candidates, which come first in the workspace.
  static size_t CandidateBytes(const Rows& rows) {
    return rows.starts.size() * rows.sum_count * Selection::kMaxEntries *
           sizeof(Selection::Entry);
  }

  static size_t BytesFor(const Rows& rows) {
    return CandidateBytes(rows) + rows.WorkspaceBytes();
  }

  template <class Key>
  static Status LaunchKernels(int device, Rows rows, const Results& results) {
    const int64_t count = rows.starts.size();
    if (rows.width <= kShortRow) {
      return Launch(device, RankShortRows<Key>,
                    DivideUp(count, kShortRow / rows.width), kShortRow, rows,
                    results);
    }
    const Workspace workspace(device, BytesFor(rows));
    INFINI_OPS_RETURN_IF_ERROR(workspace.status());
    INFINI_OPS_RETURN_IF_ERROR(
        rows.Summarize(device, workspace.data() + CandidateBytes(rows)));
    Selection::Entry* candidates = nullptr;
    if (rows.sum_count > 0) {
      candidates = reinterpret_cast<Selection::Entry*>(workspace.data());
      const int parts = std::min<int64_t>(
          DivideUp(rows.width, kThreads * Selection::Batch::kSize), 32);
      INFINI_OPS_RETURN_IF_ERROR(Launch(device, ListCandidates, count * parts,
                                        kThreads, rows, results.k, parts,
                                        candidates));
    }
    constexpr int64_t kFillsTheCard = 256;
    const int parts = candidates
                          ? kFillsTheCard / count
                          : DivideUp(results.k, sampling::kMaxRanks<Key>);
    return Launch(device, RankLongRows<Key>, count * parts, kThreads, rows,
                  results, parts,
                  static_cast<const Selection::Entry*>(candidates));
  }

  Loop rows_;
};

INFINI_OPS_END_KERNEL
