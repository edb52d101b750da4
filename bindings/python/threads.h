// What a long call on the CPU needs of the Python thread that makes it.

#ifndef INFINI_OPS_BINDINGS_PYTHON_THREADS_H_
#define INFINI_OPS_BINDINGS_PYTHON_THREADS_H_

#include <nanobind/nanobind.h>

namespace infini::ops::python {

// Makes `torch.set_num_threads` hold for this thread's OpenMP regions. torch
// applies it to each thread only when that thread first needs it.
void FollowTorchThreads();

// Lets go of the GIL.
PyThreadState* LeavePython();

// Takes the GIL back, unless `thread` is null.
void ReturnToPython(PyThreadState* thread);

}  // namespace infini::ops::python

#endif  // INFINI_OPS_BINDINGS_PYTHON_THREADS_H_
