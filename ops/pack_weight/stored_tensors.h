#ifndef INFINI_OPS_OPS_PACK_WEIGHT_STORED_TENSORS_H_
#define INFINI_OPS_OPS_PACK_WEIGHT_STORED_TENSORS_H_

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "infini/ops/pack_weight.h"
#include "infini/ops/runtime/checks.h"
#include "ops/kernels/packed_weight/checkpoint.h"
#include "platforms/portable/dispatch.h"
#include "platforms/portable/views.h"

namespace infini::ops {

// The tensors of a call, by their names. Shapes here are those of one expert.
class StoredTensors {
 public:
  using Name = std::string_view;

  explicit StoredTensors(const PackWeight::Args& args)
      : args(args), all_(Schema<PackWeight>::Tensors(args)) {}

  const Tensor& operator[](Name name) const {
    return *std::find_if(all_.begin(), all_.end(), [&](const auto& argument) {
              return argument.name.parameter == name;
            })->tensor;
  }

  // vLLM keeps an empty `g_idx` for none.
  bool Has(Name name) const {
    const Tensor& tensor = (*this)[name];
    const bool is_order = name == "g_idx" || name == "weight_g_idx";
    return tensor.defined() && !(is_order && tensor.numel() == 0);
  }

  // Checks that there are these tensors and no others. The first has the codes,
  // in a matrix of `rank`, and so shows whether all are stacks.
  Status Expect(std::initializer_list<Name> required,
                std::initializer_list<Name> optional = {}, int rank = 2) {
    for (const Name name : required) {
      if (!Has(name))
        return InvalidArgument("format '", args.format, "' needs `", name, "`");
    }
    const Name first = *required.begin();
    for (const TensorArgument& argument : all_) {
      const Name name = argument.name.parameter;
      if (Has(name) && name != "out" &&
          !std::count(required.begin(), required.end(), name) &&
          !std::count(optional.begin(), optional.end(), name)) {
        return InvalidArgument("format '", args.format, "' has no `", name,
                               "` beside `", first, "`");
      }
    }
    const Tensor& codes = (*this)[first];
    is_stack_ = codes.rank() == rank + 1;
    experts_ = is_stack_ ? codes.size(0) : 1;
    if (is_stack_ || codes.rank() == rank) return {};
    return InvalidArgument("`", first, "` must have rank ", rank, ", or ",
                           rank + 1, " for a stack; got shape ", codes.shape());
  }

  // A size, counted from the end. It is 1 past one expert's dimensions.
  int64_t SizeOf(Name name, int dim) const {
    const Tensor& tensor = (*this)[name];
    return -dim <= tensor.rank() - is_stack_ ? tensor.size(dim) : 1;
  }

  // Checks a tensor. Its dimensions are the rows, if it has any, and then the
  // columns. One that is left out gives null data.
  StatusOr<StoredMatrix> Read(Name name, DataTypeSet dtypes,
                              Tensor::Shape shape) const {
    const Tensor& tensor = (*this)[name];
    if (!tensor.defined()) return StoredMatrix{};
    if (!dtypes.contains(tensor.dtype())) {
      return InvalidType("`", name, "` must have one of the dtypes ", dtypes,
                         " in format '", args.format, "'; got ",
                         tensor.dtype());
    }
    const int rank = shape.size();
    INFINI_OPS_RETURN_IF_ERROR(CheckShape(name, tensor, Stacked(shape)));
    const auto stride = [&](int dim) {
      return dim < rank ? ByteStride(tensor, is_stack_ + dim) : 0;
    };
    const int64_t column_stride = stride(rank == 3 ? 2 : 1);
    return StoredMatrix{static_cast<const char*>(tensor.data()),
                        is_stack_ ? stride(-1) : 0,
                        stride(0),
                        column_stride,
                        rank == 3 ? stride(1) : 16 * column_stride,
                        tensor.dtype()};
  }

  // The same for one whose last dimension is the rows.
  StatusOr<StoredMatrix> ReadTransposed(Name name, DataTypeSet dtypes,
                                        Tensor::Shape shape) const {
    INFINI_OPS_ASSIGN_OR_RETURN(matrix, Read(name, dtypes, shape));
    std::swap(matrix.row_stride, matrix.column_stride);
    matrix.run_stride = 16 * matrix.column_stride;
    return matrix;
  }

  // The same for factors, which may also be one for each row, or one for all.
  StatusOr<StoredMatrix> ReadFactors(
      Name name, int64_t rows, int64_t groups,
      DataTypeSet dtypes = kHalfAndSingle) const {
    const int rank = (*this)[name].rank() - is_stack_;
    if (groups == 1 && rank >= 0 && rank <= 2) {
      Tensor::Shape shape;
      for (int dim = 0; dim < rank; ++dim) shape.push_back(1);
      if (rank > 0 && SizeOf(name, -rank) != 1) shape[0] = rows;
      return Read(name, dtypes, shape);
    }
    return Read(name, dtypes, {rows, groups});
  }

  Tensor::Shape Stacked(const Tensor::Shape& shape) const {
    Tensor::Shape stacked;
    if (is_stack_) stacked.push_back(experts_);
    for (const int64_t size : shape) stacked.push_back(size);
    return stacked;
  }

  const PackWeight::Args& args;

 private:
  decltype(Schema<PackWeight>::Tensors(args)) all_;
  bool is_stack_ = false;
  int64_t experts_ = 1;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_PACK_WEIGHT_STORED_TENSORS_H_
