// Each format's tensors, checked and described as a Checkpoint.

#ifndef INFINI_OPS_OPS_PACK_WEIGHT_FORMATS_H_
#define INFINI_OPS_OPS_PACK_WEIGHT_FORMATS_H_

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "ops/pack_weight/stored_tensors.h"
#include "platforms/portable/rounding.h"

namespace infini::ops::formats {

using Name = StoredTensors::Name;

inline constexpr DataTypeSet kWords = {DataType::kInt32};
inline constexpr DataTypeSet kBytes = {DataType::kUInt8};
inline constexpr DataTypeSet kSignedBytes = {DataType::kInt8};
inline constexpr DataTypeSet kE4M3 = {DataType::kFloat8E4M3};
inline constexpr DataTypeSet kIndexes = {DataType::kInt32, DataType::kInt64};

// Returns the bits at which `count` values fill the `words` of `name`.
inline StatusOr<int> BitsOf(const StoredTensors& t, Name name, int64_t words,
                            int64_t count) {
  for (const int bits : {4, 8}) {
    if (t.args.bits.value_or(bits) == bits &&
        DivideUp(count, 32 / bits) == words)
      return bits;
  }
  return InvalidArgument("`", name, "` must hold ", count, " values of ",
                         t.args.bits ? *t.args.bits == 4 ? "4" : "8" : "4 or 8",
                         " bits along its packed dimension, got shape ",
                         t[name].shape());
}

// Groups are of equal size, or a power of two with a shorter last one. Only
// GPTQ has real checkpoints that both rules fit.
inline StatusOr<int64_t> GroupSizeOf(const StoredTensors& t, Name scales,
                                     int64_t k, int64_t groups) {
  const int64_t whole = std::max<int64_t>(k, 1),
                count = std::max<int64_t>(groups, 1);
  int64_t power = 1;
  while (DivideUp(k, power) > count) power *= 2;
  int64_t size = whole % count ? power : whole / count;
  if (!t.args.group_size && t.args.format.substr(0, 4) == "gptq" && count > 1 &&
      size != power && DivideUp(k, power) == count) {
    if (!t.Has("g_idx")) {
      return InvalidArgument(
          "`group_size` or `g_idx` must be given, since groups of ", size,
          " and of ", power, " both fit `scales`");
    }
    size = power;
  }
  size = t.args.group_size == -1 ? whole : t.args.group_size.value_or(size);
  if (k == 0 || (size > 0 && (k - 1) / size + 1 == groups))
    return std::clamp<int64_t>(size, 1, whole);
  return InvalidArgument("`", scales, "` must have a scale for each group of ",
                         k, " columns",
                         t.args.group_size ? " by `group_size`" : "",
                         ", got shape ", t[scales].shape());
}

// Starts a checkpoint whose tiles are as deep as its groups allow.
template <class LayoutOf>
Checkpoint Grouped(LayoutOf layout_of, int64_t n, int64_t k, int64_t groups,
                   int64_t group_size) {
  const bool is_deep = k % 128 == 0 && group_size % 128 == 0;
  return {layout_of(is_deep ? 128 : 32), n, k, groups, group_size};
}

inline Checkpoint Blocked(const WeightLayout& layout, int64_t n, int64_t k) {
  return {layout, n, k, k / layout.group, layout.group};
}

inline StatusOr<Checkpoint> Integers(const StoredTensors& t, int bits,
                                     int64_t n, int64_t k, Name scales,
                                     int64_t groups) {
  INFINI_OPS_ASSIGN_OR_RETURN(size, GroupSizeOf(t, scales, k, groups));
  return Grouped([&](int depth) { return layouts::Integers(bits, depth); }, n,
                 k, groups, size);
}

inline Status ReadGroupsOfColumns(const StoredTensors& t, Name name,
                                  Checkpoint& c) {
  if (!t.Has(name)) return {};
  INFINI_OPS_ASSIGN_OR_RETURN(groups, t.ReadTransposed(name, kIndexes, {c.k}));
  c.column_groups = groups;
  c.is_reordered = true;
  return {};
}

// AWQ and GPTQ have the same scales and zero points, with N last.
inline Status ReadScalesAndZeros(const StoredTensors& t,
                                 StoredCodes::Packing packing, Checkpoint& c) {
  const int bits = c.layout.bits;
  INFINI_OPS_ASSIGN_OR_RETURN(
      scales, t.ReadTransposed("scales", kHalfAndSingle, {c.groups, c.n}));
  INFINI_OPS_ASSIGN_OR_RETURN(
      zeros,
      t.ReadTransposed("qzeros", kWords, {c.groups, DivideUp(c.n, 32 / bits)}));
  c.scales = scales;
  c.zeros = {zeros, bits, packing};
  return {};
}

inline StatusOr<Checkpoint> Awq(StoredTensors& t) {
  INFINI_OPS_RETURN_IF_ERROR(t.Expect({"qweight", "scales", "qzeros"}));
  const int64_t k = t.SizeOf("qweight", -2), words = t.SizeOf("qweight", -1);
  const int64_t n = t.SizeOf("scales", -1);
  INFINI_OPS_ASSIGN_OR_RETURN(bits, BitsOf(t, "qweight", words, n));
  INFINI_OPS_ASSIGN_OR_RETURN(
      c, Integers(t, bits, n, k, "scales", t.SizeOf("scales", -2)));
  INFINI_OPS_ASSIGN_OR_RETURN(codes,
                              t.ReadTransposed("qweight", kWords, {k, words}));
  c.codes = {codes, bits, StoredCodes::kAlongNEvenFirst};
  INFINI_OPS_RETURN_IF_ERROR(ReadScalesAndZeros(t, c.codes.packing, c));
  return c;
}

inline StatusOr<Checkpoint> Gptq(StoredTensors& t) {
  INFINI_OPS_RETURN_IF_ERROR(
      t.Expect({"qweight", "scales"}, {"qzeros", "g_idx"}));
  const int64_t words = t.SizeOf("qweight", -2), n = t.SizeOf("qweight", -1);
  INFINI_OPS_ASSIGN_OR_RETURN(
      bits, t.Has("g_idx") ? BitsOf(t, "qweight", words, t.SizeOf("g_idx", -1))
            : t.Has("qzeros") ? BitsOf(t, "qzeros", t.SizeOf("qzeros", -1), n)
                              : StatusOr<int>(t.args.bits.value_or(4)));
  const int64_t k = t.Has("g_idx") ? t.SizeOf("g_idx", -1) : words * 32 / bits;
  INFINI_OPS_ASSIGN_OR_RETURN(
      c, Integers(t, bits, n, k, "scales", t.SizeOf("scales", -2)));
  INFINI_OPS_ASSIGN_OR_RETURN(codes,
                              t.ReadTransposed("qweight", kWords, {words, n}));
  c.codes = {codes, bits, StoredCodes::kAlongK};
  c.zero_bias = t.args.format == "gptq";  // It stores one less.
  INFINI_OPS_RETURN_IF_ERROR(ReadScalesAndZeros(t, StoredCodes::kAlongN, c));
  INFINI_OPS_RETURN_IF_ERROR(ReadGroupsOfColumns(t, "g_idx", c));
  return c;
}

inline StatusOr<Checkpoint> CompressedTensors(StoredTensors& t) {
  const bool is_packed = !t.Has("weight");
  const Name name = is_packed ? "weight_packed" : "weight";
  INFINI_OPS_RETURN_IF_ERROR(
      t.Expect({name, "weight_scale"}, {"weight_zero_point", "weight_g_idx",
                                        "input_scale", "input_zero_point"}));
  const int64_t n = t.SizeOf(name, -2), words = t.SizeOf(name, -1);
  const int64_t k = !is_packed ? words
                    : t.args.weight_shape.empty()
                        ? words * 32 / t.args.bits.value_or(4)
                        : t.args.weight_shape.back();
  INFINI_OPS_ASSIGN_OR_RETURN(
      bits, is_packed ? BitsOf(t, name, words, k) : StatusOr<int>(8));
  const bool has_groups = t["weight_scale"].rank() == t[name].rank();
  const int64_t groups = has_groups ? t.SizeOf("weight_scale", -1) : 1;
  INFINI_OPS_ASSIGN_OR_RETURN(c,
                              Integers(t, bits, n, k, "weight_scale", groups));
  INFINI_OPS_ASSIGN_OR_RETURN(
      codes, t.Read(name, is_packed ? kWords : kSignedBytes, {n, words}));
  INFINI_OPS_ASSIGN_OR_RETURN(scales, t.ReadFactors("weight_scale", n, groups));
  // Early releases left the zero points unpacked.
  const bool are_words = t["weight_zero_point"].dtype() == DataType::kInt32;
  INFINI_OPS_ASSIGN_OR_RETURN(
      zeros, are_words
                 ? t.Read("weight_zero_point", kWords,
                          {DivideUp(n, 32 / bits), groups})
                 : t.ReadFactors("weight_zero_point", n, groups, kSignedBytes));
  c.codes = {codes, bits, StoredCodes::kAlongK};
  c.scales = scales;
  c.zeros = {zeros, are_words ? bits : 8, StoredCodes::kAlongN};
  c.zero_bias = !are_words && bits == 4 ? 8 : 0;
  INFINI_OPS_RETURN_IF_ERROR(ReadGroupsOfColumns(t, "weight_g_idx", c));
  return c;
}

inline StatusOr<Checkpoint> Fp8(StoredTensors& t) {
  constexpr int kBlock = 128;
  const Name name =
      t.Has("weight_scale_inv") ? "weight_scale_inv" : "weight_scale";
  INFINI_OPS_RETURN_IF_ERROR(t.Expect({"weight", name}, {"input_scale"}));
  const int64_t n = t.SizeOf("weight", -2), k = t.SizeOf("weight", -1);
  const bool is_matrix = t[name].rank() == t["weight"].rank();
  const int64_t down = is_matrix ? t.SizeOf(name, -2) : n;
  const bool has_groups = is_matrix && t.SizeOf(name, -1) != 1;
  const bool has_blocks = down != n && (has_groups || down != 1);
  Checkpoint c =
      Grouped(layouts::Float8, n, k, has_groups ? DivideUp(k, kBlock) : 1,
              has_groups ? kBlock : std::max<int64_t>(k, 1));
  c.scale_rows = has_blocks ? kBlock : 1;
  INFINI_OPS_ASSIGN_OR_RETURN(codes, t.Read("weight", kE4M3, {n, k}));
  INFINI_OPS_ASSIGN_OR_RETURN(
      scales, t.ReadFactors(name, DivideUp(n, c.scale_rows), c.groups));
  c.codes = {codes, 8, StoredCodes::kAlongK};
  c.scales = scales;
  return c;
}

// MXFP4 and NVFP4 both have two codes in a byte, and a byte for each group.
inline StatusOr<Checkpoint> Fp4(const StoredTensors& t,
                                const WeightLayout& layout, Name codes_name,
                                Name scales_name, DataTypeSet scale_dtypes) {
  const bool is_split = codes_name == "blocks";
  const int64_t n = t.SizeOf(codes_name, -2 - is_split);
  const int64_t bytes =
      t.SizeOf(codes_name, -1 - is_split) * (is_split ? 16 : 1);
  Checkpoint c = Blocked(layout, n, RoundUp(2 * bytes, layout.group));
  INFINI_OPS_ASSIGN_OR_RETURN(codes,
                              t.Read(codes_name, kBytes,
                                     is_split ? Tensor::Shape{n, c.groups, 16}
                                              : Tensor::Shape{n, c.k / 2}));
  INFINI_OPS_ASSIGN_OR_RETURN(scales,
                              t.Read(scales_name, scale_dtypes, {n, c.groups}));
  c.codes = {codes, 4, StoredCodes::kAlongK};
  c.group_scales = scales;
  return c;
}

inline StatusOr<Checkpoint> Mxfp4(StoredTensors& t) {
  const bool is_split = !t.Has("weight_packed");
  const Name codes = is_split ? "blocks" : "weight_packed";
  const Name scales = is_split ? "scales" : "weight_scale";
  INFINI_OPS_RETURN_IF_ERROR(t.Expect({codes, scales}, {}, 2 + is_split));
  return Fp4(t, layouts::kMxfp4, codes, scales, kBytes);
}

inline StatusOr<Checkpoint> Nvfp4(StoredTensors& t) {
  const bool divides = t.Has("weight_packed");
  const Name codes = divides ? "weight_packed" : "weight";
  const Name scale = divides ? "weight_global_scale" : "weight_scale_2";
  INFINI_OPS_RETURN_IF_ERROR(t.Expect({codes, "weight_scale", scale},
                                      {"input_scale", "input_global_scale"}));
  INFINI_OPS_ASSIGN_OR_RETURN(
      c, Fp4(t, layouts::kNvfp4, codes, "weight_scale", kE4M3));
  INFINI_OPS_ASSIGN_OR_RETURN(scales, t.ReadFactors(scale, c.n, 1));
  c.scales = scales;
  c.divides = divides;
  return c;
}

inline StatusOr<Checkpoint> Gguf(StoredTensors& t, const WeightLayout& layout) {
  INFINI_OPS_RETURN_IF_ERROR(t.Expect({"blocks"}));
  const int64_t n = t.SizeOf("blocks", -2), bytes = t.SizeOf("blocks", -1);
  const int block = GgufBlock::BytesOf(layout);
  if (bytes % block != 0) {
    return InvalidArgument("`blocks` must have rows of whole blocks of ", block,
                           " bytes in format '", t.args.format, "', got shape ",
                           t["blocks"].shape());
  }
  Checkpoint c = Blocked(layout, n, bytes / block * layout.depth);
  INFINI_OPS_ASSIGN_OR_RETURN(blocks, t.Read("blocks", kBytes, {n, bytes}));
  c.codes.elements = blocks;
  return c;
}

inline StatusOr<Checkpoint> Read(StoredTensors& t) {
  const std::string_view format = t.args.format;
  INFINI_OPS_RETURN_IF_ERROR(CheckChoice(
      "format", format,
      {"awq", "gptq", "gptq_v2", "compressed-tensors", "fp8", "mxfp4", "nvfp4",
       "q4_0", "q5_0", "q8_0", "q4_k", "q5_k", "q6_k"}));
  if (format == "awq") return Awq(t);
  if (format == "gptq" || format == "gptq_v2") return Gptq(t);
  if (format == "compressed-tensors") {  // It has the float formats too.
    if (t["weight"].dtype() == DataType::kFloat8E4M3) return Fp8(t);
    if (t["weight_packed"].dtype() != DataType::kUInt8)
      return CompressedTensors(t);
    return t["weight_scale"].dtype() == DataType::kUInt8 ? Mxfp4(t) : Nvfp4(t);
  }
  if (format == "fp8") return Fp8(t);
  if (format == "mxfp4") return Mxfp4(t);
  if (format == "nvfp4") return Nvfp4(t);
  if (format == "q4_k") return Gguf(t, layouts::kQ4K);
  if (format == "q5_k") return Gguf(t, layouts::kQ5K);
  if (format == "q6_k") return Gguf(t, layouts::kQ6K);
  return Gguf(t, layouts::Symmetric(format[1] - '0'));
}

}  // namespace infini::ops::formats

#endif  // INFINI_OPS_OPS_PACK_WEIGHT_FORMATS_H_
