#include <algorithm>
#include <cmath>
#include <cstdint>

#include "ops/kernels/sampling/cpu/selection-inl.h"
#include "ops/top_k_top_p_sampling_from_logits/draw.h"
#include "platforms/cpu/tasks.h"
#include "platforms/cpu/transform-inl.h"

INFINI_OPS_BEGIN_KERNEL

class Candidates {
  using V = Vector<float>;
  static constexpr int kStep = kLanes<float>;

 public:
  struct Token {
    float logit;
    int64_t index;
  };

  Candidates(const Draws& draws, Arena& arena)
      : draws_(draws),
        kept_(draws.tokens, arena),
        weights_(arena.Take<float>(draws.tokens)) {}

  // Starts over with a row, and returns whether it has NaN.
  bool Reset(int64_t row) {
    float* const values = kept_.Reset();
    const View1D logits = draws_.Logits(row);
    const V lowest = Splat<V>(Larger::kIdentity);
    V largest = lowest;
    auto nan = hn::MaskFalse(Tag<float>());
    Buffer buffer;
    for (int start = 0; start < draws_.tokens; start += kBlock) {
      const int count = std::min<int>(kBlock, draws_.tokens - start);
      const float* block =
          AsArray<DataType::kFloat32>(logits.From(start), count, buffer);
      for (int i = 0; i < count; i += kStep) {
        const int lanes = std::min(kStep, count - i);
        V x = Load(block + i, lanes);
        nan = hn::Or(nan, hn::IsNaN(x));
        x = Select(hn::And(x == x, hn::FirstN(Tag<float>(), lanes)), x, lowest);
        largest = Maximum(largest, x);
        Store(x, &values[start + i], lanes);
      }
    }
    largest_ = hn::GetLane(Larger::OfLanes(largest));
    return !hn::AllFalse(Tag<float>(), nan);
  }

  uint64_t Mass() {
    const auto weight = [largest = Splat<V>(largest_), unit = draws_.unit](
                            V x) { return Weight(x, largest, unit); };
    Transform(weight, kept_.size(), Stores::kCached, weights_, kept_.values());
    uint64_t mass = 0;
    for (int i = 0; i < kept_.size(); ++i) mass += WeightOf(i);
    return mass;
  }

  Token Pick(uint64_t point) const {
    int i = 0;
    for (; point >= WeightOf(i); ++i) point -= WeightOf(i);
    return {kept_.values()[i], kept_.IndexOf(i)};
  }

  void KeepTop(int k) { kept_.KeepTop(k); }

  void KeepAbove(Token token) {
    token.logit == largest_
        ? kept_.Clear()
        : kept_.KeepFrom(std::nextafter(token.logit, largest_));
  }

 private:
  uint64_t WeightOf(int i) const { return static_cast<int64_t>(weights_[i]); }

  const Draws& draws_;
  Selection<float> kept_;
  float* weights_;  // Those of the last Mass.
  float largest_ = 0;
};

class TopKTopPSamplingFromLogitsKernel final : public Kernel<Sampling> {
 public:
  explicit TopKTopPSamplingFromLogitsKernel(const Args&) {}

  Status Run(const Args& args) const override {
    const Draws draws(args);
    Arena sizes;
    Candidates(draws, sizes);
    if (args.check_nan) INFINI_OPS_RETURN_IF_ERROR(CheckNan(draws, sizes));
    const int64_t count = args.out.size(0);
    return RunTasks(
        count, 1.0 * count * draws.tokens, sizes.bytes(),
        [&](int64_t draw, Arena arena) {
          Candidates candidates(draws, arena);
          const int64_t row = draws.RowOf(draw);
          candidates.Reset(row);
          int64_t token = draws.Draw(candidates, draw, row);
          Convert({reinterpret_cast<char*>(&token), 0, DataType::kInt64},
                  draws.out.From(draw), 1);
        });
  }

 private:
  static Status CheckNan(const Draws& draws, const Arena& sizes) {
    Scratch scratch(Scratch::kOfTasks);
    char* const memory = scratch.Reserve(sizes.bytes());
    if (!memory) return OutOfMemory(sizes.bytes());
    Arena arena(memory);
    Candidates candidates(draws, arena);
    for (int64_t row = 0; row < draws.rows; ++row) {
      if (candidates.Reset(row))
        return InvalidArgument("`logits` must have no NaN, got one in row ",
                               row);
    }
    return {};
  }
};

INFINI_OPS_END_KERNEL
