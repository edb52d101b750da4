// Written for a `reverse` that has two more parameters than the library's.

#include <infini/ops_c.h>
#include <string.h>

#include "expect.h"

#define EXPECT_REFUSED(args, code, text)                        \
  EXPECT(infini_ops_reverse_call(handle, NULL, args) == code && \
         strstr(infini_ops_last_error(), text))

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

  float half = 0.5, sum;
  const DLTensor bias = View(&half, 0), total = View(&sum, 0);
  infini_ops_reverse_args args = infini_ops_reverse_defaults();
  args.input = &input;
  args.counter = &counter;
  args.out = &out;
  args.size = &size;
  args.bias = &bias;
  args.scale = &(double){10};
  args.total = &total;
  EXPECT(!infini_ops_reverse_call(handle, NULL, &args));
  EXPECT(y[0] == 20.5 && y[1] == 10.5 && sum == 31);

  args.clamp = &(bool){false};
  EXPECT_REFUSED(&args, INFINI_OPS_UNIMPLEMENTED,
                 "reverse: `args` sets a parameter that InfiniOps");
  const size_t wrong_sizes[] = {0, 16, sizeof(args) - 1, 1 << 20};
  for (int i = 0; i < 4; ++i) {
    args.struct_size = wrong_sizes[i];
    EXPECT_REFUSED(&args, INFINI_OPS_INVALID_ARGUMENT, "`struct_size` must be");
  }
  EXPECT_REFUSED(NULL, INFINI_OPS_INVALID_ARGUMENT, "`args` must not be null");
  EXPECT(count == 1);

  infini_ops_handle_destroy(handle);
  return failures;
}
