#include "ops/kernels/convolution/call.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {

Status Convolve(const ConvolutionCall& call) {
  if (call.out.numel() == 0) return {};
  const int dims = call.dims();
  if (call.input.numel() == 0) {  // torch refuses it, or gives no channels.
    Integers shape = {call.out_channels()};
    for (int dim = 0; dim < dims; ++dim) shape.push_back(1);
    return Write(call.out, call.bias.defined()
                               ? Call("reshape", call.bias, shape)
                               : Call("new_zeros", call.input, shape));
  }
  Integers stride, padding, dilation, further;
  for (int dim = 0; dim < dims; ++dim) {
    const ConvolutionCall::Extent e = call.ExtentOf(dim);
    const ConvolutionCall::Extent mirrored = call.ExtentOf(dims - 1 - dim);
    stride.push_back(e.stride);
    padding.push_back(e.before);
    dilation.push_back(e.dilation);
    further.append(Integers{0, mirrored.after - mirrored.before});
  }
  const bool is_batched = call.channel_dim() > 0;
  Value input =
      is_batched ? Value(call.input) : Call("unsqueeze", call.input, 0);
  if (call.padding.name == "same") input = input("constant_pad_nd", further);
  // Only this overload lets a caller turn TF32 off.
  const Value out =
      input("_convolution", call.weight, call.bias, stride, padding, dilation,
            call.transposed, call.output_padding, call.groups,
            /*benchmark=*/false, /*deterministic=*/true,
            /*cudnn_enabled=*/true, /*allow_tf32=*/false);
  return Write(call.out, is_batched ? out : out("squeeze.dim", 0));
}

}  // namespace infini::ops::aten
