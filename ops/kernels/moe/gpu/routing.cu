// A warp has one token. It finds each choice's place by counting what ranks
// higher, which unlike k reductions in a row is no long chain.

#include <cstdint>

#include "ops/kernels/moe/chooser.h"
#include "platforms/gpu/element.cuh"
#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/math.cuh"
#include "platforms/gpu/pack.cuh"

namespace infini::ops::gpu {
namespace {

constexpr int kWarp = vendor::kWarpWidth;

// Of a block. Shared memory has no room for more.
constexpr int TokensFor(int experts) { return experts <= 512 ? 4 : 2; }

// A lane's floats, which are each kWarp'th. They are read at once, and widened
// when they are needed.
template <int kOwn>
class OwnFloats {
 public:
  INFINI_OPS_INLINE OwnFloats(View1D view, int count) : dtype_(view.dtype) {
    if (dtype_ == DataType::kFloat32) {
      Read<uint32_t>(view.From(Lane()), count);
    } else {
      Read<uint16_t>(view.From(Lane()), count);
    }
  }

  INFINI_OPS_INLINE float operator[](int i) const {
    const float half = CastTo<float>(
        BitCast<vendor::Float16>(static_cast<uint16_t>(bits_[i])));
    const int shift = dtype_ == DataType::kFloat32 ? 0 : 16;
    return dtype_ == DataType::kFloat16 ? half
                                        : BitCast<float>(bits_[i] << shift);
  }

 private:
  template <class Bits>
  INFINI_OPS_INLINE void Read(View1D own, int count) {
#pragma unroll
    for (int i = 0; i < kOwn; ++i, own = own.From(kWarp))
      bits_[i] = i * kWarp + Lane() < count ? ReadAt<Bits>(own.data) : 0;
  }

  DataType dtype_;
  uint32_t bits_[kOwn];
};

// Turns logits into scores. Those past the experts are -inf.
template <int kOwn>
INFINI_OPS_INLINE void Score(Scoring scoring, float (&scores)[kOwn]) {
  if (scoring == Scoring::kSigmoid) {
#pragma unroll
    for (float& score : scores) score = Divide(1.0f, 1 + Exp(-score));
  }
  if (scoring != Scoring::kSoftmax) return;
  float largest = -INFINITY, sum = 0;
#pragma unroll
  for (const float score : scores) largest = Maximum(largest, score);
  largest = AcrossLanes(largest, Larger());
#pragma unroll
  for (float& score : scores) sum += score = Exp(score - largest);
  sum = AcrossLanes(sum, Plus());
#pragma unroll
  for (float& score : scores) score = Divide(score, sum);
}

// What a warp has of shared memory. A union's arrays serve one after the
// other.
template <int kExperts>
struct alignas(kPackBytes) Scratch {
  union {
    uint64_t group_ranks[kExperts], candidates[kExperts];
  };
  uint64_t lane_ranks[kWarp];
  float scores[kExperts];
  union {
    float keys[kExperts], weights[kExperts];
  };
  int chosen[kExperts];
  uint64_t least_rank;
  int candidate_count;
};

// `ranks` is aligned, and has room for a multiple of four.
INFINI_OPS_INLINE int CountAbove(uint64_t rank, const uint64_t* ranks,
                                 int count) {
  int above = 0;
#pragma unroll 1
  for (int first = 0; first < count; first += 4) {
    const auto pack = Pack<uint64_t, 4>::Load(ranks + first);
#pragma unroll
    for (int i = 0; i < 4; ++i) above += first + i < count && pack[i] > rank;
  }
  return above;
}

// Makes the keys of the groups that are not kept NaN. A team of 2^`team_bits`
// lanes takes a group.
template <int kExperts>
INFINI_OPS_INLINE void DropGroups(const Chooser& chooser, int team_bits,
                                  Scratch<kExperts>& shared) {
  const int team = 1 << team_bits, size = chooser.group_size;
  const auto for_each_key = [&](int group, auto visit) {
    float* const keys = shared.keys + group * size;
    const int end = group < chooser.groups ? size : 0;
#pragma unroll 4
    for (int i = Lane() & (team - 1); i < end; i += team) visit(keys[i]);
  };
  __syncthreads();
#pragma unroll 1
  for (int first = 0; first < chooser.groups; first += kWarp) {
    const int group = first + (Lane() >> team_bits);
    BestTwo two;
    for_each_key(group, [&](float key) { two.Add(key); });
#pragma unroll 1
    for (int mask = 1; mask < team; mask *= 2) {
      const float second = vendor::ShuffleXor(two.second, mask);
      two.Add(vendor::ShuffleXor(two.best, mask));
      two.Add(second);
    }
    if (group < chooser.groups && (Lane() & (team - 1)) == 0)
      shared.group_ranks[group] = RankOf(chooser.GroupKey(two), group);
  }
  __syncthreads();
#pragma unroll 1
  for (int group = Lane() >> team_bits; group < chooser.groups;
       group += kWarp) {
    if (CountAbove(shared.group_ranks[group], shared.group_ranks,
                   chooser.groups) >= chooser.kept_groups)
      for_each_key(group, [](float& key) { key = NAN; });
  }
  __syncthreads();
}

// Sets `chosen` and `weights`, from the ranks of the lane's experts.
template <int kExperts, int kOwn>
INFINI_OPS_INLINE void ChooseBest(int topk, const uint64_t (&ranks)[kOwn],
                                  Scratch<kExperts>& shared) {
  const auto offer = [&](uint64_t rank, int place) {
    if (place >= topk) return;
    shared.chosen[place] = IndexOf(rank);
    shared.weights[place] = Chooser::WeightOf(shared.scores[IndexOf(rank)]);
  };
  uint64_t best = 0;
#pragma unroll
  for (const uint64_t rank : ranks) best = rank > best ? rank : best;
  shared.lane_ranks[Lane()] = best;
  if (Lane() == 0) shared.least_rank = shared.candidate_count = 0;
  __syncthreads();
  const auto others = Pack<uint64_t, kWarp>::Load(shared.lane_ranks);
  int above[4] = {};
#pragma unroll
  for (int i = 0; i < kWarp; ++i) above[i % 4] += others[i] > best;
  const int place = above[0] + above[1] + above[2] + above[3];
  if constexpr (kOwn == 1) {
    offer(best, place);
  } else {
    // k experts rank at least as high as the best of the k'th lane, and seldom
    // many more.
    if (place == topk - 1) shared.least_rank = best;
    __syncthreads();
    const uint64_t least = shared.least_rank;
    int count = 0;
#pragma unroll
    for (const uint64_t rank : ranks) count += rank >= least;
    int at = count > 0 ? atomicAdd(&shared.candidate_count, count) : 0;
#pragma unroll
    for (const uint64_t rank : ranks) {
      if (rank >= least) shared.candidates[at++] = rank;
    }
    __syncthreads();
    count = shared.candidate_count;
#pragma unroll 1
    for (int i = Lane(); i < count; i += kWarp) {
      const uint64_t rank = shared.candidates[i];
      offer(rank, CountAbove(rank, shared.candidates, count));
    }
  }
  __syncthreads();
}

// For up to kExperts.
template <int kExperts>
__global__ void __launch_bounds__(TokensFor(kExperts) * kWarp)
    ChooseForTokens(const Chooser chooser, const int team_bits) {
  constexpr int kOwn = kExperts / kWarp, kTokens = TokensFor(kExperts);
  __shared__ Scratch<kExperts> of_tokens[kTokens];
  Scratch<kExperts>& shared = of_tokens[threadIdx.x / kWarp];
  const uint32_t own_token = blockIdx.x * kTokens + threadIdx.x / kWarp;
  const uint32_t last_token = chooser.tokens - 1;
  const uint32_t token = own_token < last_token ? own_token : last_token;
  const int experts = chooser.experts;
  vendor::GridDependencySync();
  const OwnFloats<kOwn> logits(chooser.logits[token], experts);
  const OwnFloats<kOwn> bias(chooser.bias, chooser.bias.data ? experts : 0);
  const bool is_padding = chooser.IsPadding(token);

  float scores[kOwn], keys[kOwn];
  const auto for_own = [](auto visit) {
#pragma unroll
    for (int i = 0; i < kOwn; ++i) visit(i, i * kWarp + Lane());
  };
  for_own([&](int i, int expert) {
    scores[i] = expert < experts ? logits[i] : -INFINITY;
  });
  Score(chooser.scoring, scores);
  for_own([&](int i, int expert) {
    shared.scores[expert] = scores[i];
    keys[i] = expert < experts ? KeyOf(scores[i], bias[i]) : NAN;
  });
  if (chooser.kept_groups < chooser.groups) {
    for_own([&](int i, int expert) { shared.keys[expert] = keys[i]; });
    DropGroups(chooser, team_bits, shared);
    for_own([&](int i, int expert) { keys[i] = shared.keys[expert]; });
  }
  uint64_t ranks[kOwn];
  for_own([&](int i, int expert) { ranks[i] = RankOf(keys[i], expert); });
  ChooseBest(chooser.topk, ranks, shared);

  if (own_token != token) return;
  float total = 0;
#pragma unroll 1
  for (int first = 0; first < chooser.topk; first += 8) {
    const auto pack = Pack<float, 8>::Load(shared.weights + first);
#pragma unroll
    for (int i = 0; i < 8; ++i) total += first + i < chooser.topk ? pack[i] : 0;
  }
#pragma unroll 1
  for (int j = Lane(); j < chooser.topk; j += kWarp) {
    chooser.Write(token, j, is_padding ? -1 : shared.chosen[j],
                  shared.weights[j], total);
  }
}

template <int kExperts>
Status LaunchFor(int device, const Chooser& chooser) {
  if constexpr (kExperts < kMostExperts) {
    if (chooser.experts > kExperts)
      return LaunchFor < kExperts<128 ? 128 : 2 * kExperts>(device, chooser);
  }
  int team_bits = 0;
  while (chooser.groups << (team_bits + 1) <= kWarp) ++team_bits;
  return Launch(device, ChooseForTokens<kExperts>,
                DivideUp(chooser.tokens, TokensFor(kExperts)),
                TokensFor(kExperts) * kWarp, chooser, team_bits);
}

}  // namespace

Status ChooseExperts(const Routing& routing) {
  const Chooser chooser(routing);
  if (chooser.tokens == 0) return {};
  return LaunchFor<kWarp>(routing.logits.device().index(), chooser);
}

}  // namespace infini::ops::gpu
