// Written before `reverse` had Named parameters.

#include <infini/ops/reverse.h>

#include "expect.h"

namespace ops = infini::ops;

int main() {
  float x[] = {1, 2}, y[2], count = 0, length, scratch[2];
  const ops::Tensor input(x, {2}), out(y, {2}), counter(&count, {}),
      size(&length, {});
  ops::Handle handle;
  handle.set_workspace(scratch);
  handle.set_workspace_size_in_bytes(sizeof(scratch));
  const ops::HandleScope scope(handle);

  EXPECT(ops::Reverse::Call(input, counter, 5, true, out, size).ok());
  EXPECT(y[0] == -2 && y[1] == -1 && count == 5 && length == 2);

  const auto specs = ops::Reverse::Infer(
      {input, counter, 1, false, ops::Tensor(), ops::Tensor()});
  EXPECT(specs.ok() && (*specs)[0].shape[0] == 2);

  ops::Reverse::Params params;
  params.input = input;
  params.counter = counter;
  params.out = out;
  params.size = size;
  for (const auto& bytes :
       {ops::Reverse::WorkspaceSize(params),
        ops::Reverse::WorkspaceSize(ops::Config(), input, counter, 1, false,
                                    out, size)})
    EXPECT(bytes.ok() && *bytes == sizeof(scratch));
  EXPECT(ops::Reverse::Call(params).ok());
  EXPECT(y[0] == 2 && y[1] == 1 && count == 6);

#if __cplusplus >= 202002L
  EXPECT(ops::Reverse::Call({.input = input,
                             .counter = counter,
                             .negate = true,
                             .out = out,
                             .size = size})
             .ok());
  EXPECT(y[0] == -2 && y[1] == -1 && count == 7);
#endif
  return failures;
}
