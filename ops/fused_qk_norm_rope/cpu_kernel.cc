#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "ops/fused_qk_norm_rope/cache_write.h"
#include "ops/fused_qk_norm_rope/heads.h"
#include "ops/kernels/rope/rotate.h"
#include "platforms/cpu/rows-inl.h"
#include "platforms/cpu/tasks.h"

INFINI_OPS_BEGIN_KERNEL

using Floats = Vector<float>;

// A thread's scratch memory.
struct Lines {
  Lines(const Heads& heads, Arena& arena) {
    for (float** line : {&q_weights, &k_weights, &cosines, &sines, &rows[0],
                         &rows[1], &rows[2]})
      *line = arena.Take<float>(heads.size);
    scales = arena.Take<float>(std::max(heads.queries, heads.keys));
    token =
        arena.Take<float>(int64_t{heads.size} * (heads.queries + heads.keys));
  }

  float *q_weights, *k_weights, *cosines, *sines;
  std::array<float*, kMropeAxes> rows;  // Of the table.
  float* scales;
  void* token;  // For one that is no array.
};

// Norms and rotates a token's heads in place.
template <DataType kDtype>
class NormAndRope {
  using T = Element<kDtype>;

 public:
  NormAndRope(const Heads& heads, Arena arena)
      : heads_(heads),
        lines_(heads, arena),
        queries_(KindOf(heads.queries, heads.q_weight, lines_.q_weights)),
        keys_(KindOf(heads.keys, heads.k_weight, lines_.k_weights)) {}

  void operator()(int64_t token) const {
    if (heads_.pairs > 0) ReadAngles(heads_.positions.From(token).data);
    const View1D given = heads_.qkv[token];
    const bool is_array = given.IsArrayOf(kDtype);
    const View1D array =
        ArrayOf(static_cast<T*>(is_array ? given.data : lines_.token));
    const int64_t width = (queries_.count + keys_.count) * heads_.size;
    if (!is_array) Convert(given, array, width);
    T* const first = reinterpret_cast<T*>(array.data);
    Update(queries_, first);
    Update(keys_, first + queries_.count * heads_.size);
    if (!is_array) Convert(array, given, width);
  }

 private:
  static constexpr int64_t kStep = kLanes<float>;

  // The queries, or the keys.
  struct Kind {
    int64_t count;
    bool has_norm;
    const float* weights;  // Ones, with no norm.
  };

  static View1D ArrayOf(T* first) {
    return {reinterpret_cast<char*>(first), sizeof(T), kDtype};
  }

  Kind KindOf(int64_t count, View1D weight, float* line) const {
    if (!weight.data) {
      std::fill_n(line, heads_.size, 1);
      return {count, false, line};
    }
    Convert(weight, ViewOf(line), heads_.size);
    const Floats offset = Splat<Floats>(heads_.weight_offset);
    Transform([=](Floats w) INFINI_OPS_INLINE_LAMBDA { return w + offset; },
              heads_.size, Stores::kCached, line, line);
    return {count, true, line};
  }

  // Where neighbours pair, each element gets a cosine and a signed sine.
  HWY_INLINE void ReadAngles(const char* position) const {
    const RopeTable& table = heads_.table;
    const View2D rows{heads_.cosines, table.row_stride};
    const auto positions = table.PositionsAt<kMropeAxes>(position);
    const int pairs = heads_.pairs;
    float *const cosines = lines_.cosines, *const sines = lines_.sines;
    if (table.is_mrope) {
      for (int i = 0; i < kMropeAxes; ++i)
        Convert(rows[positions[i]], ViewOf(lines_.rows[i]), 2 * pairs);
      for (int i = 0; i < pairs; ++i) {
        const float* row = table.sections.From(i).Pick(0, lines_.rows);
        cosines[i] = row[i], sines[i] = row[pairs + i];
      }
    } else {
      Convert(rows[positions[0]], ViewOf(cosines), pairs);
      Convert(rows[positions[0]].From(pairs), ViewOf(sines), pairs);
    }
    if (heads_.is_neox) return;
    for (int i = pairs - 1; i >= 0; --i) {
      const float cosine = cosines[i], sine = sines[i];
      cosines[2 * i] = cosines[2 * i + 1] = cosine;
      sines[2 * i] = -sine, sines[2 * i + 1] = sine;
    }
  }

  HWY_NOINLINE void Update(const Kind& kind, T* first) const {
    if (kind.has_norm) FindScales(first, kind.count);
    for (int64_t i = 0; i < kind.count; ++i) {
      T* const head = first + i * heads_.size;
      PrefetchRun(reinterpret_cast<char*>(head) + heads_.qkv.stride,
                  heads_.size * sizeof(T));
      UpdateHead(kind, head,
                 Splat<Floats>(kind.has_norm ? lines_.scales[i] : 1));
    }
  }

  // One square root serves as many heads as a vector has lanes.
  HWY_INLINE void FindScales(T* first, int64_t count) const {
    const int64_t size = heads_.size;
    float* const scales = lines_.scales;
    for (int64_t i = 0; i < count; ++i) {
      scales[i] = hn::GetLane(ReduceRow<kDtype>(
          Plus(), [](Floats x) INFINI_OPS_INLINE_LAMBDA { return x * x; },
          ArrayOf(first + i * size), size));
    }
    ForEachVector<kStep>(
        count, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
          const Floats mean = Load(scales + i, lanes) / Splat<Floats>(size);
          Store(Rsqrt(mean + Splat<Floats>(heads_.eps)), scales + i, lanes);
        });
  }

  HWY_INLINE void UpdateHead(const Kind& kind, T* head, Floats scale) const {
    const float *weights = kind.weights, *cosines = lines_.cosines,
                *sines = lines_.sines;
    const int64_t pairs = heads_.pairs;
    const auto normed = [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
      return Load(head + i, lanes) * scale * Load(weights + i, lanes);
    };
    if (heads_.is_neox) {
      ForEachVector<kStep>(
          pairs, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
            Floats x = normed(i, lanes), y = normed(pairs + i, lanes);
            Rotate(x, y, Load(cosines + i, lanes), Load(sines + i, lanes));
            Store(x, head + i, lanes);
            Store(y, head + pairs + i, lanes);
          });
    } else {
      ForEachVector<kStep>(
          2 * pairs, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
            const Floats x = normed(i, lanes),
                         y = hn::Reverse2(Tag<float>(), x);
            Store(
                MulAdd(y, Load(sines + i, lanes), x * Load(cosines + i, lanes)),
                head + i, lanes);
          });
    }
    if (!kind.has_norm) return;
    ForEachVector<kStep>(
        heads_.size - 2 * pairs,
        [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
          Store(normed(2 * pairs + i, lanes), head + 2 * pairs + i, lanes);
        });
  }

  const Heads& heads_;
  Lines lines_;
  Kind queries_, keys_;
};

class FusedQkNormRopeKernel final : public Kernel<FusedQkNormRope> {
 public:
  explicit FusedQkNormRopeKernel(const Args& args)
      : caches_(CachePlans::Of(args)) {}

  Status Run(const Args& args) const override {
    const int64_t tokens = args.qkv.size(0), elements = args.qkv.numel();
    if (tokens == 0) return {};
    const Heads heads = Heads::Of(args);
    const int64_t worth = elements / kElementsPerThread;
    const int64_t tasks =
        worth < 2 ? 1 : std::min<int64_t>({worth, tokens, TeamSize()});
    Arena sizes;
    Lines(heads, sizes);
    INFINI_OPS_RETURN_IF_ERROR(RunTasks(
        tasks, elements, sizes.bytes(), [&](int64_t task, Arena arena) {
          VisitDataType<kHalfAndSingle>(args.qkv.dtype(), [&](auto dtype) {
            const NormAndRope<dtype()> update(heads, arena);
            const int64_t end = tokens * (task + 1) / tasks;
            for (int64_t i = tokens * task / tasks; i < end; ++i) update(i);
          });
        }));
    return caches_ ? WriteCaches(caches_->Jobs(args)) : Status();
  }

 private:
  std::optional<CachePlans> caches_;
};

INFINI_OPS_END_KERNEL
