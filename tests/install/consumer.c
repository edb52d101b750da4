// Each kind of argument of the C ABI, given well and badly.

#include <infini/ops_c.h>
#include <string.h>

#include "expect.h"

#define EXPECT_FAILURE(call, code, text) \
  EXPECT((call) == (code) && strstr(infini_ops_last_error(), text))

static const DLDataType kFloat32 = {kDLFloat, 32, 1};
static int64_t two[] = {2, 2, 2, 2, 2, 2, 2, 2, 2};
static float x_data[] = {1, 2}, y_data[] = {10, 20}, out_data[512];
static DLTensor x, y, out;

static DLTensor View(void* data, int32_t ndim, int64_t* shape) {
  const DLTensor tensor = {data, {kDLCPU, 0}, ndim, kFloat32, shape, NULL, 0};
  return tensor;
}

static bool Holds(float first, float second) {
  return out_data[0] == first && out_data[1] == second;
}

static infini_ops_status Add(const DLTensor* a, infini_ops_value b,
                             const DLTensor* sum) {
  return infini_ops_add(NULL, NULL, infini_ops_tensor(a), b, infini_ops_int(1),
                        sum);
}

static void TakesTensorsAndNumbers(void) {
  EXPECT(!Add(&x, infini_ops_tensor(&y), &out) && Holds(11, 22));
  EXPECT(!Add(&x, infini_ops_float(0.5), &out) && Holds(1.5, 2.5));
  EXPECT(!Add(&x, infini_ops_bool(true), &out) && Holds(2, 3));

  int64_t backwards = -1;
  DLTensor reversed = y;
  reversed.strides = &backwards;
  reversed.byte_offset = sizeof(float);
  EXPECT(!Add(&reversed, infini_ops_int(-1), &out) && Holds(19, 9));

  for (int32_t rank = 8; rank <= 9; ++rank) {
    const DLTensor cube = View(out_data, rank, two);
    EXPECT(!infini_ops_fill(NULL, NULL, &cube, infini_ops_int(rank), &cube));
    EXPECT(!Add(&cube, infini_ops_tensor(&y), &cube));
    EXPECT(out_data[0] == rank + 10 && out_data[(1 << rank) - 1] == rank + 20);
  }

  uint64_t large = 0;
  DLTensor scalar = View(&large, 0, NULL);
  scalar.dtype = (DLDataType){kDLUInt, 64, 1};
  EXPECT(!infini_ops_fill(NULL, NULL, &scalar, infini_ops_uint(UINT64_MAX),
                          &scalar));
  EXPECT(large == UINT64_MAX);
}

static void KnowsEachDataType(void) {
  // A value of each, with its bits.
  static const struct {
    DLDataType dtype;
    int value;
    uint64_t bits;
  } kCases[] = {
      {{kDLBool, 8, 1}, 1, 1},
      {{kDLInt, 8, 1}, -2, 0xfe},
      {{kDLInt, 16, 1}, -2, 0xfffe},
      {{kDLInt, 32, 1}, -2, 0xfffffffe},
      {{kDLInt, 64, 1}, -2, 0xfffffffffffffffe},
      {{kDLUInt, 8, 1}, 254, 0xfe},
      {{kDLUInt, 16, 1}, 65534, 0xfffe},
      {{kDLUInt, 32, 1}, 2, 2},
      {{kDLFloat8_e4m3fn, 8, 1}, -3, 0xc4},
      {{kDLFloat8_e5m2, 8, 1}, -3, 0xc2},
      {{kDLFloat, 16, 1}, -3, 0xc200},
      {{kDLBfloat, 16, 1}, -3, 0xc040},
      {{kDLFloat, 64, 1}, -3, 0xc008000000000000},
  };
  for (size_t i = 0; i < sizeof(kCases) / sizeof(*kCases); ++i) {
    uint64_t bits = kCases[i].bits;
    DLTensor from = View(&bits, 0, NULL);
    from.dtype = kCases[i].dtype;
    const DLTensor to = View(out_data, 0, NULL);
    EXPECT(!infini_ops_cast(NULL, NULL, &from, &kFloat32, &to));
    EXPECT(out_data[0] == kCases[i].value);
  }
}

static void TakesListsTextAndOptionals(void) {
  int64_t four = 4;
  const DLTensor parts[] = {y, x}, joined = View(out_data, 1, &four);
  EXPECT(!infini_ops_cat(NULL, NULL, parts, 2, 0, &joined));
  EXPECT(Holds(10, 20) && out_data[3] == 2);
  EXPECT(!infini_ops_gelu(NULL, NULL, &y, "tanh", &out) && Holds(10, 20));

  float signs[] = {3, -3};
  const DLTensor input = View(signs, 1, two);
  const double eps = 7;
  EXPECT(!infini_ops_rms_norm(NULL, NULL, &input, &x, &eps, &out));
  EXPECT(Holds(0.75, -1.5));
  EXPECT(!infini_ops_rms_norm(NULL, NULL, &input, NULL, NULL, &out));
  EXPECT(out_data[0] > 0.999 && out_data[1] < -0.999);
}

// All scores are equal, so a query gets the mean of the values that it sees.
static infini_ops_status Attend(const int64_t* window, size_t count) {
  int64_t shape[] = {2, 1, 1};
  float zeros[] = {0, 0};
  int32_t starts_data[] = {0, 2};
  const DLTensor q = View(zeros, 3, shape), v = View(y_data, 3, shape),
                 means = View(out_data, 3, shape);
  DLTensor starts = View(starts_data, 1, two);
  starts.dtype.code = kDLInt;
  return infini_ops_flash_attn_varlen_func(
      NULL, NULL, &q, &q, &v, &starts, &starts, NULL, NULL, infini_ops_int(2),
      infini_ops_none(), 0, NULL, false, window, count, 0, false, false, &means,
      NULL, NULL);
}

static void TakesIntegers(void) {
  const int64_t window[] = {0, 1};
  EXPECT(!Attend(window, 2) && Holds(15, 20));
  EXPECT_FAILURE(Attend(NULL, 2), INFINI_OPS_INVALID_ARGUMENT,
                 "`window_size` must have 2 items, got a null pointer");
}

static void TakesAHandleAndAConfig(void) {
  infini_ops_handle* handle = NULL;
  infini_ops_config* config = NULL;
  char workspace[64];
  EXPECT(!infini_ops_handle_create(&handle));
  EXPECT(!infini_ops_handle_set_stream(handle, NULL));
  EXPECT(!infini_ops_handle_set_workspace(handle, workspace, 64));
  EXPECT(!infini_ops_config_create(&config));
  EXPECT(!infini_ops_config_set_allow_tf32(config, true));

  EXPECT(!infini_ops_config_set_implementation_index(config, 5));
  EXPECT_FAILURE(infini_ops_relu(handle, config, &y, &out),
                 INFINI_OPS_UNIMPLEMENTED, "got 5");
  EXPECT(!infini_ops_config_set_implementation_index(config, -1));
  EXPECT(!infini_ops_relu(handle, config, &x, &out) && Holds(1, 2));
  infini_ops_config_destroy(config);
  infini_ops_handle_destroy(handle);

  infini_ops_handle_destroy(NULL);
  EXPECT_FAILURE(infini_ops_config_create(NULL), INFINI_OPS_INVALID_ARGUMENT,
                 "`config` must not be null");
  EXPECT_FAILURE(infini_ops_handle_set_stream(NULL, NULL),
                 INFINI_OPS_INVALID_ARGUMENT, "`handle` must not be null");
}

// With null or zeros in place of their defaults, these calls would differ.
static void StructsStartWithTheDefaults(void) {
  infini_ops_add_args add = infini_ops_add_defaults();
  add.input = infini_ops_tensor(&x);
  add.other = infini_ops_tensor(&y);
  add.out = &out;
  size_t bytes = 1;
  EXPECT(!infini_ops_add_workspace_size(NULL, &add, &bytes) && bytes == 0);
  EXPECT(!infini_ops_add_call(NULL, NULL, &add) && Holds(11, 22));

  int64_t signal_shape[] = {1, 1, 2}, tap_shape[] = {1, 1, 1};
  const DLTensor signal = View(x_data, 3, signal_shape),
                 tap = View(y_data, 3, tap_shape),
                 result = View(out_data, 3, signal_shape);
  infini_ops_conv1d_args conv = infini_ops_conv1d_defaults();
  conv.input = &signal;
  conv.weight = &tap;
  conv.out = &result;
  EXPECT(!infini_ops_conv1d_call(NULL, NULL, &conv) && Holds(10, 20));

  EXPECT(*infini_ops_rms_norm_defaults().eps == 1e-6);
  EXPECT(!strcmp(infini_ops_gelu_defaults().approximate, "none"));
}

static void RefusesBadInput(void) {
  const infini_ops_value one = infini_ops_int(1), unknown = {9, 0, 0, NULL};
  DLTensor bad[] = {x, x, x, x, x};
  bad[0].ndim = -1;
  bad[1].shape = NULL;
  bad[2].dtype.code = kDLComplex;
  bad[3].dtype.lanes = 4;
  bad[4].device.device_type = kDLVulkan;
  out_data[0] = out_data[1] = 7;
  EXPECT_FAILURE(Add(&bad[0], one, &out), INFINI_OPS_INVALID_ARGUMENT,
                 "add: `input` must have 0 to 64 dimensions, got -1");
  EXPECT_FAILURE(Add(&bad[1], one, &out), INFINI_OPS_INVALID_ARGUMENT,
                 "`input` must have a shape");
  EXPECT_FAILURE(Add(&bad[2], one, &out), INFINI_OPS_INVALID_TYPE, "code 5");
  EXPECT_FAILURE(Add(&bad[3], one, &out), INFINI_OPS_INVALID_TYPE, "lanes=4");
  EXPECT_FAILURE(Add(&bad[4], one, &out), INFINI_OPS_UNIMPLEMENTED,
                 "DLPack device type 7");
  EXPECT_FAILURE(Add(NULL, one, &out), INFINI_OPS_INVALID_ARGUMENT,
                 "`input` must be a tensor, got none");
  EXPECT_FAILURE(Add(&x, one, NULL), INFINI_OPS_INVALID_ARGUMENT,
                 "`out` must be a tensor, got none");
  EXPECT_FAILURE(Add(&x, unknown, &out), INFINI_OPS_INVALID_TYPE,
                 "`other` must have an INFINI_OPS_VALUE_ kind, got 9");
  EXPECT_FAILURE(
      infini_ops_add(NULL, NULL, one, one, infini_ops_tensor(&x), &out),
      INFINI_OPS_INVALID_TYPE, "`alpha` must be a number");
  EXPECT_FAILURE(infini_ops_cat(NULL, NULL, &bad[1], 1, 0, &out),
                 INFINI_OPS_INVALID_ARGUMENT, "`tensors[0]` must have a shape");
  EXPECT_FAILURE(infini_ops_gelu(NULL, NULL, &x, NULL, &out),
                 INFINI_OPS_INVALID_ARGUMENT, "`approximate` must be a string");
  EXPECT_FAILURE(infini_ops_softmax(NULL, NULL, &x, 3, NULL, &out),
                 INFINI_OPS_OUT_OF_RANGE, "softmax: `dim`");
  // No list of that length can be allocated, and C++ throws.
  EXPECT_FAILURE(infini_ops_cat(NULL, NULL, bad, SIZE_MAX, 0, &out),
                 INFINI_OPS_RUNTIME_ERROR, "vector");
  EXPECT(Holds(7, 7));
}

// One block of Q8_0, with a scale of 0.5 and the codes 3, 4 and zeros.
static void PacksAWeight(void) {
  uint8_t block[34] = {0x00, 0x38, 3, 4}, bytes[33 * 34];
  float row[32] = {10, 1};
  int64_t block_shape[] = {1, 34}, row_shape[] = {32}, one[] = {1}, shape[8];
  DLTensor blocks = View(block, 2, block_shape);
  blocks.dtype = (DLDataType){kDLUInt, 8, 1};
  infini_ops_pack_weight_args args = infini_ops_pack_weight_defaults();
  args.format = "q8_0";
  args.blocks = &blocks;
  DLTensor packed = View(bytes, 3, shape);
  packed.dtype = blocks.dtype;
  EXPECT_FAILURE(
      infini_ops_pack_weight_output_shape(&args, 0, shape, &packed.ndim),
      INFINI_OPS_INVALID_ARGUMENT, "room for 4 sizes, got 3");
  packed.ndim = 8;
  EXPECT_FAILURE(
      infini_ops_pack_weight_output_shape(&args, 1, shape, &packed.ndim),
      INFINI_OPS_OUT_OF_RANGE, "one of the 1 outputs");
  EXPECT(!infini_ops_pack_weight_output_shape(&args, 0, shape, &packed.ndim));
  EXPECT(packed.ndim == 4 &&
         shape[0] * shape[1] * shape[2] * shape[3] == sizeof(bytes));
  args.out = &packed;
  const DLTensor input = View(row, 1, row_shape),
                 result = View(out_data, 1, one);
  EXPECT(!infini_ops_pack_weight_call(NULL, NULL, &args));
  EXPECT(!infini_ops_quantized_linear(NULL, NULL, &input, &packed, NULL,
                                      &result) &&
         out_data[0] == 17);
}

int main(void) {
  x = View(x_data, 1, two);
  y = View(y_data, 1, two);
  out = View(out_data, 1, two);
  EXPECT(infini_ops_abi_version() == INFINI_OPS_ABI_VERSION);
  EXPECT(!strcmp(infini_ops_last_error(), ""));
  EXPECT(!infini_ops_set_num_threads(3) && infini_ops_get_num_threads() == 3);
  EXPECT(infini_ops_set_num_threads(0) == INFINI_OPS_INVALID_ARGUMENT);
  EXPECT(!infini_ops_is_batch_invariant());
  infini_ops_set_batch_invariant(true);
  EXPECT(infini_ops_is_batch_invariant());
  infini_ops_set_batch_invariant(false);
  TakesTensorsAndNumbers();
  KnowsEachDataType();
  TakesListsTextAndOptionals();
  TakesIntegers();
  TakesAHandleAndAConfig();
  StructsStartWithTheDefaults();
  RefusesBadInput();
  PacksAWeight();
  return failures;
}
