add_library(no_locks MODULE no_locks.cpp)
set_target_properties(no_locks PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/plugins")
