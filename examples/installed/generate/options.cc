#include "options.h"

#include <getopt.h>

#include <charconv>
#include <cstdlib>
#include <iostream>
#include <limits>
#include <string_view>

#include "fail.h"

namespace generate {
namespace {

constexpr char kUsage[] = R"(usage: generate [FLAG]... FOLDER TOKEN...
Continues the token ids with the Llama in a Hugging Face folder.

  --tokens=256     The most to generate.
  --temperature=0  0 is greedy.
  --top_k=50       0 is no limit.
  --top_p=1
  --seed=0
  --dtype=NAME     float32, bfloat16 or float16. By default the checkpoint's.)";

constexpr option kFlags[] = {
    {"tokens", required_argument, nullptr, 'n'},
    {"temperature", required_argument, nullptr, 't'},
    {"top_k", required_argument, nullptr, 'k'},
    {"top_p", required_argument, nullptr, 'p'},
    {"seed", required_argument, nullptr, 's'},
    {"dtype", required_argument, nullptr, 'd'},
    {"help", no_argument, nullptr, 'h'},
    {},
};

template <class T>
T Number(std::string_view name, std::string_view text, T least,
         T most = std::numeric_limits<T>::max()) {
  T value{};
  const char* end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, value);
  if (error == std::errc() && rest == end && least <= value && value <= most)
    return value;
  Fail(name, " must be from ", least, " to ", most, ", got '", text, "'");
}

ops::DataType DataTypeNamed(std::string_view name) {
  using enum ops::DataType;
  for (const ops::DataType dtype : {kFloat32, kBFloat16, kFloat16}) {
    if (ops::NameOf(dtype) == name) return dtype;
  }
  Fail("--dtype must be float32, bfloat16 or float16, got '", name, "'");
}

}  // namespace

Options ParseOptions(int argc, char** argv) {
  Options options;
  for (int flag; (flag = getopt_long(argc, argv, "", kFlags, nullptr)) != -1;) {
    switch (flag) {
      case 'n':
        options.tokens = Number<int64_t>("--tokens", optarg, 1);
        break;
      case 't':
        options.temperature = Number<double>("--temperature", optarg, 0);
        break;
      case 'k':
        options.top_k = Number<int64_t>("--top_k", optarg, 0);
        break;
      case 'p':
        options.top_p = Number<double>("--top_p", optarg, 0, 1);
        break;
      case 's':
        options.seed = Number<int64_t>("--seed", optarg, 0);
        break;
      case 'd':
        options.dtype = DataTypeNamed(optarg);
        break;
      case 'h':
        std::cout << kUsage << '\n';
        std::exit(EXIT_SUCCESS);
      default:
        Fail(kUsage);
    }
  }
  if (argc - optind < 2) Fail(kUsage);
  options.folder = argv[optind];
  for (int i = optind + 1; i < argc; ++i)
    options.prompt.push_back(Number<int64_t>("a token id", argv[i], 0));
  return options;
}

}  // namespace generate
