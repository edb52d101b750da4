#include <infini/ops/add.h>

#include <iostream>
#include <vector>

#if __has_include("platforms/cpu/simd.h") || __has_include(<hwy/highway.h>) || \
    __has_include(<cuda_runtime.h>) || __has_include(<infini/ops/rms_norm.h>)
#error "A consumer must see no kernel header and no other operator."
#endif

int main() {
  using infini::ops::Add;
  using infini::ops::Status;
  using infini::ops::Tensor;

  const std::vector<float> a = {1, 2, 3, 4, 5, 6};
  const std::vector<float> row = {10, 20, 30};
  std::vector<float> sum(6);

  const Status status =
      Add::Call(Tensor{a.data(), {2, 3}}, Tensor{row.data(), {3}},
                Tensor{sum.data(), {2, 3}});
  if (!status.ok()) {
    std::cerr << status.message() << '\n';
    return 1;
  }
  for (const float value : sum) std::cout << value << ' ';
  std::cout << '\n';
  return sum == std::vector<float>{11, 22, 33, 14, 25, 36} ? 0 : 1;
}
