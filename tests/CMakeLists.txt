# Each folder with a CMakeLists.txt builds its own programs. Those that pytest drives go to build/tests/bin.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/bin")
file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt fake/*/CMakeLists.txt scenarios/*/CMakeLists.txt)
foreach(part IN LISTS parts)
  cmake_path(GET part PARENT_PATH folder)
  add_subdirectory("${folder}")
endforeach()
