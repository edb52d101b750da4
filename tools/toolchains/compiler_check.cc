// What all of our C++ needs of its compiler.

#include <cstddef>

// Older ones have no std::to_chars for floats. Clang uses this library too.
#if defined(__GLIBCXX__) && _GLIBCXX_RELEASE < 11
#error \
    "InfiniOps needs the C++ library of GCC 11 or newer: set CC, or add --config=release (with pip, -C release=true)."
#endif
