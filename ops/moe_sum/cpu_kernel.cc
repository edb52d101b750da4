#include <algorithm>
#include <cstdint>

#include "ops/moe_sum/terms.h"
#include "platforms/cpu/parallel.h"
#include "platforms/cpu/transform-inl.h"
#include "platforms/portable/kernel.h"

INFINI_OPS_BEGIN_KERNEL

template <DataType kDtype>
void SumToken(const Terms& terms, int64_t token) {
  constexpr int kTogether =
      4;  // The memory serves several runs faster than one.
  const auto add_all = [](auto... values) HWY_ATTR { return (... + values); };
  Buffer buffers[kTogether];
  HWY_ALIGN float sums[kBlock];
  for (int64_t start = 0; start < terms.width; start += kBlock) {
    const int64_t count = std::min(kBlock, terms.width - start);
    std::fill_n(sums, count, 0);
    const auto add = [&](auto... arrays) HWY_ATTR {
      Transform(add_all, count, Stores::kCached, sums, sums, arrays...);
    };
    const Element<kDtype>* runs[kTogether];
    int waiting = 0;
    for (int64_t term = 0; term < terms.count; ++term) {
      if (!terms.Counts(terms.ids[token].data, term)) continue;
      const Strip from = terms.At(token, term).From(start);
      runs[waiting] = AsArray<kDtype>(from, count, buffers[waiting]);
      waiting = (waiting + 1) % kTogether;
      if (waiting == 0) add(runs[0], runs[1], runs[2], runs[3]);
    }
    for (int i = 0; i < waiting; ++i) add(runs[i]);
    Convert(StripOf(sums), terms.output[token].From(start), count);
  }
}

class MoeSumKernel final : public Kernel<MoeSum> {
 public:
  explicit MoeSumKernel(const Args& args) {
    VisitDataType<MoeSum::kDataTypes>(
        args.input.dtype(), [&](auto dtype) { sum_ = SumToken<dtype()>; });
  }

  Status Run(const Args& args) const override {
    if (args.output.numel() == 0) return {};
    const Terms terms(args);
    ParallelFor(terms.tokens, terms.count * terms.width,
                [&](int64_t begin, int64_t end) {
                  for (int64_t i = begin; i < end; ++i) sum_(terms, i);
                });
    return {};
  }

 private:
  void (*sum_)(const Terms&, int64_t) = nullptr;
};

INFINI_OPS_END_KERNEL
