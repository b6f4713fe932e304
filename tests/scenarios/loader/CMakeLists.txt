# A sanitized build is for the threaded tests alone, and linked_job_asan cannot be part of one.
if(CUTAPE_SANITIZER)
  return()
endif()
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/plugins")

function(loader_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 plugin "" "COPY" "COMPILE;LINK")
  add_library(plugin_${name} MODULE plugin.cpp)
  set_target_properties(plugin_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name})
  target_compile_options(plugin_${name} PRIVATE -O2 ${plugin_COMPILE})
  target_link_options(plugin_${name} PRIVATE LINKER:--no-as-needed ${plugin_LINK})
  if(plugin_COPY)
    target_link_libraries(plugin_${name} PRIVATE minimal_cublas_${plugin_COPY})
  endif()
endfunction()

loader_plugin(on_12 COPY 1201)
loader_plugin(on_13 COPY 1301)
loader_plugin(on_renamed COPY 1303)
loader_plugin(no_plt COPY 1301 COMPILE -fno-plt LINK LINKER:-z,now,-z,relro)
loader_plugin(no_plt_renamed COPY 1303 COMPILE -fno-plt LINK LINKER:-z,now,-z,relro)
loader_plugin(by_address COPY 1301 COMPILE -DPLUGIN_ADDRESS)
loader_plugin(constructor COPY 1301 COMPILE -DPLUGIN_CONSTRUCTOR)
loader_plugin(constructor_renamed COPY 1303 COMPILE -DPLUGIN_CONSTRUCTOR)
loader_plugin(unversioned)
loader_plugin(unlinked COMPILE -DPLUGIN_UNLINKED)
loader_plugin(own_stub COMPILE -DPLUGIN_STUB)
loader_plugin(weak COMPILE -DPLUGIN_WEAK)

add_library(interposer MODULE interposer.cpp)
set_target_properties(interposer PROPERTIES PREFIX "")

add_executable(loading_job loading_job.cpp)
target_link_libraries(loading_job PRIVATE ${CMAKE_DL_LIBS})

cmake_path(GET CUTAPE_CUDNN PARENT_PATH cudnn_folder)
foreach(job linked_job linked_job_parts linked_job_asan)
  add_executable(${job} linked_job.cpp)
  target_link_libraries(${job} PRIVATE vendor_headers ${CMAKE_DL_LIBS})
  target_link_options(${job} PRIVATE $<TARGET_PROPERTY:vendor_libraries,INTERFACE_LINK_OPTIONS>)
endforeach()
target_link_libraries(linked_job PRIVATE "${CUTAPE_CUDNN}")
target_link_libraries(linked_job_parts PRIVATE "${cudnn_folder}/libcudnn_ops.so.9" "${cudnn_folder}/libcudnn_graph.so.9")
target_link_libraries(linked_job_asan PRIVATE "${CUTAPE_CUDNN}" -fsanitize=address)
target_compile_options(linked_job_asan PRIVATE -fsanitize=address)

# The tests load the real libraries, and read their headers, from where the build found them.
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/tests/vendor_files.json" CONTENT [[
{"cudnn": "${CUTAPE_CUDNN}", "cublas": "${CUTAPE_CUBLAS}", "cublasLt": "${CUTAPE_CUBLASLT}",
 "includes": "${vendor_includes}", "compiler": "${CMAKE_CXX_COMPILER}"}
]])
