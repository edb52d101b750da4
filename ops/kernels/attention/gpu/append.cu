#include <cstdint>

#include "ops/kernels/attention/attention.h"
#include "ops/kernels/attention/gpu/kernels.h"
#include "platforms/gpu/element.cuh"
#include "platforms/gpu/math.cuh"
#include "platforms/portable/float8.h"

namespace infini::ops::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kTeam = 64;  // The threads that move one head of one token.
constexpr int kTeams = kThreads / kTeam;

// One head of a key, a value or a query.
struct Move {
  const char* from;
  int64_t from_stride;
  char* to;  // Null if it has no place.
  int64_t to_stride;
  int64_t size;
  int64_t position;  // Negative if it is not to be rotated.
  DataType to_dtype;
  float descale;
};

// A sequence has its keys' moves, then its values', then its queries'.
INFINI_OPS_HOST_DEVICE int64_t MovesPerSequence(const Attention& attention,
                                                const NewTokens& tokens) {
  return 2 * attention.new_keys * attention.kv_heads +
         (tokens.cosines ? attention.query_capacity * attention.heads : 0);
}

INFINI_OPS_INLINE Move FindMove(const Attention& attention,
                                const NewTokens& tokens, int64_t index,
                                int64_t number) {
  const Sequence sequence = attention.SequenceAt(index);
  const int64_t old_keys = sequence.keys - attention.new_keys;
  const int64_t position = sequence.first_key + old_keys;
  const int64_t key_moves = attention.new_keys * attention.kv_heads;
  if (number >= 2 * key_moves) {
    number -= 2 * key_moves;
    const int64_t query = number / attention.heads;
    const int64_t head = number % attention.heads;
    return {attention.q.At(index, query, head),
            attention.q.element_stride,
            attention.out.At(index, query, head),
            attention.out.element_stride,
            attention.head_size,
            tokens.queries_advance ? position + query : position,
            attention.dtype,
            1};
  }
  if (!sequence.is_valid) return {};
  const bool is_key = number < key_moves;
  if (!is_key) number -= key_moves;
  const int64_t token = number / attention.kv_heads;
  const int64_t head = number % attention.kv_heads;
  const KeyPlace place = attention.Locate(sequence, old_keys + token);
  if (place.page < 0) return {};
  const auto move = [&](const Strided& from, const Strided& to, int64_t size,
                        const Strided& descale) {
    return Move{
        from.At(index, token, head),
        from.element_stride,
        to.At(place.page, place.position, head),
        to.element_stride,
        size,
        is_key ? position + token : -1,
        attention.kv_dtype,
        descale ? *reinterpret_cast<const float*>(descale.At(index, 0, head))
                : 1};
  };
  return is_key ? move(tokens.k, attention.k, attention.head_size,
                       attention.k_descale)
                : move(tokens.v, attention.v, attention.value_size,
                       attention.v_descale);
}

// A thread takes both elements of a pair, so a query may be rotated in place.
template <class T>
INFINI_OPS_INLINE void Make(const Move& move, const NewTokens& tokens) {
  const auto from = [&](int64_t i) {
    return CastTo<float>(
        *reinterpret_cast<const T*>(move.from + i * move.from_stride));
  };
  const auto store = [&](int64_t i, float value) {
    char* const to = move.to + i * move.to_stride;
    if (move.descale != 1) value /= move.descale;
    if (move.to_dtype == DataType::kFloat8E4M3 ||
        move.to_dtype == DataType::kFloat8E5M2) {
      *to = Float8Format::Saturating(move.to_dtype).Encode(value);
    } else {
      *reinterpret_cast<T*>(to) = CastTo<T>(value);
    }
  };
  const bool has_angles =
      tokens.cosines && 0 <= move.position && move.position < tokens.positions;
  const int64_t pairs = has_angles ? tokens.pairs : 0;
  const int member = threadIdx.x % kTeam;
  for (int64_t pair = member; pair < pairs; pair += kTeam) {
    const auto angle = [&](const Strided& table) {
      return LoadAs<float, kFloats>(table.At(0, move.position, 0, pair),
                                    tokens.angle_dtype);
    };
    const int64_t i = tokens.interleaved ? 2 * pair : pair;
    const int64_t j = tokens.interleaved ? i + 1 : i + pairs;
    const float first = from(i), second = from(j);
    const float cosine = angle(tokens.cosines), sine = angle(tokens.sines);
    store(i, MulAdd(-second, sine, first * cosine));
    store(j, MulAdd(first, sine, second * cosine));
  }
  for (int64_t i = 2 * pairs + member; i < move.size; i += kTeam)
    store(i, from(i));
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    AppendKernel(Attention attention, NewTokens tokens) {
  vendor::GridDependencySync();
  const int64_t moves = MovesPerSequence(attention, tokens);
  for (int64_t number = blockIdx.x * kTeams + threadIdx.x / kTeam;
       number < attention.batch * moves; number += gridDim.x * kTeams) {
    const Move move =
        FindMove(attention, tokens, number / moves, number % moves);
    if (move.to) Make<T>(move, tokens);
  }
}

}  // namespace

Status AppendToCache(const Attention& attention, const NewTokens& tokens) {
  INFINI_OPS_RETURN_IF_ERROR(CheckComputeType(attention));
  if (tokens.cosines && attention.value_size > kWidestPass) {
    return InvalidArgument("`rotary_cos` needs heads of at most ", kWidestPass,
                           " elements on a GPU, got ", attention.value_size);
  }
  const int64_t moves = attention.batch * MovesPerSequence(attention, tokens);
  Status status;
  if (moves == 0) return status;
  VisitDataType<kHalfAndSingle>(attention.dtype, [&](auto dtype) {
    status =
        Launch(attention.device, AppendKernel<Element<decltype(dtype)::value>>,
               GridFor(DivideUp(moves, kTeams)), kThreads, attention, tokens);
  });
  return status;
}

}  // namespace infini::ops::gpu
