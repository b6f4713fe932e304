// Lets the shim call the loader in the middle of a vendor call, where the job may have an error pending.
#pragma once

namespace cutape::loader {

// While it lives, this thread's dlerror state is set aside. Before glibc 2.34 that state is out of
// reach, and all this does is clear the errors that we cause.
class KeptDlerror {
 public:
  KeptDlerror();
  KeptDlerror(const KeptDlerror&) = delete;
  KeptDlerror& operator=(const KeptDlerror&) = delete;
  ~KeptDlerror();

 private:
  void** state_;
  void* kept_;
};

}  // namespace cutape::loader
