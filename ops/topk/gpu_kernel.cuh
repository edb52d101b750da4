#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include "ops/kernels/sampling/gpu/ranking.cuh"
#include "ops/topk/loops.h"
#include "platforms/gpu/workspace.h"

INFINI_OPS_BEGIN_KERNEL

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
  for (int i = 0; i < rows.width; ++i)
    rank += i < index ? others[i] >= key : others[i] > key;
  if (rank < results.k) results.Write(row, rank, input, index);
}

// A block takes one of the `spans` of a row's k ranks.
template <class Key>
__global__ void __launch_bounds__(sampling::kThreads, 2)
    RankLongRows(const Rows rows, const Results results, const int spans) {
  const int row = blockIdx.x / spans,
            begin = blockIdx.x % spans * sampling::kMaxRanks<Key>,
            end =
                sampling::Lesser()(begin + sampling::kMaxRanks<Key>, results.k);
  vendor::GridDependencySync();
  sampling::Selection<Key> selection(rows, row);
  const auto* const entries = sampling::Rank(selection, begin, end);
#pragma unroll 1
  for (int i = threadIdx.x; i < end - begin; i += sampling::kThreads)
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
      if (rows.width > kShortRow)
        bytes = std::max(bytes, rows.WorkspaceBytes());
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
    return ForEachPiece(
        rows_,
        std::array{args.input.data(), args.values.data(), args.indices.data()},
        [&](const Piece& piece) {
          return visit(Rows(piece, first, width, order), piece);
        });
  }

  template <class Key>
  static Status LaunchKernels(int device, Rows rows, const Results& results) {
    const int64_t count = rows.starts.size();
    if (rows.width <= kShortRow) {
      return Launch(device, RankShortRows<Key>,
                    DivideUp(count, kShortRow / rows.width), kShortRow, rows,
                    results);
    }
    const Workspace workspace(device, rows.WorkspaceBytes());
    INFINI_OPS_RETURN_IF_ERROR(workspace.status());
    INFINI_OPS_RETURN_IF_ERROR(rows.Summarize(device, workspace.data()));
    const int spans = DivideUp(results.k, sampling::kMaxRanks<Key>);
    return Launch(device, RankLongRows<Key>, count * spans, sampling::kThreads,
                  rows, results, spans);
  }

  Loop rows_;
};

INFINI_OPS_END_KERNEL
