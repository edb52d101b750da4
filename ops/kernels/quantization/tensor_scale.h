// One float8 scale for a whole tensor.

#if defined(INFINI_OPS_OPS_KERNELS_QUANTIZATION_TENSOR_SCALE_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_OPS_KERNELS_QUANTIZATION_TENSOR_SCALE_H_
#undef INFINI_OPS_OPS_KERNELS_QUANTIZATION_TENSOR_SCALE_H_
#else
#define INFINI_OPS_OPS_KERNELS_QUANTIZATION_TENSOR_SCALE_H_
#endif

#include <array>

#include "ops/kernels/quantization/store_quantized.h"

INFINI_OPS_BEGIN_KERNEL

// NaN may be padding, which must not touch the other rows.
struct WithoutNanProgram : RowProgram {
  template <class Row>
  INFINI_OPS_INLINE void operator()(Row& row) const {
    using V = typename Row::Value;
    row.Write([](V x) { return Select(x == x, x, Splat<V>(0)); });
  }
};

// Writes a row's largest size, or the scale for that, and leaves `out` alone.
class StoreLargest {
 public:
  struct Operands {
    std::array<const Tensor*, 1> OfRows() const { return {&result}; }

    const Tensor& result;
    bool as_scale = false;
    const Tensor& scale_ub = kNoTensor;
  };

  static constexpr bool kKeepsDataType = false;

  explicit StoreLargest(const Operands& operands)
      : bound_(static_cast<const char*>(operands.scale_ub.data())),
        as_scale_(operands.as_scale) {}

  template <class Row, class Function>
  INFINI_OPS_INLINE void Write(Row& row, Function function,
                               const View1D* own) const {
    const float largest = LargestSize(row, function);
    if (own[0].data && LeadsRow(row))
      WriteAt(own[0].data,
              as_scale_ ? ScaleFor(ExactFloat8(), largest, BoundAt(bound_))
                        : largest);
  }

 private:
  const char* bound_;
  bool as_scale_;
};

// Writes a call's `scale_out` in two passes: the first puts each row's largest
// size in `of_rows`, and the second takes those as one row. That is scratch
// memory, row-major and [..., 1]. One row needs only the first pass.
template <DataTypeSet::Mask kDtypes>
class TensorScale {
 public:
  TensorScale(const Quantization& call, const Tensor& of_rows)
      : first_(First(call, of_rows)), second_(Second(call, Flat(of_rows))) {}

  Status operator()(const Quantization& call, const Tensor& of_rows) const {
    if (of_rows.numel() == 1) {
      const Tensor scale(call.scale_out.data(), of_rows.shape(),
                         of_rows.dtype(), of_rows.device());
      return first_({}, First(call, scale, /*as_scale=*/true));
    }
    INFINI_OPS_RETURN_IF_ERROR(first_({}, First(call, of_rows)));
    return second_({}, Second(call, Flat(of_rows)));
  }

 private:
  static_assert(DataTypeSet(kDtypes).contains(DataType::kFloat32));

  using Pass = Rowwise<WithoutNanProgram, kDtypes, LoadInput, StoreLargest>;
  using Operands = typename Pass::Operands;

  static Tensor Flat(const Tensor& tensor) {
    return {tensor.data(), {tensor.numel()}, tensor.dtype(), tensor.device()};
  }

  static Operands First(const Quantization& call, const Tensor& of_rows,
                        bool as_scale = false) {
    return {call.out,  call.input,  kNoTensor,
            kNoTensor, /*load=*/{}, {of_rows, as_scale, call.scale_ub}};
  }

  static Operands Second(const Quantization& call, const Tensor& sizes) {
    return {sizes,       sizes,
            kNoTensor,   kNoTensor,
            /*load=*/{}, {call.scale_out, /*as_scale=*/true, call.scale_ub}};
  }

  Pass first_;
  Pass second_;
};

INFINI_OPS_END_KERNEL

#endif  // INFINI_OPS_OPS_KERNELS_QUANTIZATION_TENSOR_SCALE_H_
