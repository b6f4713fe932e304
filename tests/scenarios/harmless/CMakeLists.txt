add_library(early_library SHARED early_library.cpp)
target_link_libraries(early_library PRIVATE Threads::Threads)

add_executable(watchful_job watchful_job.cpp)
target_link_libraries(watchful_job PRIVATE minimal_cublas_1301 early_library Threads::Threads ${CMAKE_DL_LIBS})

add_executable(refused_job refused_job.cpp)
target_link_libraries(refused_job PRIVATE vendor_libraries Threads::Threads)
