// The tensors of a folder's safetensors files, mapped into memory.

#ifndef GENERATE_WEIGHTS_H_
#define GENERATE_WEIGHTS_H_

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "array.h"

namespace generate {

class Weights {
 public:
  // With no `dtype`, all tensors get that of the first that is taken.
  Weights(const std::filesystem::path& folder,
          std::optional<ops::DataType> dtype);

  bool Has(const std::string& name) const { return tensors_.contains(name); }

  // Returns the file's own memory, unless the dtype has to change.
  Array Take(const std::string& name, const ops::Tensor::Shape& shape);

  // Refuses any tensor that is left.
  void Finish() const;

 private:
  void AddFile(const std::filesystem::path& path);

  std::map<std::string, Array> tensors_;
  std::optional<ops::DataType> dtype_;
};

}  // namespace generate

#endif  // GENERATE_WEIGHTS_H_
