find_package(GTest REQUIRED)
cutape_find_library(rapidcheck rapidcheck/gtest.h rapidcheck)

add_executable(unit_test admission_test.cpp known_callers_test.cpp model_test.cpp operands_test.cpp plan_test.cpp
                         reference_test.cpp retention_test.cpp)
target_link_libraries(unit_test PRIVATE execute journal rapidcheck GTest::gtest_main)
target_compile_definitions(unit_test PRIVATE PLAN_FILE="${CMAKE_CURRENT_SOURCE_DIR}/causal_backward_plan.json")
add_test(NAME unit COMMAND unit_test)
set_tests_properties(unit PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")
