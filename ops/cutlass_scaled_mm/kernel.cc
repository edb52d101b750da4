#include <array>
#include <cstdint>

#include "infini/ops/cutlass_scaled_mm.h"
#include "ops/cutlass_scaled_mm/scales.h"
#include "ops/kernels/grouped_gemm/grouped_gemm.h"
#include "platforms/portable/batches.h"
#include "platforms/portable/family_kernel.h"

INFINI_OPS_BEGIN_KERNEL

// Leading dimensions that merge are the rows of one GEMM.
class CutlassScaledMmKernel final
    : public FamilyKernel<CutlassScaledMm, GroupedGemm> {
 public:
  CutlassScaledMmKernel(const Config& config, const Args& args)
      : FamilyKernel(GroupedGemmKernels(), config),
        batches_(BatchesOf(args)),
        rows_(batches_.TakeLongest()),
        has_block_scales_(HasBlockScales(args)) {}

 private:
  enum Operand { kOut, kA, kScale };

  Status Dispatch(const Args& args,
                  const Dispatcher<GroupedGemm>& dispatch) const override {
    if (args.out.numel() == 0) return {};
    return batches_.ForEach([&](const Batches::Offsets& offsets) {
      const auto rows_of = [&](const Tensor& tensor, Operand operand) {
        View2D grid{View1D::Along(tensor), rows_.strides[operand]};
        grid.first.data += offsets[operand];
        return grid;
      };
      GroupedGemm gemm{RowMap{rows_.size},
                       args.b.size(1),
                       args.b.size(0),
                       rows_of(args.a, kA),
                       {ColumnsOf(args.b), 0}};
      if (has_block_scales_) {
        gemm.block_scales = {rows_of(args.scale_a, kScale),
                             ColumnsOf(args.scale_b)};
      } else {
        gemm.row_factors = {rows_of(args.scale_a, kScale), 1, 0};
        gemm.column_factors = OneOrEach(args.scale_b);
      }
      gemm.bias = View1D::Along(args.bias);
      gemm.out = {rows_of(args.out, kOut), 1, 0};
      gemm.whole_out = &args.out;
      return dispatch(gemm);
    });
  }

  static View2D ColumnsOf(const Tensor& matrix) {
    return {View1D::Along(matrix, 0), ByteStride(matrix, 1)};
  }

  // The geometry of `scale_a` as [..., 1], though it may list the rows flat.
  static Tensor ScalesOfRows(const Args& args) {
    const Tensor& scale = args.scale_a;
    Tensor::Shape shape = args.a.shape(), strides = shape;
    shape.back() = 1;
    if (HasBlockScales(args)) shape.back() = args.scale_b.size(0);
    if (scale.shape() == Span<int64_t>(shape)) return scale;
    shape.back() = 1;
    int64_t stride = scale.numel() > 1 ? scale.stride(0) : 0;
    for (int dim = args.a.rank() - 1; dim >= 0; stride *= shape[dim--])
      strides[dim] = stride;
    return {nullptr, shape, scale.dtype(), scale.device(), strides};
  }

  static Batches BatchesOf(const Args& args) {
    const Tensor scales = ScalesOfRows(args);
    return {std::array{&args.out, &args.a, &scales}, /*inner_rank=*/1};
  }

  Batches batches_;
  Batches::Dimension rows_;
  bool has_block_scales_;
};

INFINI_OPS_END_KERNEL
