#include <algorithm>
#include <cstdint>

#include "ops/kernels/attention/attention.h"
#include "ops/kernels/attention/cpu/factors.h"
#include "platforms/cpu/convert.h"
#include "platforms/cpu/parallel.h"

namespace infini::ops::cpu {
namespace {

constexpr int64_t kChunk = 64;

// Stores `count` elements divided by `descale`. float8 saturates.
void Put(View1D from, View1D to, int64_t count, float descale) {
  if (descale == 1 && !IsFloat8(to.dtype)) return Convert(from, to, count);
  for (int64_t start = 0; start < count; start += kChunk) {
    const int64_t size = std::min(kChunk, count - start);
    if (IsFloat8(to.dtype)) {
      uint8_t codes[kChunk];
      Quantize(from.From(start), codes, size, descale,
               Float8Format::Saturating(to.dtype));
      Convert({reinterpret_cast<char*>(codes), 1, to.dtype}, to.From(start),
              size);
    } else {
      float values[kChunk];
      Convert(from.From(start), ViewOf(values), size);
      for (int64_t i = 0; i < size; ++i) values[i] /= descale;
      Convert(ViewOf(values), to.From(start), size);
    }
  }
}

// Rotates the first pairs of a head from one place to another.
void Rotate(const NewTokens& tokens, int64_t position, View1D from, View1D to,
            float descale) {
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
    Put(ViewOf(x), members(to, 0), count, descale);
    Put(ViewOf(y), members(to, second), count, descale);
  }
}

}  // namespace

Status AppendToCache(const Attention& a, const NewTokens& tokens) {
  if (!a.writes()) return {};
  const int64_t queries = tokens.cosines ? a.query_capacity : 0;
  const int64_t each = std::max(a.new_keys, queries);
  const auto line = [](const Strided& tensor, DataType dtype, int64_t outer,
                       int64_t position, int64_t head) {
    return View1D{tensor.At(outer, position, head), tensor.element_stride,
                  dtype};
  };
  const auto rotate_and_put = [&](View1D from, View1D to, int64_t position,
                                  float descale) {
    const int64_t rotated = 2 * tokens.pairs;
    Rotate(tokens, position, from, to, descale);
    Put(from.From(rotated), to.From(rotated), a.head_size - rotated, descale);
  };
  const auto append = [&](int64_t batch, int64_t token) {
    const Sequence sequence = a.SequenceAt(batch);
    const int64_t first_new = sequence.keys - a.new_keys;
    const int64_t start = sequence.first_key + first_new;
    for (int64_t head = 0; token < a.new_keys && head < a.kv_heads; ++head) {
      const auto [page, position] = a.Locate(sequence, first_new + token);
      if (page < 0) break;
      rotate_and_put(line(tokens.k, a.dtype, batch, token, head),
                     line(a.k, a.kv_dtype, page, position, head), start + token,
                     FactorOr(a.k_descale, batch, head, 1));
      Put(line(tokens.v, a.dtype, batch, token, head),
          line(a.v, a.kv_dtype, page, position, head), a.value_size,
          FactorOr(a.v_descale, batch, head, 1));
    }
    for (int64_t head = 0; token < queries && head < a.heads; ++head) {
      rotate_and_put(line(a.q, a.q_dtype, batch, token, head),
                     line(a.out, a.dtype, batch, token, head),
                     start + (tokens.queries_advance ? token : 0), 1);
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
