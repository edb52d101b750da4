#include "ops/aten/checks.h"

#include <algorithm>
#include <bitset>
#include <cstdint>
#include <functional>
#include <numeric>
#include <string_view>
#include <vector>

namespace infini::ops::aten::checks {
namespace {

constexpr int64_t kNoReduction = 0, kMean = 1;

Integers Head(const Integers& shape, size_t count) {
  return Span<int64_t>(shape.data(), count);
}

Integers Tail(const Integers& shape, size_t count) {
  return Span<int64_t>(shape.end() - count, count);
}

int64_t Product(const Integers& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1},
                         std::multiplies());
}

bool Mentions(const Checker& c, std::string_view word) {
  return c.operator_name().find(word) != std::string_view::npos;
}

// The 2 of "avg_pool2d_backward".
size_t SpatialRank(const Checker& c) {
  const std::string_view name = c.operator_name();
  return name[name.find_first_of("123")] - '0';
}

void ExpectDataTypeOfInput(Checker& c, Checker::Name name) {
  const auto wanted = c.DataTypeOf("input"), given = c.DataTypeOf(name);
  if (wanted && given)
    c.Expect(wanted == given, name, "have dtype ", *wanted, ", got ", *given);
}

// Returns the rows of the factors, which have a pivot for each elimination.
int64_t ExpectPivots(Checker& c, Checker::Name factors, Checker::Name pivots) {
  if (!c.ExpectRank(factors, 2)) return 0;
  const Integers shape = c.ShapeOf(factors), matrix = Tail(shape, 2);
  Integers expected = Head(shape, shape.size() - 2);
  expected.push_back(std::min(matrix[0], matrix[1]));
  c.ExpectShape(pivots, expected);
  return matrix[0];
}

}  // namespace

void BatchNorm(Checker& c) {
  if (!c.ExpectRank("input", 2)) return;
  const Integers channels = {c.ShapeOf("input")[1]};
  for (const char* name :
       {"weight", "bias", "running_mean", "running_var", "mean", "invstd"})
    c.ExpectShape(name, channels);
  c.Expect(c.IntegerOr("training", true) ||
               (c.Has("running_mean") && c.Has("running_var")),
           "training", "be true without `running_mean` and `running_var`");
}

// The overload broadcasts, and takes a flag in this place for its `reduction`.
void BinaryCrossEntropy(Checker& c) {
  if (c.Has("size_average")) c.ExpectShape("target", c.ShapeOf("input"));
}

void BinaryCrossEntropyBackward(Checker& c) {
  const Integers shape = c.ShapeOf("input");
  c.ExpectShape("target", shape);
  if (Product(c.ShapeOf("grad_output")) != 1)
    c.ExpectShape("grad_output", shape);
}

void ChunkCat(Checker& c) {
  for (const Value& tensor : *c["tensors"].get<Value::List>()) {
    c.Expect(!c.ShapeOfValue(tensor).empty(), "tensors",
             "hold tensors with dimensions, got one without");
  }
}

void Convolution(Checker& c) {
  const size_t rank = SpatialRank(c);
  const bool transposes = Mentions(c, "transpose");
  if (!c.ExpectRank("input", rank + 1, rank + 2) ||
      !c.ExpectRank("weight", rank + 2, rank + 2))
    return;
  const Integers& kernel = *c["kernel_size"].get<Integers>();
  const Integers weight = c.ShapeOf("weight");
  c.Expect(Tail(weight, rank) == kernel, "weight", "end in `kernel_size` ",
           kernel, ", got shape ", weight);
  c.ExpectShape("bias", {weight[transposes ? 1 : 0]});
  if (c.Has("grad_output") && c.ExpectRank("input", 4, 4) &&
      c.ExpectRank("grad_output", 4, 4)) {
    const Integers given = c.ShapeOf("grad_output");
    c.ExpectShape("grad_output",
                  {c.ShapeOf("input")[0], weight[0], given[2], given[3]});
  }
  if (transposes) return;
  const int64_t channels = Tail(c.ShapeOf("input"), rank + 1)[0];
  const int64_t groups = weight[1] ? channels / weight[1] : 1;
  c.Expect(
      groups > 0 && groups * weight[1] == channels && weight[0] % groups == 0,
      "weight", "divide the ", channels,
      " channels of `input`, and its own, into equal groups; got shape ",
      weight);
}

void CooToCsr(Checker& c) {
  c.ExpectRank("input", 0, 1);
  const int64_t size = c.IntegerOr("size", 0);
  const std::vector<int64_t> rows = c.ElementsOf("input");
  c.Expect(std::is_sorted(rows.begin(), rows.end()) &&
               (rows.empty() || (rows[0] >= 0 && rows.back() < size)),
           "input", "hold sorted indexes from 0 to ", size - 1);
}

void CsrToCoo(Checker& c) {
  if (!c.ExpectRank("crow_indices", 1)) return;
  const Integers shape = c.ShapeOf("crow_indices");
  if (!c.ExpectRank("col_indices", shape.size(), shape.size())) return;
  const int64_t length = shape.back(), count = c.ShapeOf("col_indices").back();
  Integers columns = shape;
  columns.back() = count;
  c.ExpectShape("col_indices", columns);
  const std::vector<int64_t> starts = c.ElementsOf("crow_indices");
  bool rises = length > 0;
  for (auto row = starts.begin(); row != starts.end(); row += length) {
    rises &= row[0] == 0 && row[length - 1] == count &&
             std::is_sorted(row, row + length);
  }
  c.Expect(rises, "crow_indices", "rise from 0 to ", count,
           ", the length of `col_indices`");
}

void FftDimensions(Checker& c) {
  const int64_t rank = c.ShapeOf("input").size();
  const Integers& dims = *c["dim"].get<Integers>();
  std::bitset<Tensor::kMaxRank> seen;
  for (const int64_t dim : dims) {
    if (dim >= 0 && dim < std::min<int64_t>(rank, seen.size()))
      seen[dim] = true;
  }
  c.Expect(seen.count() == dims.size(), "dim",
           "hold distinct dimensions from 0 to ", rank - 1, ", got ", dims);
}

// Two negative pivots in a row stand for a block of two columns.
void LdlSolve(Checker& c) {
  const int64_t rows = ExpectPivots(c, "LD", "pivots");
  const std::vector<int64_t> pivots = c.ElementsOf("pivots");
  bool is_in_block = false;
  for (size_t i = 0; i < pivots.size(); ++i) {
    const int64_t pivot = pivots[i];
    const bool is_valid = pivot != 0 && pivot >= -rows && pivot <= rows &&
                          (pivot < 0 || !is_in_block);
    is_in_block = pivot < 0 && !is_in_block;
    c.Expect(is_valid && !(is_in_block && (i + 1) % rows == 0), "pivots",
             "hold rows from 1 to ", rows, ", or pairs of negated ones; got ",
             pivot, " at index ", i);
  }
}

void LinearCombination(Checker& c) {
  ExpectDataTypeOfInput(c, "coefficients");
  if (c.ExpectRank("input", 1) && c.ExpectRank("coefficients", 2, 2)) {
    c.ExpectShape("coefficients",
                  {c.ShapeOf("coefficients")[0], c.ShapeOf("input")[0]});
  }
}

void LuSolve(Checker& c) {
  const bool is_linalg = c.Has("LU");
  const char* pivots = is_linalg ? "pivots" : "LU_pivots";
  const int64_t rows = ExpectPivots(c, is_linalg ? "LU" : "LU_data", pivots);
  if (!c.is_on_cpu()) c.ExpectIndexes(pivots, 1, rows);
}

void LuUnpack(Checker& c) {
  if (!c.IntegerOr("unpack_pivots", true)) return;
  const int64_t rows = ExpectPivots(c, "LU_data", "LU_pivots");
  if (!c.is_on_cpu()) c.ExpectIndexes("LU_pivots", 1, rows);
}

void MarginLoss(Checker& c) {
  if (!c.ExpectRank("input", 0, 2)) return;
  const Integers shape = c.ShapeOf("input");
  const int64_t rows = shape.size() == 2 ? shape[0] : 1;
  const auto* word = c["reduction"].get<std::string_view>();
  const bool reduces = c.Has("size_average") || c.Has("reduce")
                           ? c.IntegerOr("reduce", true)
                       : word ? *word != "none"
                              : c.IntegerOr("reduction", kMean) != kNoReduction;
  if (c.Has("grad_output")) {
    const Integers given = c.ShapeOf("grad_output");
    if (reduces || rows == 1) {
      c.Expect(Product(given) == 1, "grad_output",
               "have one element, got shape ", given);
    } else {
      c.ExpectShape("grad_output", {rows});
    }
  } else {
    c.Expect(rows > 0 || !reduces, "input", "have a row to reduce, got shape ",
             shape);
  }
  if (c.is_on_cpu()) return;
  c.ExpectIndexes("target", Mentions(c, "multilabel") ? -1 : 0,
                  shape.empty() ? 0 : shape.back() - 1);
}

void NllLossBackward(Checker& c) {
  const Integers given = c.ShapeOf("grad_output");
  c.Expect(
      c.IntegerOr("reduction", kMean) == kNoReduction || Product(given) == 1,
      "grad_output", "have one element, since the loss is reduced; got shape ",
      given);
  // On a GPU, torch asserts the rest.
  if (!c.is_on_cpu() || !c.ExpectRank("input", 1)) return;
  const Integers shape = c.ShapeOf("input");
  c.ExpectIndexes("target", 0, shape[shape.size() > 1 ? 1 : 0] - 1,
                  c.IntegerOr("ignore_index", -100));
}

void Noise(Checker& c) {
  if (c.IntegerOr("training", false))
    c.ExpectShape("noise", c.ShapeOf("input"));
}

// Pooling and padding treat each plane of each batch alike.
void PlanesBackward(Checker& c) {
  const size_t rank = SpatialRank(c);
  if (!c.ExpectRank("input", rank + 1, rank + 2)) return;
  const Integers shape = c.ShapeOf("input");
  if (!c.ExpectRank("grad_output", shape.size(), shape.size())) return;
  const int64_t plane = Product(Tail(shape, rank));
  c.Expect(plane > 0, "input", "have no empty plane, got shape ", shape);
  Integers result = Head(shape, shape.size() - rank);
  result.append(Tail(c.ShapeOf("grad_output"), rank));
  c.ExpectShape("grad_output", result);
  c.ExpectShape("indices", result);
  if (!Mentions(c, "fractional")) c.ExpectIndexes("indices", 0, plane - 1);
}

// torch would take the bytes of `source` for elements of `input`.
void Set(Checker& c) { ExpectDataTypeOfInput(c, "source"); }

// With integers, torch divides by a `beta` that it has rounded to zero.
void SmoothL1LossBackward(Checker& c) {
  if (const auto dtype = c.DataTypeOf("input"))
    c.Expect(IsFloat(*dtype), "input", "have a float dtype, got ", *dtype);
}

void SoftmaxBackward(Checker& c) {
  c.ExpectShape("grad_output", c.ShapeOf("output"));
}

}  // namespace infini::ops::aten::checks
