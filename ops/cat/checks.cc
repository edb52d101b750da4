#include <algorithm>
#include <cstdint>

#include "infini/ops/cat.h"
#include "infini/ops/runtime/checks.h"
#include "infini/ops/runtime/promotion.h"

namespace infini::ops {

namespace {

bool GoesWithAny(const Tensor& tensor) {
  return tensor.rank() == 1 && tensor.size(0) == 0;
}

}  // namespace

StatusOr<Cat::Outputs> Cat::Check(const Args& args) {
  const Span<Tensor> tensors = args.tensors;
  if (tensors.empty())
    return InvalidArgument("`tensors` must hold a tensor, got an empty list");
  const Tensor* model =
      std::find_if_not(tensors.begin(), tensors.end() - 1, GoesWithAny);
  INFINI_OPS_RETURN_IF_ERROR(CheckMinRank("tensors", *model, 1));
  if (!GoesWithAny(*model))
    INFINI_OPS_RETURN_IF_ERROR(CheckDim(args.dim, model->rank()));
  const int dim = GoesWithAny(*model) ? 0 : FromStart(args.dim, model->rank());

  TensorSpec out = Like(*model);
  int64_t total = 0;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& tensor = tensors[i];
    INFINI_OPS_ASSIGN_OR_RETURN(dtype, Promote(out.dtype, tensor.dtype()));
    out.dtype = dtype;
    if (GoesWithAny(tensor)) continue;
    if (tensor.rank() == model->rank()) out.shape[dim] = tensor.size(dim);
    if (tensor.shape() != Span<int64_t>(out.shape)) {
      return InvalidArgument("`tensors[", i, "]` must have shape ",
                             model->shape(), " but for dimension ", dim,
                             ", got ", tensor.shape());
    }
    if (__builtin_add_overflow(total, tensor.size(dim), &total))
      return InvalidArgument("`tensors` are too large to join");
  }
  out.shape[dim] = total;
  return Outputs{out};
}

}  // namespace infini::ops
