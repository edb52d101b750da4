// The GPU's side of platforms/portable/rowwise.h.

#ifndef INFINI_OPS_PLATFORMS_GPU_ROWWISE_CUH_
#define INFINI_OPS_PLATFORMS_GPU_ROWWISE_CUH_

#include <algorithm>
#include <array>
#include <cstdint>

#include "platforms/gpu/column.cuh"
#include "platforms/gpu/row_program.cuh"
#include "platforms/gpu/rows.cuh"
#include "platforms/gpu/staged_row.cuh"

namespace infini::ops::gpu {

template <class Row, class Program>
__global__ void __launch_bounds__(kMaxRowThreads)
    RunRows(Program program, RowIndexer<Program> rows, RowViews views) {
  // With RowAt's copy, nvcc gives some kernels more registers.
  MoveRow<Program>(views, rows(Row::Index()));
  // Threads past the last row get an empty one, since their block needs them.
  if (Row::Index() >= rows.size()) views.width = 0;
  vendor::GridDependencySync();
  Row row(views);
  program(row);
}

template <class Program, DataTypeSet::Mask kDtypes>
class Rowwise {
 public:
  // A row's team fixes the order of its sums, so it must not depend on the
  // batch.
  explicit Rowwise(const RowOperands& operands, int dim = -1)
      : plan_(operands, dim, Program::kCausal),
        device_(operands.out.device().index()) {
    const int pack_size = kPackBytes / SizeOf(operands.out.dtype());
    const int64_t packs = DivideUp(plan_.width(), pack_size);
    step_ = StepFor(plan_.width(), pack_size);
    if (Program::kLongRows && !IsColumn()) {
      blocks_ = std::clamp<int64_t>(DivideUp(packs, kPacksPerBlock), 1,
                                    vendor::MaxClusterBlocks(device_));
    }
    block_ = IsColumn()             ? BlockForColumns(plan_.width())
             : step_ == kNarrowStep ? BlockOfTeams(NarrowTeamFor(plan_.width()))
                                    : BlockForRows(DivideUp(packs, blocks_));
    packs_per_thread_ = DivideUp(packs, blocks_ * block_.x);
  }

  Status operator()(const Program& program, const RowOperands& operands) const {
    if (plan_.width() == 0) return {};
    const RowViews first = plan_.FirstRow(operands);
    const std::array<void*, 4> data = {first.out.data, first.input.data,
                                       first.residual.data,
                                       first.residual_out.data};
    return ForEachPiece(plan_.rows(), data, [&](const Piece& piece) {
      Status status;
      VisitDataType<kDtypes>(first.out.dtype, [&](auto dtype) {
        status = LaunchPiece<decltype(dtype)::value>(program, piece, first);
      });
      return status;
    });
  }

 private:
  struct Choice {
    void (*kernel)(Program, RowIndexer<Program>, RowViews);
    dim3 block;
  };

  static constexpr int kWarp = vendor::kWarpWidth;
  static constexpr int kMaxHeldPacks = Program::kAddsResidual ? 4 : 8;
  static constexpr int kPacksPerBlock = 2048;  // Of a row that has a cluster.
  static constexpr int kWorthStaging = 8192;   // Fewer rows end sooner if held.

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

  bool IsColumn() const { return Program::kAnyInput && plan_.side_by_side(); }

  static constexpr bool IsTuned(DataType dtype) {
    return Program::kTuned && dtype != DataType::kFloat64;
  }

  template <DataType kDtype>
  Status LaunchPiece(const Program& program, const Piece& piece,
                     const RowViews& first) const {
    const RowIndexer<Program> rows(piece);
    if constexpr (IsTuned(kDtype)) {
      using T = Element<kDtype>;
      using Stage = RowStage<Program, T>;
      if (step_ == kNarrowStep && piece.size() >= kWorthStaging &&
          !IsColumn() && Stage::Takes(piece, first)) {
        return LaunchWithShared(device_, RunStagedRows<Program, T>,
                                DivideUp(piece.size(), kStagedRows),
                                kStageThreads, Stage::BytesFor(first.width),
                                program, rows, first, block_.x / kNarrowStep);
      }
    }
    const auto [kernel, block] = Choose<kDtype>(piece, first);
    const dim3 grid(DivideUp(piece.size(), IsColumn() ? block.x : block.y),
                    blocks_);
    return Launch(device_, kernel, grid, block, program, rows, first);
  }

  template <DataType kDtype>
  Choice Choose(const Piece& piece, const RowViews& first) const {
    using T = Element<kDtype>;
    if constexpr (Program::kAnyInput) {
      if (IsColumn()) return {RunRows<Column<T>, Program>, block_};
    }
    if constexpr (IsTuned(kDtype)) {
      if (Fits<kDtype, kDtype, kDtype>(piece, first))
        return Held<T, T, T>(piece);
      if (Fits<kDtype, kDtype, kDtype, /*kSpread=*/true>(piece, first))
        return HeldSpread<T>();
      if constexpr (Program::kParameters > 0) {
        if (Fits<kDtype, kDtype, DataType::kFloat32>(piece, first))
          return Held<T, T, float>(piece);
      }
      if constexpr (Program::kAnyInput && kDtype == DataType::kFloat32) {
        if (Fits<kDtype, DataType::kFloat16, kDtype>(piece, first))
          return Held<T, vendor::Float16, T>(piece);
        if (Fits<kDtype, DataType::kBFloat16, kDtype>(piece, first))
          return Held<T, vendor::BFloat16, T>(piece);
      }
    }
    return {RunRows<StreamedRow<Program, T>, Program>, block_};
  }

  // Whether a HeldRow of these dtypes can take the piece.
  template <DataType kOut, DataType kInput, DataType kParameter,
            bool kSpread = false>
  bool Fits(const Piece& piece, const RowViews& first) const {
    constexpr int kSize = kPackSize<Element<kOut>>;
    const auto fits = [&](const View1D& view, int operand) {
      return view.IsArrayOf(operand == RowPlan::kInput ? kInput : kOut) &&
             (kSpread || piece.IsAligned(operand, kSize * view.stride));
    };
    for (const View1D& view : first.parameters) {
      const bool is_aligned =
          kSpread || reinterpret_cast<uintptr_t>(view.data) % kPackBytes == 0;
      if (view.data && !(view.IsArrayOf(kParameter) && is_aligned))
        return false;
    }
    if (Program::kAddsResidual &&
        !(fits(first.residual, RowPlan::kResidual) &&
          fits(first.residual_out, RowPlan::kResidualOut))) {
      return false;
    }
    return (kSpread ? step_ > 1 : first.width % kSize == 0) &&
           packs_per_thread_ <= kMaxHeldPacks &&
           fits(first.out, RowPlan::kOut) && fits(first.input, RowPlan::kInput);
  }

  template <class T, class In, class W>
  Choice Held(const Piece& piece) const {
    // Up to this many rows leave the card idle, and end sooner with more
    // threads.
    constexpr int64_t kSkinnyRows = 128;
    const auto two_each = RunRows<HeldRow<Program, T, In, W, 2, 1>, Program>;
    if (packs_per_thread_ <= 2) return {two_each, block_};
    if (packs_per_thread_ > 4)
      return {RunRows<HeldRow<Program, T, In, W, kMaxHeldPacks, 1>, Program>,
              block_};
    if (piece.size() <= kSkinnyRows && blocks_ == 1 &&
        2 * block_.x <= kMaxRowThreads)
      return {two_each, 2 * block_.x};
    return {RunRows<HeldRow<Program, T, In, W, 4, 1>, Program>, block_};
  }

  template <class T>
  Choice HeldSpread() const {
    constexpr int kNarrowPacks = kNarrowElements / kPackSize<T>;
    return {step_ == kNarrowStep
                ? RunRows<HeldRow<Program, T, T, T, kNarrowPacks, kNarrowStep>,
                          Program>
            : packs_per_thread_ <= 4
                ? RunRows<HeldRow<Program, T, T, T, 4, kWideStep>, Program>
                : RunRows<HeldRow<Program, T, T, T, kMaxHeldPacks, kWideStep>,
                          Program>,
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
