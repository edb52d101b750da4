// Runs a program on each row of a float tensor, on whichever backend is
// compiling the kernel:
//
//   struct Program : RowProgram {
//     static constexpr int kParameters = 1;
//
//     template <class Row>
//     INFINI_OPS_INLINE void operator()(Row& row) const {
//       using V = typename Row::Value;
//       const V mean = Mean(row, [](V x) { return x; });
//       row.Write([=](V x, V weight) { return (x - mean) * weight; });
//     }
//   };
//
//   Rowwise<Program, Op::kDataTypes> rows({out, input, weight});
//   rows(Program{}, {out, input, weight});
//
// A kernel is a load, a program and a store, each chosen by itself. This
// one adds a residual, normalizes, and quantizes each token:
//
//   Rowwise<RmsNormProgram, Op::kDataTypes, AddResidual,
//           StoreQuantized<DataType::kInt8>>
//
// row_loads.h has the loads. By default rows lie along the last dimension, and
// `out` has the shape and dtype of `input`. It may be `input`. Parameters have
// any float dtype; left out, a weight is all ones and a bias all zeros. `V` is
// as in kernel.h.
//
// Rows that run in step must reduce equally often. So a program branches only
// on `AnyNeighbour(condition)`, and both ways give the same bits to a row whose
// own condition is false.
//
// The order of a sum depends on the row's width and dtype and on the dimensions
// after it alone, so a row gets the same bits in any batch and layout.

#if defined(INFINI_OPS_PLATFORMS_PORTABLE_ROWWISE_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_PLATFORMS_PORTABLE_ROWWISE_H_
#undef INFINI_OPS_PLATFORMS_PORTABLE_ROWWISE_H_
#else
#define INFINI_OPS_PLATFORMS_PORTABLE_ROWWISE_H_
#endif

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <type_traits>
#include <utility>

#ifdef INFINI_OPS_GPU_ADAPTER
#include "platforms/gpu/rowwise.cuh"
#else
#include "platforms/cpu/rowwise-inl.h"
#endif
#include "platforms/portable/row_loads.h"
#include "platforms/portable/row_plan.h"

INFINI_OPS_BEGIN_KERNEL

// The base of a program, which hides the members that differ.
struct RowProgram {
  // How many values per column its Write takes: a weight, a bias, and a gate.
  static constexpr int kParameters = 0;
  // Whether they broadcast to the input. Else each is one row.
  static constexpr bool kParametersVary = false;
  static constexpr RowTuning kTuning = RowTuning::kUsual;
};

// For a kernel whose load and store do all the work.
struct IdentityProgram : RowProgram {
  template <class Row>
  INFINI_OPS_INLINE void operator()(Row& row) const {
    using V = typename Row::Value;
    row.Write([](V x) { return x; });
  }
};

template <class Row, class Function>
INFINI_OPS_INLINE auto Sum(Row& row, Function function) {
  return row.Reduce(Plus(), function)[0];
}

template <class Row, class Function>
INFINI_OPS_INLINE auto Max(Row& row, Function function) {
  return row.Reduce(Larger(), function)[0];
}

// Returns an array with the mean of each function, for the price of one.
template <class Row, class... Functions>
INFINI_OPS_INLINE auto Means(Row& row, Functions... functions) {
  auto means = row.Reduce(Plus(), functions...);
  for (auto& mean : means) mean = Divide(mean, row.width());
  return means;
}

template <class Row, class Function>
INFINI_OPS_INLINE auto Mean(Row& row, Function function) {
  return Means(row, function)[0];
}

// Rounds the results to the row's dtype. Another store has the same members.
// One that writes another dtype may also have:
//
//   Prepare(own)  Runs before the row is loaded, so that its own reads overlap.
//   group_size()  What it passes to `row.ForEachGroup(size, function, visit)`.
//       That calls `visit(group, its_function, index)` for each `size` columns
//       as a row of their own, or with 0 for the whole row. A group that the
//       row lacks has the index -1.
struct StoreOutput {
  using Operands = LoadInput::Operands;
  static constexpr bool kKeepsDataType = true;

  explicit StoreOutput(const Operands&) {}

  // `own` has the row's part of each tensor in `Operands::OfRows`.
  template <class Row, class Function>
  INFINI_OPS_INLINE void Write(Row& row, Function function,
                               const View1D* /*own*/) const {
    row.Write(function);
  }
};

template <class Store, class = void>
constexpr bool kStorePrepares = false;
template <class Store>
constexpr bool kStorePrepares<Store, decltype(void(&Store::Prepare))> = true;

template <class Store, class = void>
constexpr bool kStoreHasGroups = false;
template <class Store>
constexpr bool kStoreHasGroups<Store, decltype(void(&Store::group_size))> =
    true;

template <class Load, class Store>
struct RowOperandsOf {
  const Tensor& out;
  const Tensor& input;
  const Tensor& weight = kNoTensor;
  const Tensor& bias = kNoTensor;
  typename Load::Operands load = {};
  typename Store::Operands store = {};
  const Tensor& gate = kNoTensor;
};

using RowOperands = RowOperandsOf<LoadInput, StoreOutput>;

// The three parts as the one function of a row that a launcher runs. A program
// that names a trait of the load's does not compile.
template <class Program, class Load, class Store>
struct RowKernel : Program, Load {
  template <class Part>
  static constexpr int kCountOf = std::tuple_size_v<
      decltype(std::declval<typename Part::Operands>().OfRows())>;

  static constexpr bool kKeepsDataType = Store::kKeepsDataType;
  static constexpr bool kHasGroups = kStoreHasGroups<Store>;
  static constexpr int kFirstOfStore = 2 + kCountOf<Load>;
  static constexpr int kFirstParameter = kFirstOfStore + kCountOf<Store>;
  static constexpr int kOperands =
      kFirstParameter + (Program::kParametersVary ? Program::kParameters : 0);
  static_assert(kOperands <= kMaxOperands);
  static_assert(
      kKeepsDataType || !(Load::kAnyInput || Load::kCausal),
      "LoadAnyInput and LoadCausal need an output of the row's dtype.");

  // A row whose Write is the store's.
  template <class Row>
  struct WithStore {
    using Value = typename Row::Value;

    INFINI_OPS_INLINE Value width() const { return row.width(); }

    template <class Op, class... Functions>
    INFINI_OPS_INLINE auto Reduce(Op op, Functions... functions) const {
      return row.Reduce(op, functions...);
    }

    template <class Function>
    INFINI_OPS_INLINE void Write(Function function) const {
      store.Write(row, function, own);
    }

    Row& row;
    const Store& store;
    const View1D* own;
  };

  INFINI_OPS_INLINE void Prepare([[maybe_unused]] const RowViews& views) {
    if constexpr (kStorePrepares<Store>)
      store.Prepare(views.operands + kFirstOfStore);
  }

  template <class Row>
  INFINI_OPS_INLINE void operator()(Row& row, const RowViews& views) const {
    WithStore<Row> with_store{row, store, views.operands + kFirstOfStore};
    Program::operator()(with_store);
  }

  Store store;
};

template <class Program, DataTypeSet::Mask kDtypes, class Load = LoadInput,
          class Store = StoreOutput>
class Rowwise {
 public:
  using Operands = RowOperandsOf<Load, Store>;

  explicit Rowwise(const Operands& operands, int dim = -1)
      : launcher_(TensorsOf(operands), dim) {}

  Status operator()(const Program& program, const Operands& operands) const {
    Load load{};
    if constexpr (Load::kIsGated) load.gate = operands.load.gate;
    return launcher_({program, load, Store(operands.store)},
                     TensorsOf(operands));
  }

 private:
  static RowTensors TensorsOf(const Operands& all) {
    RowTensors tensors{{&all.out, &all.input},
                       {&all.weight, &all.bias, &all.gate}};
    auto next = tensors.operands.begin() + 2;
    for (const Tensor* tensor : all.load.OfRows()) *next++ = tensor;
    for (const Tensor* tensor : all.store.OfRows()) *next++ = tensor;
    if constexpr (Program::kParametersVary)
      next =
          std::copy_n(tensors.parameters.begin(), Program::kParameters, next);
    std::fill(next, tensors.operands.end(), &kNoTensor);
    return tensors;
  }

  RowLauncher<RowKernel<Program, Load, Store>, kDtypes> launcher_;
};

INFINI_OPS_END_KERNEL

#endif  // INFINI_OPS_PLATFORMS_PORTABLE_ROWWISE_H_
