# An interpreter cannot load a sanitized library.
if(CUTAPE_SANITIZER)
  return()
endif()

add_library(frame_probe MODULE frame_probe.cpp)
set_target_properties(frame_probe PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/plugins")
target_link_libraries(frame_probe PRIVATE stack Threads::Threads ${CMAKE_DL_LIBS})
# Conda's interpreters bring a libstdc++ of their own, which may be older.
target_link_options(frame_probe PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)
