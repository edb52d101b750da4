// Written before `reverse` had Named parameters.

#include <infini/ops_c.h>
#include <string.h>

#include "expect.h"

static DLTensor View(float* data, int32_t ndim) {
  static int64_t two = 2;
  const DLTensor tensor = {.data = data,
                           .device = {kDLCPU, 0},
                           .ndim = ndim,
                           .dtype = {kDLFloat, 32, 1},
                           .shape = &two};
  return tensor;
}

int main(void) {
  float x[] = {1, 2}, y[2], count = 0, length, scratch[2];
  const DLTensor input = View(x, 1), out = View(y, 1),
                 counter = View(&count, 0), size = View(&length, 0);
  infini_ops_handle* handle;
  EXPECT(!infini_ops_handle_create(&handle));
  EXPECT(!infini_ops_handle_set_workspace(handle, scratch, sizeof(scratch)));

  EXPECT(!infini_ops_reverse(handle, NULL, &input, &counter, 5, true, &out,
                             &size));
  EXPECT(y[0] == -2 && y[1] == -1 && count == 5 && length == 2);

  // The second is junk, for a library that reads past the first.
  infini_ops_reverse_args args[2];
  memset(args, 0xff, sizeof(args));
  args[0] = infini_ops_reverse_defaults();
  args[0].input = &input;
  args[0].counter = &counter;
  args[0].out = &out;
  args[0].size = &size;
  size_t bytes = 0;
  EXPECT(!infini_ops_reverse_workspace_size(NULL, args, &bytes));
  EXPECT(bytes == sizeof(scratch) && count == 5);
  EXPECT(infini_ops_reverse_workspace_size(NULL, args, NULL) ==
         INFINI_OPS_INVALID_ARGUMENT);
  EXPECT(!infini_ops_reverse_call(handle, NULL, args));
  EXPECT(y[0] == 2 && y[1] == 1 && count == 6);

  infini_ops_handle_destroy(handle);
  return failures;
}
