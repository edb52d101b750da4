#include "bindings/python/threads.h"

#include <unistd.h>

namespace infini::ops::python {

namespace nb = nanobind;

void FollowTorchThreads() {
  thread_local bool done = false;
  if (done) return;
  PyObject* torch = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
  if (!torch || !nb::hasattr(torch, "get_num_threads")) return;
  nb::handle(torch).attr("get_num_threads")();
  done = true;
}

PyThreadState* LeavePython() {
  FollowTorchThreads();
  return PyEval_SaveThread();
}

void ReturnToPython(PyThreadState* thread) {
  try {
    if (thread) PyEval_RestoreThread(thread);
  } catch (...) {
    // Python is exiting, and ends this daemon thread by unwinding it. Our
    // destructors need the GIL, so the thread waits for the process to end.
    while (true) pause();
  }
}

}  // namespace infini::ops::python
