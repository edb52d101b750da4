// What nvcc needs of the host's compiler. Later toolkits say so themselves.

#include <cuda.h>

#if CUDA_VERSION < 13000 && (__GNUC__ > 14 || __clang_major__ > 19)
#error \
    "CUDA 12 needs GCC 11 to 14, or Clang up to 19: set CC, or add --config=release (with pip, -C release=true)."
#elif CUDA_VERSION < 13010 && (__GNUC__ > 15 || __clang_major__ > 20)
#error \
    "CUDA 13.0 needs GCC 11 to 15, or Clang up to 20: set CC, or add --config=release (with pip, -C release=true)."
#endif
