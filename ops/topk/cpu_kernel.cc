#include <algorithm>
#include <cstdint>
#include <utility>

#include "ops/kernels/sampling/cpu/ranking-inl.h"
#include "ops/topk/loops.h"
#include "platforms/cpu/tasks.h"
#include "platforms/portable/arrays.h"
#include "platforms/portable/loop.h"
#include "platforms/portable/rounding.h"

INFINI_OPS_BEGIN_KERNEL

class TopkKernel final : public Kernel<Topk> {
 public:
  explicit TopkKernel(const Args& args) : rows_(LoopOverRows(args)) {}

  Status Run(const Args& args) const override {
    if (args.values.numel() == 0) return {};
    return SizeOf(args.input.dtype()) == 8 ? RunWith<int64_t>(args)
                                           : RunWith<int32_t>(args);
  }

 private:
  template <class Key>
  Status RunWith(const Args& args) const {
    const int64_t width = WidthOf(args.input, args);
    const int64_t k = WidthOf(args.values, args);
    const int64_t rows_per_task = std::max<int64_t>(kBlock / width, 1);
    const Offsets& strides = rows_.inner().strides;
    Arena sizes;
    Ranking<Key>(width, k, sizes);
    const auto task = [&](int64_t index, Arena arena) {
      Ranking<Key> ranking(width, k, arena);
      const int64_t begin = index * rows_per_task;
      const int64_t end = std::min(begin + rows_per_task, rows_.size());
      ForEachRun(
          rows_.axes(), begin, end, [&](const Offsets& at, int64_t rows) {
            for (int64_t i = 0; i < rows; ++i) {
              RankRow(args,
                      Stepped(at, strides, i, std::make_index_sequence<3>()), k,
                      ranking);
            }
          });
    };
    return RunTasks(DivideUp(rows_.size(), rows_per_task), args.input.numel(),
                    sizes.bytes(), task);
  }

  template <class Key>
  static void RankRow(const Args& args, const Offsets& offsets, int64_t k,
                      Ranking<Key>& ranking) {
    const auto row_of = [&](const Tensor& tensor, int operand) {
      View1D row = View1D::Along(tensor, args.dim);
      row.data += offsets[operand];
      return row;
    };
    const View1D input = row_of(args.input, 0), values = row_of(args.values, 1),
                 indices = row_of(args.indices, 2);
    const auto* const top = ranking.Top(input, args.largest, args.sorted);
    VisitDataType<kBits>(BitsOf(input.dtype), [&](auto bits) {
      for (int64_t i = 0; i < k; ++i) {
        const int64_t index = top[i].index;
        WriteAt(values.From(i).data,
                ReadAt<Element<bits()>>(input.From(index).data));
        WriteAt(indices.From(i).data, index);
      }
    });
  }

  Loop rows_;
};

INFINI_OPS_END_KERNEL
