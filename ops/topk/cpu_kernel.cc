#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "infini/ops/runtime/checks.h"
#include "infini/ops/topk.h"
#include "ops/kernels/sampling/cpu/keys-inl.h"
#include "ops/kernels/sampling/cpu/selection-inl.h"
#include "platforms/portable/arrays.h"
#include "platforms/portable/loop.h"
#include "platforms/portable/rounding.h"

INFINI_OPS_BEGIN_KERNEL

// Finds the top k of one row after another.
template <class Key>
class Ranking {
 public:
  struct Entry {
    Key key;
    int64_t index;
  };

  Ranking(int64_t width, int64_t k, Arena& arena)
      : k_(k),
        selection_(width, arena),
        entries_(arena.Take<Entry>(k)),
        spare_(arena.Take<Entry>(k)) {}

  // Leaves the entries in the order of their indexes.
  void Choose(const View1D& row, bool largest) {
    Key* const keys = selection_.Reset();
    LoadKeys(row, selection_.size(), keys);
    if (!largest) {
      Transform([](Vector<Key> x)
                    INFINI_OPS_INLINE_LAMBDA { return hn::Not(x); },
                selection_.size(), Stores::kCached, keys, keys);
    }
    const Key kth = selection_.KeepTop(k_);
    int64_t ties = std::count(keys, keys + selection_.size(), kth) -
                   (selection_.size() - k_);
    for (int64_t i = 0, count = 0; count < k_; ++i) {
      if (keys[i] > kth || ties-- > 0)
        entries_[count++] = {keys[i], selection_.IndexOf(i)};
    }
  }

  void Sort() {
    constexpr int64_t kWorthRadixSort = 16 * sizeof(Key);
    if (k_ >= kWorthRadixSort) return RadixSort();
    for (int64_t i = 1; i < k_; ++i) {
      const Entry entry = entries_[i];
      int64_t at = i;
      for (; at > 0 && entries_[at - 1].key < entry.key; --at)
        entries_[at] = entries_[at - 1];
      entries_[at] = entry;
    }
  }

  const Entry& operator[](int64_t i) const { return entries_[i]; }

 private:
  void RadixSort() {
    for (size_t shift = 0; shift < 8 * sizeof(Key); shift += 8) {
      const auto digit = [=](const Entry& entry) -> uint8_t {
        return (entry.key ^ hwy::LimitsMax<Key>()) >> shift;
      };
      int64_t starts[256] = {};
      for (int64_t i = 0; i < k_; ++i) ++starts[digit(entries_[i])];
      int64_t total = 0;
      for (int64_t& start : starts) total += std::exchange(start, total);
      for (int64_t i = 0; i < k_; ++i)
        spare_[starts[digit(entries_[i])]++] = entries_[i];
      std::swap(entries_, spare_);
    }
  }

  int64_t k_;
  Selection<Key> selection_;
  Entry* entries_;
  Entry* spare_;
};

class TopkKernel final : public Kernel<Topk> {
 public:
  explicit TopkKernel(const Args& args) : rows_(LoopOverRows(args)) {}

  Status Run(const Args& args) const override {
    if (args.values.numel() == 0) return {};
    return SizeOf(args.input.dtype()) == 8 ? RunWith<int64_t>(args)
                                           : RunWith<int32_t>(args);
  }

 private:
  static Loop LoopOverRows(const Args& args) {
    const auto rows = [&](const Tensor& tensor) {
      const int rank = tensor.rank();
      return rank > 0 ? WithoutDim(tensor, FromStart(args.dim, rank)) : tensor;
    };
    const Tensor tensors[] = {rows(args.input), rows(args.values),
                              rows(args.indices)};
    return Loop(std::array{&tensors[0], &tensors[1], &tensors[2]});
  }

  template <class Key>
  Status RunWith(const Args& args) const {
    const int64_t width = args.input.rank() > 0 ? args.input.size(args.dim) : 1;
    const int64_t k = args.values.numel() / rows_.size();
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
    ranking.Choose(input, args.largest);
    if (args.sorted) ranking.Sort();
    VisitDataType<kBits>(BitsOf(input.dtype), [&](auto bits) {
      for (int64_t i = 0; i < k; ++i) {
        const int64_t index = ranking[i].index;
        WriteAt(values.From(i).data,
                ReadAt<Element<bits()>>(input.From(index).data));
        WriteAt(indices.From(i).data, index);
      }
    });
  }

  Loop rows_;
};

INFINI_OPS_END_KERNEL
