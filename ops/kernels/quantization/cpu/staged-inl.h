// The store of a StagedKernel's worker that quantizes its results.

// No include guard: it is read once per instruction set.
#include <algorithm>
#include <cstdint>

#include "ops/kernels/quantization/store_quantized.h"
#include "ops/kernels/staged_rows/staged_rows-inl.h"

INFINI_OPS_BEGIN_KERNEL

// Gives each group of a row to StoreQuantized.
class GroupQuantizer {
 public:
  explicit GroupQuantizer(const Quantization& call)
      : call_(call),
        groups_(call.scale_out.size(-1)),
        group_size_(groups_ > 0 ? call.out.size(-1) / groups_ : 0) {}

  // `row` has the row's `out`, `scale_out` and `scale`.
  HWY_NOINLINE void Write(const float* results, const View1D* row) const {
    call_.dtype == DataType::kInt8
        ? WriteAs<DataType::kInt8>(results, row)
        : WriteAs<DataType::kFloat8E4M3>(results, row);
  }

 private:
  // What a store takes for a row.
  struct Group {
    template <class Function, class Visit>
    HWY_INLINE void ForEachBlock(Function function, Visit visit) const {
      for (int64_t start = 0; start < size; start += kBlock) {
        visit(out.From(start), std::min(kBlock, size - start),
              [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
                return function(Load(results + start + i, lanes));
              });
      }
    }

    const float* results;
    int64_t size;
    View1D out;
  };

  template <DataType kDtype>
  HWY_INLINE void WriteAs(const float* results, const View1D* row) const {
    const StoreQuantized<kDtype> store(
        {call_.scale_out, call_.scale, call_.scale_ub});
    for (int64_t i = 0; i < groups_; ++i) {
      const int64_t start = i * group_size_;
      const Group group{results + start, group_size_, row[0].From(start)};
      const View1D scales[] = {row[1].From(i), row[2]};
      store.Write(
          group, [](Floats x) INFINI_OPS_INLINE_LAMBDA { return x; }, scales);
    }
  }

  Quantization call_;
  int64_t groups_, group_size_;
};

INFINI_OPS_END_KERNEL
