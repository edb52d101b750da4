// The command line.

#ifndef GENERATE_OPTIONS_H_
#define GENERATE_OPTIONS_H_

#include <infini/ops/runtime/data_type.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

namespace generate {

struct Options {
  std::filesystem::path folder;
  std::vector<int64_t> prompt;
  int64_t tokens = 256;
  double temperature = 0;
  int64_t top_k = 50;
  double top_p = 1;
  int64_t seed = 0;
  std::optional<infini::ops::DataType> dtype;
};

Options ParseOptions(int argc, char** argv);

}  // namespace generate

#endif  // GENERATE_OPTIONS_H_
