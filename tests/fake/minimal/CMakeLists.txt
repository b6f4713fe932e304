# Each copy lies in build/tests/minimal/COPY, and has the symbol version of the real library's major.
function(minimal_cublas copy name major)
  set(target minimal_cublas_${copy})
  set(script "${CMAKE_CURRENT_BINARY_DIR}/${copy}.map")
  file(CONFIGURE OUTPUT "${script}" CONTENT "libcublas.so.${major} { global: cublas*; local: *; };\n")
  add_library(${target} SHARED minimal_cublas.cpp)
  target_compile_definitions(${target} PRIVATE MINIMAL_COPY=${copy})
  target_link_options(${target} PRIVATE "LINKER:--version-script=${script}")
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${major}
                                             LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/minimal/${copy}")
endfunction()

minimal_cublas(1201 cublas 12)
minimal_cublas(1301 cublas 13)
minimal_cublas(1302 cublas 13)
# As a wheel renames what it bundles.
minimal_cublas(1303 cublas-1a2b3c4d 13)

add_executable(scripted_job scripted_job.cpp)
target_link_libraries(scripted_job PRIVATE minimal_cublas_1301 Threads::Threads)

# All that a build with CUTAPE_SANITIZER has to make.
add_custom_target(sanitized)
add_dependencies(sanitized shim scripted_job)
