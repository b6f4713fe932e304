find_package(GTest REQUIRED)

add_executable(journal_test journal_test.cpp)
target_link_libraries(journal_test PRIVATE journal GTest::gtest_main)
add_test(NAME journal COMMAND journal_test)
