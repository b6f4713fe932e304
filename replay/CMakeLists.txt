find_package(Eigen3 3.3 REQUIRED NO_MODULE)

cutape_folder(reference reference problem Eigen3::Eigen Threads::Threads)
cutape_folder(execute execute reference vendor_headers fmt::fmt-header-only ${CMAKE_DL_LIBS})
cutape_folder(worker worker execute store)
