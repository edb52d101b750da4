// What the first kernel of the chunked scan leaves for the second, for each
// chunk and head. None of it depends on the state.
//
// Q, K and V have a row for each of the chunk's tokens, as they are in memory.
// `*` multiplies each row by its token's factor. From the state S before it:
//
//   U   = V                                      in Mamba, or
//   U   = inverse (beta * V + recall * K S^T)    in the delta rule
//   out = from_start * Q S^T + scores U
//   S   = decay S + (to_end * U)^T K

#ifndef INFINI_OPS_OPS_KERNELS_RECURRENT_SM80_CHUNK_RECORD_CUH_
#define INFINI_OPS_OPS_KERNELS_RECURRENT_SM80_CHUNK_RECORD_CUH_

#include <cstdint>
#include <type_traits>

#include "ops/kernels/recurrent/gpu/rules.cuh"
#include "ops/kernels/recurrent/sm80/chunk_tiles.cuh"
#include "platforms/nvidia/mma.cuh"

INFINI_OPS_BEGIN_KERNEL

// A lower triangular matrix from tokens to tokens, in a half type.
class Triangle {
 public:
  // Each lane gives its token's column.
  template <class T>
  INFINI_OPS_INLINE void Store(const float (&column)[kChunkTokens]) {
#pragma unroll
    for (int i = 0; i < kChunkTokens; i += 8) {
      const auto pair = [&](int k) {
        return vendor::RoundPair<T>(column[i + k], column[i + k + 1]);
      };
      if (Lane() / 16 <= i / 16) {
        blocks_[i / 16 + Lane() / 16][i % 16 * 2 + Lane() % 16] = {
            pair(0), pair(2), pair(4), pair(6)};
      }
    }
  }

  // Adds `a * transpose(this)` to `sums`, from shared memory.
  template <class T>
  INFINI_OPS_INLINE void AddProduct(TokenFragment& sums,
                                    const TokenOperand& a) const {
#pragma unroll
    for (int block = 0; block < 3; ++block) {
      const int down = block > 0, across = block - down;
      uint32_t b[4];
      vendor::LoadMatrices</*kTransposed=*/true>(
          b, vendor::SharedAddress(&blocks_[block][Lane()]));
      vendor::Mma<T>(sums.From(down * 16), a[across], b[0], b[1]);
      vendor::Mma<T>(sums.From(down * 16 + 8), a[across], b[2], b[3]);
    }
  }

 private:
  // The three of 16 x 16 that are not zero. A pack is 8 rows of a column.
  uint4 blocks_[3][vendor::kWarpWidth];
};

struct alignas(32) SelectiveRecord {
  Triangle scores;
  float from_start[kChunkTokens], to_end[kChunkTokens];
  float decay;
};

struct DeltaRecord : SelectiveRecord {
  Triangle inverse;
  float beta[kChunkTokens], recall[kChunkTokens];
};

template <class Rule>
using RecordOf =
    std::conditional_t<kIsDeltaRule<Rule>, DeltaRecord, SelectiveRecord>;

INFINI_OPS_END_KERNEL

#endif  // INFINI_OPS_OPS_KERNELS_RECURRENT_SM80_CHUNK_RECORD_CUH_
