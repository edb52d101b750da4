#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>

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
    int index;
  };

  Candidates(const Draws& draws, Arena& arena)
      : draws_(draws),
        logits_(arena.Take<float>(draws.tokens)),
        scratch_(arena.Take<float>(draws.tokens)),
        indexes_(arena.Take<int>(draws.tokens)) {}

  // Starts over with a row, and returns whether it has NaN.
  bool Reset(int64_t row) {
    count_ = draws_.tokens;
    const View1D logits = draws_.Logits(row);
    const V lowest = Splat<V>(Larger::kIdentity);
    V largest = lowest;
    auto nan = hn::MaskFalse(Tag<float>());
    Buffer buffer;
    for (int start = 0; start < count_; start += kBlock) {
      const int count = std::min<int>(kBlock, count_ - start);
      const float* block =
          AsArray<DataType::kFloat32>(logits.From(start), count, buffer);
      for (int i = 0; i < count; i += kStep) {
        const int lanes = std::min(kStep, count - i);
        V x = Load(block + i, lanes);
        nan = hn::Or(nan, hn::IsNaN(x));
        x = Select(hn::And(x == x, hn::FirstN(Tag<float>(), lanes)), x, lowest);
        largest = Maximum(largest, x);
        Store(x, &logits_[start + i], lanes);
      }
    }
    largest_ = hn::GetLane(Larger::OfLanes(largest));
    return !hn::AllFalse(Tag<float>(), nan);
  }

  uint64_t Mass() {
    const auto weight = [largest = Splat<V>(largest_), unit = draws_.unit](
                            V x) { return Weight(x, largest, unit); };
    Transform(weight, count_, Stores::kCached, scratch_, logits_);
    uint64_t mass = 0;
    for (int i = 0; i < count_; ++i) mass += WeightOf(i);
    return mass;
  }

  Token Pick(uint64_t point) const {
    int i = 0;
    for (; point >= WeightOf(i); ++i) point -= WeightOf(i);
    return {logits_[i], IndexOf(i)};
  }

  void KeepTop(int k) {
    // Split into groups, the row has k tokens no lower than the kth of the
    // groups' largest. That leaves few to search.
    const int64_t groups = hwy::RoundUpTo(int64_t{4} * k, 2 * kStep);
    if (2 * groups <= count_) {
      std::copy_n(logits_, groups, scratch_);
      for (int64_t start = groups; start < count_; start += groups) {
        Transform(Larger(), std::min(groups, count_ - start), Stores::kCached,
                  scratch_, scratch_, &logits_[start]);
      }
      KeepFrom(KthOfScratch(k, groups));
    }
    std::copy_n(logits_, count_, scratch_);
    KeepFrom(KthOfScratch(k, count_));
  }

  void KeepAbove(Token token) {
    token.logit == largest_ ? void(count_ = 0)
                            : KeepFrom(std::nextafter(token.logit, largest_));
  }

 private:
  uint64_t WeightOf(int i) const { return static_cast<int64_t>(scratch_[i]); }
  int IndexOf(int i) const { return count_ == draws_.tokens ? i : indexes_[i]; }

  float KthOfScratch(int k, int count) {
    std::nth_element(scratch_, &scratch_[k - 1], scratch_ + count,
                     std::greater());
    return scratch_[k - 1];
  }

  void KeepFrom(float least) {
    int kept = 0;
    for (int start = 0; start < count_; start += kStep) {
      const int lanes = std::min(kStep, count_ - start);
      if (hn::AllTrue(Tag<float>(),
                      Load(&logits_[start], lanes) < Splat<V>(least)))
        continue;
      for (int i = start; i < start + lanes; ++i) {
        indexes_[kept] = IndexOf(i);
        logits_[kept] = logits_[i];
        kept += logits_[i] >= least;
      }
    }
    count_ = kept;
  }

  const Draws& draws_;
  float* logits_;
  float* scratch_;  // After Mass, the weights.
  int* indexes_;    // Filled once a token is dropped.
  int count_ = 0;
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
