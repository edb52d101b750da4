// The GPU's side of platforms/portable/rowwise.h.

#ifndef INFINI_OPS_PLATFORMS_GPU_ROWWISE_CUH_
#define INFINI_OPS_PLATFORMS_GPU_ROWWISE_CUH_

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include "platforms/gpu/column.cuh"
#include "platforms/gpu/held_row.cuh"
#include "platforms/gpu/row_program.cuh"
#include "platforms/gpu/staged_row.cuh"
#include "platforms/gpu/streamed_row.cuh"

namespace infini::ops::gpu {

// With a second bound of 1, the compiler spends registers to overlap the work
// on a pack's elements. 0 leaves it to keep two of the largest blocks on an SM.
template <class Row, class RowKernel, int kLeastBlocks = 0>
__global__ void __launch_bounds__(kMaxRowThreads, kLeastBlocks)
    RunRows(RowKernel row_kernel, RowIndexer<RowKernel> rows, RowViews views) {
  // With RowAt's copy, nvcc gives some kernels more registers. Threads past the
  // last row stay, since their block needs them.
  MoveRow<RowKernel>(views, rows, Row::Index());
  vendor::GridDependencySync();
  row_kernel.Prepare(views);
  Row row(row_kernel, views);
  row_kernel(row, views);
}

template <class RowKernel, DataTypeSet::Mask kDtypes>
class RowLauncher {
 public:
  // A row's team fixes the order of its sums, so it must not depend on the
  // batch.
  RowLauncher(const RowTensors& tensors, int dim)
      : plan_(RowPlan::For<RowKernel>(tensors, dim)),
        device_(tensors.operands[RowOperand::kOut]->device().index()) {
    const int pack_size = kPackBytes / SizeOf(plan_.dtype());
    const int64_t packs = DivideUp(plan_.width(), pack_size);
    step_ = StepFor(plan_.width(), pack_size);
    if (RowKernel::kTuning == RowTuning::kLongRows && !IsColumn()) {
      blocks_ = std::clamp<int64_t>(DivideUp(packs, kPacksPerBlock), 1,
                                    vendor::MaxClusterBlocks(device_));
    } else if (RowKernel::kTuning == RowTuning::kLeanWithoutSums) {
      blocks_ = BlocksForFewRows(packs);
    }
    block_ = IsColumn()             ? BlockForColumns(plan_.width())
             : step_ == kNarrowStep ? BlockOfTeams(NarrowTeamFor(plan_.width()))
                                    : BlockForRows(DivideUp(packs, blocks_));
    packs_per_thread_ = DivideUp(packs, blocks_ * block_.x);
  }

  Status operator()(const RowKernel& row_kernel,
                    const RowTensors& tensors) const {
    // Another store has a scale to write for an empty row.
    if (plan_.width() == 0 && RowKernel::kKeepsDataType) return {};
    const RowViews first = plan_.FirstRow<RowKernel::kOperands>(tensors);
    std::array<void*, RowKernel::kOperands> data;
    for (size_t i = 0; i < data.size(); ++i) data[i] = first.operands[i].data;
    return ForEachPiece(plan_.rows(), data, [&](const Piece& piece) {
      Status status;
      VisitDataType<kDtypes>(plan_.dtype(), [&](auto dtype) {
        status = LaunchPiece<decltype(dtype)::value>(row_kernel, piece, first);
      });
      return status;
    });
  }

 private:
  struct Choice {
    void (*kernel)(RowKernel, RowIndexer<RowKernel>, RowViews);
    dim3 block;
  };

  static constexpr int kWarp = vendor::kWarpWidth;
  static constexpr bool kIsLean =
      RowKernel::kTuning == RowTuning::kLean ||
      RowKernel::kTuning == RowTuning::kLeanWithoutSums;
  // A second row or a quantizing store takes the registers of the other four.
  static constexpr int kMaxHeldPacks =
      kIsLean || RowKernel::kAddsResidual || !RowKernel::kKeepsDataType ? 4 : 8;
  static constexpr int kPacksPerBlock = 2048;  // Of a row that has a cluster.
  static constexpr int kWorthStaging = 8192;   // Fewer rows end sooner if held.

  // Each has more than a warp, which a cluster needs.
  unsigned BlocksForFewRows(int64_t packs) const {
    constexpr int64_t kFewRows = 64;
    if (plan_.rows().size() > kFewRows) return 1;
    return std::clamp<int64_t>(packs / (8 * kWarp), 1,
                               vendor::MaxClusterBlocks(device_));
  }

  dim3 BlockForRows(int64_t packs) const {
    // While one block of an SM sums, another can then load or store.
    constexpr int kPreferredMax = kMaxRowThreads / 2;
    // Blocks that wait for their cluster must be many, and so small. But that
    // many spread packs would not fit in the registers.
    const int each = blocks_ > 1 && step_ == 1 ? kMaxHeldPacks : 4;
    const int64_t wanted =
        packs <= 2 * kWarp ? DivideUp(packs, 2)
                           : std::max<int64_t>(DivideUp(packs, each), +kWarp);
    if (packs > kPreferredMax * kMaxHeldPacks) return kMaxRowThreads;
    return BlockOfTeams(wanted, kPreferredMax);
  }

  static dim3 BlockForColumns(int64_t width) {
    const unsigned sharers = PowerOfTwoFrom(
        std::min<int64_t>(DivideUp(width, 8), kMaxRowThreads / kWarp));
    return {std::max<unsigned>(kWarp, 256 / sharers), sharers};
  }

  bool IsColumn() const { return RowKernel::kAnyInput && plan_.side_by_side(); }

  static constexpr bool IsTuned(DataType dtype) {
    return RowKernel::kTuning != RowTuning::kNone &&
           SizeOf(dtype) <= (kIsLean ? 2 : 4);
  }

  template <DataType kDtype>
  Status LaunchPiece(const RowKernel& row_kernel, const Piece& piece,
                     const RowViews& first) const {
    const RowIndexer<RowKernel> rows(piece);
    if constexpr (IsTuned(kDtype) && !kIsLean && RowKernel::kKeepsDataType) {
      using T = Element<kDtype>;
      using Stage = RowStage<RowKernel, T>;
      if (step_ == kNarrowStep && piece.size() >= kWorthStaging &&
          !IsColumn() && Stage::Takes(piece, first)) {
        return LaunchWithShared(device_, RunStagedRows<RowKernel, T>,
                                DivideUp(piece.size(), kStagedRows),
                                kStageThreads, Stage::BytesFor(first.width),
                                row_kernel, rows, first,
                                block_.x / kNarrowStep);
      }
    }
    const auto [kernel, block] = Choose<kDtype>(row_kernel, piece, first);
    const dim3 grid(DivideUp(piece.size(), IsColumn() ? block.x : block.y),
                    blocks_);
    return Launch(device_, kernel, grid, block, row_kernel, rows, first);
  }

  template <DataType kDtype>
  Choice Choose([[maybe_unused]] const RowKernel& row_kernel,
                const Piece& piece, const RowViews& first) const {
    using T = Element<kDtype>;
    if constexpr (RowKernel::kAnyInput) {
      if (IsColumn()) return {RunRows<Column<T>, RowKernel>, block_};
    }
    if constexpr (IsTuned(kDtype) && kIsLean) {
      if (Fits<kDtype, kDtype, kDtype>(piece, first) &&
          HoldsGroups<T>(row_kernel))
        return Held<T, T, T>(piece);
    } else if constexpr (IsTuned(kDtype)) {
      static_assert(!RowKernel::kWidens && !RowKernel::kMayLackResidual &&
                        !RowKernel::kParametersVary && !RowKernel::kHasGroups,
                    "Only lean kernels have these.");
      if (Fits<kDtype, kDtype, kDtype>(piece, first))
        return Held<T, T, T>(piece);
      if (Fits<kDtype, kDtype, kDtype, /*kSpread=*/true>(piece, first))
        return HeldSpread<T>();
      if constexpr (RowKernel::kParameters > 0) {
        if (Fits<kDtype, kDtype, DataType::kFloat32>(piece, first))
          return Held<T, T, float>(piece);
      }
      if constexpr (RowKernel::kAnyInput && kDtype == DataType::kFloat32) {
        if (Fits<kDtype, DataType::kFloat16, kDtype>(piece, first))
          return Held<T, vendor::Float16, T>(piece);
        if (Fits<kDtype, DataType::kBFloat16, kDtype>(piece, first))
          return Held<T, vendor::BFloat16, T>(piece);
      }
    }
    return {RunRows<StreamedRow<RowKernel, T>, RowKernel>, block_};
  }

  // Whether a HeldRow of these dtypes can take the piece.
  template <DataType kRow, DataType kInput, DataType kParameter,
            bool kSpread = false>
  bool Fits(const Piece& piece, const RowViews& first) const {
    constexpr int kSize = kPackSize<Element<kRow>>;
    const auto fits = [&](int operand, DataType dtype) {
      const int bytes = std::min<int>(kSize * SizeOf(dtype), +kPackBytes);
      return first.operands[operand].IsArrayOf(dtype) &&
             (kSpread || piece.IsAligned(operand, bytes));
    };
    for (int p = 0; p < RowKernel::kParameters; ++p) {
      const View1D& view = first.parameters[p];
      const bool is_aligned =
          RowKernel::kParametersVary
              ? piece.IsAligned(RowKernel::kFirstParameter + p, kPackBytes)
              : kSpread ||
                    reinterpret_cast<uintptr_t>(view.data) % kPackBytes == 0;
      if (view.data && !(view.IsArrayOf(kParameter) && is_aligned))
        return false;
    }
    if (RowKernel::kAddsResidual && first.residual().data) {
      const DataType dtype = RowKernel::kWidens ? DataType::kFloat32 : kRow;
      if (!fits(RowOperand::kResidual, dtype) ||
          !fits(RowOperand::kResidualOut, dtype))
        return false;
    }
    const bool inputs_fit =
        fits(RowOperand::kInput, kInput)
            ? !RowKernel::kIsGated || fits(RowOperand::kSecond, kInput)
            : RowKernel::kMayInterleave && AreInterleaved(piece, first);
    return (kSpread ? step_ > 1 : first.width % kSize == 0) &&
           packs_per_thread_ <= kMaxHeldPacks && inputs_fit &&
           fits(RowOperand::kOut,
                RowKernel::kKeepsDataType ? kRow : first.out().dtype);
  }

  // Whether the two inputs are the even and the odd columns of aligned arrays.
  static bool AreInterleaved(const Piece& piece, const RowViews& first) {
    const int size = SizeOf(first.input().dtype);
    const auto is_shared = [](const Axis& axis) {
      return axis.strides[RowOperand::kInput] ==
             axis.strides[RowOperand::kSecond];
    };
    return first.input().stride == 2 * size &&
           first.second().stride == 2 * size &&
           first.second().data == first.input().data + size &&
           std::all_of(piece.axes, piece.axes + piece.rank, is_shared) &&
           piece.IsAligned(RowOperand::kInput, kPackBytes);
  }

  template <class T>
  static bool HoldsGroups([[maybe_unused]] const RowKernel& row_kernel) {
    if constexpr (RowKernel::kHasGroups) {
      const int64_t size = row_kernel.store.group_size();
      return size % kPackSize<T> == 0 && (size & (size - 1)) == 0 &&
             size <= kWarp / 2 * kPackSize<T>;
    } else {
      return true;
    }
  }

  template <class T, class In, class W>
  Choice Held(const Piece& piece) const {
    if constexpr (sizeof(T) == 2 && std::is_same_v<T, W> &&
                  !RowKernel::kHasGroups &&
                  RowKernel::kTuning != RowTuning::kLongRows) {
      if (const Choice choice = OneEach<T>(piece); choice.kernel) return choice;
    }
    // Up to this many rows leave the card idle, and end sooner with more
    // threads.
    constexpr int64_t kSkinnyRows = !RowKernel::kKeepsDataType   ? 255
                                    : RowKernel::kParameters > 0 ? 512
                                                                 : 128;
    const auto two_each =
        RunRows<HeldRow<RowKernel, T, In, W, 2, 1>, RowKernel>;
    if (packs_per_thread_ <= 2) return {two_each, block_};
    if (packs_per_thread_ > 4)
      return {
          RunRows<HeldRow<RowKernel, T, In, W, kMaxHeldPacks, 1>, RowKernel>,
          block_};
    if (piece.size() <= kSkinnyRows && (blocks_ == 1 || kIsLean) &&
        2 * block_.x <= kMaxRowThreads)
      return {two_each, 2 * block_.x};
    return {RunRows<HeldRow<RowKernel, T, In, W, 4, 1>, RowKernel>, block_};
  }

  // A small call ends sooner still with one pack for each thread, or half of
  // one. Returns no kernel for any other.
  template <class T>
  Choice OneEach(const Piece& piece) const {
    const auto is_small = [&](int64_t threads) {
      // A fusion has more to compute for each element.
      constexpr int64_t kMostInBlock = 256,
                        kMostInAll = 1 << (kIsLean ? 16 : 14);
      return threads <= kMostInBlock &&
             piece.size() * blocks_ * threads <= kMostInAll;
    };
    if constexpr (RowKernel::kTuning == RowTuning::kLeanWithoutSums) {
      constexpr int kHalf = kPackSize<T> / 2;
      if (const int64_t threads = plan_.width() / kHalf; is_small(threads)) {
        return {RunRows<HeldRow<RowKernel, T, T, T, 1, 1, kHalf>, RowKernel, 1>,
                BlockOfTeams(threads)};
      }
    }
    const int64_t threads = (packs_per_thread_ <= 2 ? 2 : 4) * block_.x;
    if (packs_per_thread_ > 4 || !is_small(threads)) return {};
    return {RunRows<HeldRow<RowKernel, T, T, T, 1, 1>, RowKernel, 1>,
            BlockOfTeams(threads)};
  }

  template <class T>
  Choice HeldSpread() const {
    constexpr int kNarrowPacks = kNarrowElements / kPackSize<T>;
    return {
        step_ == kNarrowStep
            ? RunRows<HeldRow<RowKernel, T, T, T, kNarrowPacks, kNarrowStep>,
                      RowKernel>
        : packs_per_thread_ <= 4
            ? RunRows<HeldRow<RowKernel, T, T, T, 4, kWideStep>, RowKernel>
            : RunRows<HeldRow<RowKernel, T, T, T, kMaxHeldPacks, kWideStep>,
                      RowKernel>,
        block_};
  }

  RowPlan plan_;
  int device_;
  unsigned blocks_ = 1;  // For each row.
  dim3 block_;
  int step_;
  int64_t packs_per_thread_;
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_ROWWISE_CUH_
