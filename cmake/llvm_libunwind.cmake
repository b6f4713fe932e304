# The target llvm_unwind. GNU's libunwind holds a pipe open in the job and takes over its exception handling.

set(CUTAPE_UNWIND_SOURCE "" CACHE PATH "llvm-project/libunwind, to build in place of an installed libunwind.a")
# As tools/packaging/toolchain.txt installs it.
find_path(unwind_source src/libunwind.cpp HINTS ${CUTAPE_UNWIND_SOURCE} $ENV{CUTAPE_TOOLCHAIN} $ENV{CONDA_PREFIX}
          PATH_SUFFIXES lib/rustlib/src/rust/src/llvm-project/libunwind NO_DEFAULT_PATH NO_CACHE)

if(unwind_source)
  enable_language(C)
  set(sources libunwind.cpp UnwindLevel1.c UnwindLevel1-gcc-ext.c UnwindRegistersRestore.S UnwindRegistersSave.S)
  list(TRANSFORM sources PREPEND "${unwind_source}/src/")
  add_library(llvm_unwind STATIC ${sources})
  target_include_directories(llvm_unwind SYSTEM PUBLIC "${unwind_source}/include")
  target_compile_definitions(llvm_unwind PRIVATE NDEBUG _LIBUNWIND_IS_NATIVE_ONLY _LIBUNWIND_HIDE_SYMBOLS)
  target_compile_options(llvm_unwind PRIVATE -w -O2 -funwind-tables -fno-sanitize=all "-ffile-prefix-map=${unwind_source}=libunwind"
                         "$<$<COMPILE_LANGUAGE:C>:-fexceptions>" "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti>")
else()
  file(GLOB llvm_prefixes /usr/lib/llvm-*)
  find_path(CUTAPE_INCLUDE_unwind __libunwind_config.h HINTS ${llvm_prefixes} PATH_SUFFIXES libunwind include REQUIRED)
  find_library(CUTAPE_LIBRARY_unwind libunwind.a HINTS ${llvm_prefixes} PATH_SUFFIXES lib REQUIRED)
  add_library(llvm_unwind INTERFACE)
  target_include_directories(llvm_unwind SYSTEM INTERFACE "${CUTAPE_INCLUDE_unwind}")
  target_link_libraries(llvm_unwind INTERFACE "${CUTAPE_LIBRARY_unwind}")
endif()
