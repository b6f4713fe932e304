# Stand-ins that do as little as they can, so that a benchmark sees the shim's time alone.
# Each is named by its soname and needs no link, so the folder can be copied anywhere.
function(empty_library target source soname)
  set(script "${CMAKE_CURRENT_BINARY_DIR}/${target}.map")
  file(CONFIGURE OUTPUT "${script}" CONTENT "${soname} { global: cu*; local: *; };\n")
  add_library(${target} SHARED ${source})
  target_link_libraries(${target} PUBLIC vendor_headers)
  target_link_options(${target} PRIVATE -s "LINKER:--version-script=${script}")
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${soname} SUFFIX ""
                                             LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/empty")
endfunction()

empty_library(empty_cudnn cudnn.cpp libcudnn.so.9)
empty_library(empty_cublas cublas.cpp libcublas.so.13)
empty_library(empty_cublas_lt cublas_lt.cpp libcublasLt.so.13)
