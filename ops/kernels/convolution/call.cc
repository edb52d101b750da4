#include "ops/kernels/convolution/call.h"

#include <algorithm>

#include "infini/ops/runtime/checks.h"

namespace infini::ops {
namespace {

// Kernels add up to three such numbers in an int.
constexpr int64_t kMost = 1 << 29;

int64_t EntryOf(const Integers& list, int dim) {
  return list[list.size() == 1 ? 0 : dim];
}

Status CheckList(std::string_view name, const Integers& list, size_t dims,
                 int64_t least) {
  if (list.size() != 1 && list.size() != dims) {
    return InvalidArgument("`", name,
                           "` must have one entry, or one for each of ", dims,
                           " dimensions; got ", list);
  }
  for (const int64_t entry : list)
    INFINI_OPS_RETURN_IF_ERROR(CheckBetween(name, entry, least, kMost));
  return {};
}

Status CheckRanks(const ConvolutionCall& call) {
  const int rank = call.weight.rank();
  if (call.wanted_dims > 0) {
    INFINI_OPS_RETURN_IF_ERROR(
        CheckRank("weight", call.weight, call.wanted_dims + 2));
    if (call.input.rank() == rank - 1) return {};
  } else if (rank < 3 || rank > 5) {
    return InvalidArgument("`weight` must have rank 3, 4 or 5, got shape ",
                           call.weight.shape());
  }
  return CheckRank("input", call.input, rank);
}

Status CheckChannels(const ConvolutionCall& call) {
  const Tensor &input = call.input, &weight = call.weight;
  if (call.groups < 1 || call.groups > kMost ||
      weight.size(0) % call.groups != 0) {
    return InvalidArgument("`groups` must divide the first size of `weight`, ",
                           weight.size(0), "; got ", call.groups);
  }
  INFINI_OPS_RETURN_IF_ERROR(
      CheckBetween("weight.shape[1]", weight.size(1), 0, kMost));
  const int64_t channels =
      call.transposed ? weight.size(0) : weight.size(1) * call.groups;
  if (input.size(call.channel_dim()) != channels) {
    return InvalidArgument("`input` must have ", channels,
                           " channels for weights of shape ", weight.shape(),
                           ", got shape ", input.shape());
  }
  INFINI_OPS_RETURN_IF_ERROR(CheckDataType("weight", weight, input.dtype()));
  INFINI_OPS_RETURN_IF_ERROR(CheckDataType("bias", call.bias, input.dtype()));
  return CheckShape("bias", call.bias, {call.out_channels()});
}

Status CheckLists(const ConvolutionCall& call) {
  const int dims = call.dims();
  INFINI_OPS_RETURN_IF_ERROR(CheckList("stride", call.stride, dims, 1));
  INFINI_OPS_RETURN_IF_ERROR(CheckList("dilation", call.dilation, dims, 1));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckList("output_padding", call.output_padding, dims, 0));
  const std::string_view name = call.padding.name;
  if (name.empty()) return CheckList("padding", call.padding.sizes, dims, 0);
  if (name == "same" &&
      *std::max_element(call.stride.begin(), call.stride.end()) > 1)
    return InvalidArgument("with \"same\", `stride` must be 1, got ",
                           call.stride);
  return CheckChoice("padding", name, {"valid", "same"});
}

}  // namespace

StatusOr<TensorSpec> ConvolutionCall::Check() const {
  INFINI_OPS_RETURN_IF_ERROR(CheckRanks(*this));
  INFINI_OPS_RETURN_IF_ERROR(CheckChannels(*this));
  INFINI_OPS_RETURN_IF_ERROR(CheckLists(*this));
  TensorSpec spec = Like(input);
  spec.shape[channel_dim()] = out_channels();
  for (int dim = 0; dim < dims(); ++dim) {
    const int64_t taps = weight.size(dim + 2), spread = EntryOf(dilation, dim);
    if (taps < 1 || taps > kMost / spread || input.size(dim - dims()) > kMost) {
      return InvalidArgument(
          "`input` and the dilated `weight` must span at most 2^29, and the "
          "latter at least 1; got shapes ",
          input.shape(), " and ", weight.shape());
    }
    const int64_t extra = EntryOf(output_padding, dim);
    if (transposed && extra >= std::max(EntryOf(stride, dim), spread)) {
      return InvalidArgument(
          "`output_padding` must be less than `stride` or `dilation`, got ",
          extra);
    }
    const int64_t outputs = ExtentOf(dim).outputs;
    if (outputs < 1 || outputs > kMost) {
      return InvalidArgument(
          "`input` must give 1 to 2^29 outputs along each "
          "dimension, got shape ",
          input.shape(), " for weights of shape ", weight.shape());
    }
    spec.shape[channel_dim() + 1 + dim] = outputs;
  }
  return spec;
}

ConvolutionCall::Extent ConvolutionCall::ExtentOf(int dim) const {
  Extent e{input.size(dim - dims()),
           weight.size(dim + 2),
           0,
           EntryOf(stride, dim),
           EntryOf(dilation, dim),
           0,
           0};
  const int64_t reach = (e.taps - 1) * e.dilation;
  if (padding.name.empty()) e.before = e.after = EntryOf(padding.sizes, dim);
  if (padding.name == "same") e.after = reach - (e.before = reach / 2);
  const int64_t room = e.inputs + e.before + e.after - reach - 1;
  e.outputs = transposed ? (e.inputs - 1) * e.stride + reach + 1 -
                               2 * e.before + EntryOf(output_padding, dim)
              : room < 0 ? 0
                         : room / e.stride + 1;
  return e;
}

}  // namespace infini::ops
