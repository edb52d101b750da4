#include <algorithm>
#include <cstdint>

#include "ops/kernels/attention/attention.h"
#include "platforms/cpu/convert.h"
#include "platforms/cpu/parallel.h"

namespace infini::ops::cpu {
namespace {

// Rotates the first pairs of a head from one place to another.
void Rotate(const NewTokens& tokens, int64_t position, View1D from, View1D to) {
  constexpr int64_t kChunk = 64;
  const int64_t step = tokens.interleaved ? 2 : 1;
  const int64_t second = tokens.interleaved ? 1 : tokens.pairs;
  for (int64_t start = 0; start < tokens.pairs; start += kChunk) {
    const int64_t count = std::min(kChunk, tokens.pairs - start);
    const auto members = [&](View1D head, int64_t offset) {
      return View1D{head.From(start * step + offset).data, head.stride * step,
                    head.dtype};
    };
    const auto angles = [&](const Strided& table) {
      return View1D{table.At(0, position, 0, start), table.element_stride,
                    tokens.angle_dtype};
    };
    float x[kChunk], y[kChunk], cosines[kChunk], sines[kChunk];
    Convert(members(from, 0), ViewOf(x), count);
    Convert(members(from, second), ViewOf(y), count);
    Convert(angles(tokens.cosines), ViewOf(cosines), count);
    Convert(angles(tokens.sines), ViewOf(sines), count);
    for (int64_t i = 0; i < count; ++i) {
      const float turned = x[i] * cosines[i] - y[i] * sines[i];
      y[i] = x[i] * sines[i] + y[i] * cosines[i];
      x[i] = turned;
    }
    Convert(ViewOf(x), members(to, 0), count);
    Convert(ViewOf(y), members(to, second), count);
  }
}

}  // namespace

Status AppendToCache(const Attention& a, const NewTokens& tokens) {
  if (!a.writes()) return {};
  const int64_t queries = tokens.cosines ? a.query_capacity : 0;
  const int64_t each = std::max(a.new_keys, queries);
  const auto move = [&](const Strided& from, char* source, const Strided& to,
                        char* target, bool rotates, int64_t position) {
    const View1D in{source, from.element_stride, a.dtype};
    const View1D out{target, to.element_stride, a.dtype};
    const int64_t rotated = rotates ? 2 * tokens.pairs : 0;
    if (rotated > 0) Rotate(tokens, position, in, out);
    Convert(in.From(rotated), out.From(rotated), a.head_size - rotated);
  };
  const auto append = [&](int64_t batch, int64_t token) {
    const Sequence sequence = a.SequenceAt(batch);
    const int64_t first_new = sequence.keys - a.new_keys;
    const int64_t start = sequence.first_key + first_new;
    for (int64_t head = 0; token < a.new_keys && head < a.kv_heads; ++head) {
      const auto [page, position] = a.Locate(sequence, first_new + token);
      move(tokens.k, tokens.k.At(batch, token, head), a.k,
           a.k.At(page, position, head), true, start + token);
      move(tokens.v, tokens.v.At(batch, token, head), a.v,
           a.v.At(page, position, head), false, 0);
    }
    for (int64_t head = 0; token < queries && head < a.heads; ++head) {
      move(a.q, a.q.At(batch, token, head), a.out, a.out.At(batch, token, head),
           true, start + (tokens.queries_advance ? token : 0));
    }
  };
  ParallelFor(a.batch * each, (a.heads + 2 * a.kv_heads) * a.head_size,
              [&](int64_t begin, int64_t end) {
                for (int64_t i = begin; i < end; ++i)
                  append(i / each, i % each);
              });
  return {};
}

}  // namespace infini::ops::cpu
