find_package(CLI11 REQUIRED)

cutape_folder(files files store algebra)
cutape_folder(diagnose diagnose store reference)
file(GLOB rules CONFIGURE_DEPENDS diagnose/rules/*.cpp)
target_sources(diagnose PRIVATE ${rules})

cutape_folder(logs share/logs store zlib)
cutape_folder(reproducer share/reproducer execute store)
cutape_embed(reproducer share/reproducer/support.inc support_text)
cutape_folder(report share/report diagnose)
cutape_embed(report share/report/page.html page_html)
cutape_embed(report share/report/page.css page_css)
cutape_embed(report share/report/page.js page_js)
cutape_folder(bundle share/bundle diagnose)

file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(cutape ${sources})
add_dependencies(cutape shim)
set_target_properties(cutape PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set_source_files_properties(cli/command_line.cpp PROPERTIES COMPILE_DEFINITIONS "CUTAPE_VERSION=\"${PROJECT_VERSION}\"")
target_link_libraries(cutape PRIVATE store worker search diagnose files logs reproducer report bundle CLI11::CLI11)
# The vendor's libraries bring their own C++ runtime into the worker, which may be older or newer than ours.
target_link_options(cutape PRIVATE -static-libstdc++ -static-libgcc "LINKER:--gc-sections,--exclude-libs,ALL")


if(CUTAPE_TESTS)
  add_executable(demo demo/demo.cpp)
  target_link_libraries(demo PRIVATE vendor_libraries)
  target_compile_options(demo PRIVATE -g -fno-optimize-sibling-calls -fno-inline)
endif()
