#include "weights.h"

#include <fcntl.h>
#include <infini/ops/cast.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <memory>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "settings.h"

namespace generate {
namespace {

namespace fs = std::filesystem;

std::set<fs::path> FilesOf(const fs::path& folder) {
  if (exists(folder / "adapter_config.json"))
    Fail("adapter_config.json is not supported: merge the adapter first");
  const fs::path single = folder / "model.safetensors";
  const fs::path index = folder / "model.safetensors.index.json";
  if (exists(single) || !exists(index)) return {single};
  std::set<fs::path> shards;
  for (const Json& shard : Settings(index).Take("weight_map")) {
    if (!shard.is_string()) Fail("`weight_map` must name files, got ", shard);
    shards.insert(folder / shard.get<std::string>());
  }
  return shards;
}

// The file stays mapped for as long as a copy of `memory` lives.
struct MappedFile {
  std::string_view bytes;
  std::shared_ptr<const void> memory;
};

MappedFile Map(const fs::path& path) {
  const int file = open(path.c_str(), O_RDONLY);
  if (file < 0) Fail("cannot read ", path);
  const size_t size = lseek(file, 0, SEEK_END);
  void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  if (data == MAP_FAILED) Fail("cannot map the ", size, " bytes of ", path);
  return {{static_cast<const char*>(data), size},
          {data, [size](void* start) { munmap(start, size); }}};
}

// Removes the first `count` bytes, and returns them.
std::string_view Consume(std::string_view& bytes, size_t count,
                         const fs::path& path) {
  if (count > bytes.size()) Fail(path, " is truncated");
  const std::string_view first = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return first;
}

struct Entry {
  std::string name;
  ops::DataType dtype;
  std::vector<uint32_t> shape;
};

// A tensor's first byte, and the one after its last.
using Offsets = std::pair<size_t, size_t>;

ops::DataType DataTypeOf(const std::string& name, const Json& dtype) {
  if (dtype == "F32") return ops::DataType::kFloat32;
  if (dtype == "BF16") return ops::DataType::kBFloat16;
  if (dtype == "F16") return ops::DataType::kFloat16;
  Fail(name, " must be F32, BF16 or F16, got ", dtype);
}

std::multimap<Offsets, Entry> ParseHeader(std::string_view text,
                                          const fs::path& path) try {
  const Json header = Json::parse(text);
  std::multimap<Offsets, Entry> entries;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    entries.emplace(
        entry.at("data_offsets").get<Offsets>(),
        Entry{name, DataTypeOf(name, entry.at("dtype")), entry.at("shape")});
  }
  return entries;
} catch (const Json::exception& error) {
  Fail(path, " has a bad header: ", error.what());
}

}  // namespace

Weights::Weights(const fs::path& folder, std::optional<ops::DataType> dtype)
    : dtype_(dtype) {
  for (const fs::path& path : FilesOf(folder)) AddFile(path);
}

// A file has its header's size, the header, and then the tensors with no gaps.
void Weights::AddFile(const fs::path& path) {
  auto [bytes, memory] = Map(path);
  uint64_t header_size;
  std::memcpy(&header_size, Consume(bytes, 8, path).data(), 8);
  const std::string_view header = Consume(bytes, header_size, path);

  size_t end = 0;
  for (const auto& [offsets, entry] : ParseHeader(header, path)) {
    double size = ops::SizeOf(entry.dtype);  // An integer could wrap around.
    for (const uint32_t extent : entry.shape) size *= extent;
    if (offsets.first != end || offsets.second - end != size)
      Fail(path, " has wrong `data_offsets` for ", entry.name);
    const char* data = Consume(bytes, offsets.second - end, path).data();
    const Array tensor({data, entry.shape, entry.dtype}, memory);
    if (!tensors_.emplace(entry.name, tensor).second)
      Fail(entry.name, " is in two shards");
    end = offsets.second;
  }
  if (!bytes.empty()) Fail(path, " has bytes after its last tensor");
}

Array Weights::Take(const std::string& name, const ops::Tensor::Shape& shape) {
  if (!Has(name)) Fail(name, " is missing");
  const Array tensor = tensors_.extract(name).mapped();
  if (tensor.shape() != ops::Span<int64_t>(shape))
    Fail(name, " must be ", shape, " by the config, got ", tensor.shape());
  if (!dtype_) dtype_ = tensor.dtype();
  if (tensor.dtype() == dtype_) return tensor;
  return Check(ops::Cast::Call<Array>(tensor, dtype_));
}

void Weights::Finish() const {
  for (const auto& [name, tensor] : tensors_) {
    // Old checkpoints hold RoPE's frequencies, which follow from the config.
    if (!name.ends_with("rotary_emb.inv_freq")) Fail(name, " is unused");
  }
}

}  // namespace generate
