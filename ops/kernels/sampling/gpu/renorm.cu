// After the groups' maxima, one block finds each row's cutoff, and many write
// the row. Where the cutoff depends on the whole of a long row, many blocks
// first add that up in a histogram.

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "ops/kernels/sampling/gpu/selection.cuh"
#include "ops/kernels/sampling/renorm.h"
#include "ops/kernels/sampling/setting.h"
#include "platforms/gpu/workspace.h"

INFINI_OPS_BEGIN_KERNEL

using sampling::kBins;
using sampling::kThreads;
using sampling::Rows;
using Masses = sampling::Histogram<uint64_t>;
using Selection = sampling::Selection<uint32_t>;

// The bins go down from the row's largest key, 16 to a binade. So they reach
// every probability whose weight is above 0.
constexpr int kBinShift = 19;

// Turns a row's probabilities into integers whose sum is below 2^63.
class Weights {
 public:
  Weights() = default;
  INFINI_OPS_INLINE Weights(uint32_t largest, int width) : largest_(largest) {
    const int exponent = __clzll(width) - 2 - ilogbf(ProbOf(largest));
    factors_[0] = ldexpf(1, exponent / 2);  // One float might not hold it.
    factors_[1] = ldexpf(1, exponent - exponent / 2);
  }

  INFINI_OPS_INLINE float Scaled(uint32_t key) const {
    return ProbOf(key) * factors_[0] * factors_[1];
  }

  INFINI_OPS_INLINE uint64_t operator()(uint32_t key) const {
    return Scaled(key);
  }

  INFINI_OPS_INLINE void AddToItsBin(uint32_t key, bool counts = true) const {
    Masses::Add(counts, (largest_ - key) >> kBinShift, (*this)(key));
  }

 private:
  static INFINI_OPS_INLINE float ProbOf(uint32_t key) {
    return fminf(sampling::NumberOf(key), FLT_MAX);
  }

  uint32_t largest_;
  float factors_[2];
};

struct Limits {
  // 0 if it is no limit.
  INFINI_OPS_INLINE int TopK(int row, int width) const {
    const int64_t k = is_top_k ? setting.Of<int64_t>(row) : 0;
    return 0 < k && k < width ? k : 0;
  }

  INFINI_OPS_INLINE float TopP(int row) const {
    return is_top_k ? 1 : setting.FloatOf(row);
  }

  bool is_top_k;
  Setting setting;
};

struct Cutoff {
  uint32_t least;  // The lowest key that stays.
  float mass;
  Weights weights;
};

template <class T>
__global__ void __launch_bounds__(kThreads)
    WeighBins(const Rows rows, const Limits limits, const int parts) {
  const int row = blockIdx.x / parts;
  vendor::GridDependencySync();
  if (limits.TopK(row, rows.width) > 0) return;
  const uint32_t largest = Selection(rows, row).largest();
  if (largest == rows.order.floor()) return;
  const Weights weights(largest, rows.width);
  Masses::Clear();
  sampling::ScanPart<T>(rows[row], rows.width, blockIdx.x % parts, parts,
                        [&](T prob) { weights.AddToItsBin(rows.order(prob)); });
  __syncthreads();
  for (int bin = threadIdx.x; bin < kBins; bin += kThreads) {
    if (const uint64_t mass = Masses::At(bin))
      atomicAdd(rows.SumsOf(row) + bin, mass);
  }
}

// `sums` has the row's histogram, or is null.
INFINI_OPS_INLINE Cutoff CutoffOfTopP(Selection& kept, const Weights& weights,
                                      float p, const unsigned long long* sums) {
  using Entry = Selection::Entry;
  if (!sums) {
    Masses::Clear();
    kept.ForEach([&](Entry entry, bool is_kept) {
      weights.AddToItsBin(entry.key, is_kept);
    });
  }
  const sampling::PrefixSums<uint64_t> bins(
      [&](int bin) { return sums ? sums[bin] : Masses::At(bin); });
  const uint64_t total = bins.total();
  if (!(p < 1)) return {kept.least(), static_cast<float>(total), weights};
  const uint64_t limit = p > 0 ? ceil(static_cast<double>(p) * total) : 1;
  const auto found = bins.Find(limit - 1);
  const uint32_t high = kept.largest() - (found.bin << kBinShift);
  kept.KeepBetween(Entry::Before(high),
                   Entry::After(high - ((1 << kBinShift) - 1)));
  kept.List();
  const auto cut = kept.Threshold(limit - found.before, weights);
  return {cut.key, static_cast<float>(found.before + cut.total), weights};
}

__global__ void __launch_bounds__(kThreads, 2)
    FindCutoffs(const Rows rows, const Limits limits, Cutoff* const cutoffs) {
  const int row = blockIdx.x;
  vendor::GridDependencySync();
  const int k = limits.TopK(row, rows.width);
  const float p = limits.TopP(row);
  Selection kept(rows, row);
  Cutoff cutoff{UINT32_MAX};
  if (kept.largest() > rows.order.floor()) {
    const Weights weights(kept.largest(), rows.width);
    kept.DropFloor();
    if (k > 0) {
      kept.KeepTop(k);
      cutoff = {kept.least(), static_cast<float>(kept.Mass(weights)), weights};
    } else {
      cutoff = CutoffOfTopP(kept, weights, p, rows.SumsOf(row));
    }
  }
  if (threadIdx.x == 0) cutoffs[row] = cutoff;
}

constexpr int kWriteThreads = 256;
constexpr int kWritePacks = 2;  // Of a thread.

// A block takes one of the `slices` of a row. It reads only the groups that
// keep something.
template <class T>
__global__ void __launch_bounds__(kWriteThreads)
    WriteKept(const Rows rows, const Cutoff* const cutoffs, const View2D out,
              const uint32_t slices) {
  constexpr int kSize = kPackSize<T>, kStep = kWriteThreads * kSize;
  const uint32_t row = blockIdx.x / slices, slice = blockIdx.x % slices;
  const int first = slice * kWritePacks * kStep + threadIdx.x * kSize;
  const View1D probs = rows[row];
  vendor::GridDependencySync();
  const Cutoff cutoff = cutoffs[row];
  uint32_t maxima[kWritePacks];
#pragma unroll
  for (int i = 0, start = first; i < kWritePacks; ++i, start += kStep) {
    maxima[i] = start < rows.width
                    ? rows.MaximaOf<uint32_t>(row)[start / sampling::kGroupSize]
                    : 0;
  }
  Pack<T> packs[kWritePacks];
#pragma unroll
  for (int i = 0, start = first; i < kWritePacks; ++i, start += kStep) {
    packs[i] = maxima[i] >= cutoff.least
                   ? LoadFirst<T>(probs.From(start), rows.width - start)
                   : Pack<T>::Filled(CastTo<T>(0.0f));
  }
#pragma unroll
  for (int i = 0, start = first; i < kWritePacks; ++i, start += kStep) {
    if (maxima[i] >= cutoff.least) {
      const Pack<T> pack = packs[i].Now();
      packs[i] = Pack<T>::From([&](int k) {
        const uint32_t key = rows.order(pack[k]);
        return CastTo<T>(key >= cutoff.least
                             ? cutoff.weights.Scaled(key) / cutoff.mass
                             : 0.0f);
      });
    }
    StoreFirst(packs[i], out[row].From(start), rows.width - start);
  }
}

Limits LimitsOf(const Renorm& renorm) {
  return {renorm.filter == Renorm::kTopK, Setting(renorm.limit)};
}

Rows RowsOf(const Renorm& renorm) {
  const Limits limits = LimitsOf(renorm);
  const bool needs_sums =
      !(limits.is_top_k && limits.setting.IsKnownToLimit(renorm.probs.size(1)));
  return {renorm.probs, sampling::Order::OfProbs(renorm.probs.dtype()),
          needs_sums ? kBins : 0};
}

size_t BytesFor(const Rows& rows) {
  return rows.WorkspaceBytes() + rows.starts.size() * sizeof(Cutoff);
}

size_t WorkspaceSize(const Renorm& renorm) {
  if (renorm.probs.numel() == 0) return 0;
  return Workspace::SizeFor(BytesFor(RowsOf(renorm)));
}

template <class T>
Status LaunchKernels(const Renorm& renorm) {
  const int device = renorm.out.device().index();
  const int64_t count = renorm.probs.size(0);
  const Limits limits = LimitsOf(renorm);
  Rows rows = RowsOf(renorm);
  const Workspace workspace(device, BytesFor(rows));
  INFINI_OPS_RETURN_IF_ERROR(workspace.status());
  INFINI_OPS_RETURN_IF_ERROR(rows.Summarize(device, workspace.data()));
  if (rows.sum_count > 0) {
    INFINI_OPS_RETURN_IF_ERROR(Launch(device, WeighBins<T>,
                                      count * rows.Parts(), kThreads, rows,
                                      limits, rows.Parts()));
  }
  auto* const cutoffs =
      reinterpret_cast<Cutoff*>(workspace.data() + rows.WorkspaceBytes());
  INFINI_OPS_RETURN_IF_ERROR(
      Launch(device, FindCutoffs, count, kThreads, rows, limits, cutoffs));
  const uint32_t slices =
      DivideUp(rows.width, kWriteThreads * kWritePacks * kPackSize<T>);
  return Launch(device, WriteKept<T>, count * slices, kWriteThreads, rows,
                static_cast<const Cutoff*>(cutoffs), View2D::Of(renorm.out),
                slices);
}

Status Run(const Renorm& renorm) {
  const Tensor& probs = renorm.probs;
  if (probs.numel() == 0) return {};
  Status status = Rows::CheckSizes("probs", probs.size(0), probs.size(1));
  INFINI_OPS_RETURN_IF_ERROR(status);
  VisitDataType<kHalfAndSingle>(probs.dtype(), [&](auto dtype) {
    status = LaunchKernels<Element<decltype(dtype)::value>>(renorm);
  });
  return status;
}

INFINI_OPS_END_KERNEL

namespace infini::ops::gpu {

KernelTable<Renorm> RenormKernels() {
  static constexpr KernelEntry<Renorm> kKernels[] = {
      {"radix_select", kAnyVariant, AnyProblem, WorkspaceSize, Run,
       kBatchInvariant},
  };
  return kKernels;
}

}  // namespace infini::ops::gpu
