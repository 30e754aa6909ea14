# Debian's Python, which sees Debian's pytest.
find_program(TAILRACE_PYTHON python3 HINTS /usr/bin REQUIRED)

# One program holds the C++ tests. It is not optimized, as compiling it takes longer than running it.
file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER unit_sources EXCLUDE REGEX "/tests/(fuzz|simulation)/")
add_executable(tailrace_tests ${unit_sources})
target_compile_options(tailrace_tests PRIVATE -O0)
target_link_libraries(tailrace_tests PRIVATE tailrace_api GTest::gtest_main)
add_test(NAME unit COMMAND ${TAILRACE_PYTHON} -m tools.postgres ${TAILRACE_PYTHON} -m tools.mysql
                           $<TARGET_FILE:tailrace_tests> --gtest_brief=1
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(unit PROPERTIES TIMEOUT 900 ENVIRONMENT PYTHONDONTWRITEBYTECODE=1)
add_test(NAME kafka.contract COMMAND ${TAILRACE_PYTHON} -m tools.kafka $<TARGET_FILE:tailrace_tests> --gtest_filter=*/kafka
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(kafka.contract PROPERTIES TIMEOUT 900 ENVIRONMENT PYTHONDONTWRITEBYTECODE=1 LABELS kafka
                                               FAIL_REGULAR_EXPRESSION "Running 0 tests")

# The simulation replaces the C library's clock and syncs, so it is a program of its own.
file(GLOB simulation_sources CONFIGURE_DEPENDS simulation/*.cpp)
add_executable(tailrace_simulation ${simulation_sources})
target_compile_options(tailrace_simulation PRIVATE -Og)
set_target_properties(tailrace_simulation PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(tailrace_simulation PRIVATE tailrace_capture tailrace_merge tailrace_sinks GTest::gtest_main)
add_test(NAME faults.simulation COMMAND tailrace_simulation)
set_tests_properties(faults.simulation PROPERTIES TIMEOUT 1800 LABELS faults)

add_subdirectory(fuzz)

# Each Python file drives the real binary, against servers of its own.
file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.py)
foreach(suite ${suites})
  string(REGEX REPLACE "/test_(.*)\\.py" ".\\1" name ${suite})
  add_test(NAME ${name} COMMAND ${TAILRACE_PYTHON} -m pytest -q tests/${suite} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 1800 ENVIRONMENT "TAILRACE=$<TARGET_FILE:tailrace>;PYTHONDONTWRITEBYTECODE=1")
  if(suite MATCHES "^(slow|kafka|faults|flows|jobs|console|clean_root|matrix)/")
    set_tests_properties(${name} PROPERTIES LABELS ${CMAKE_MATCH_1})
  endif()
endforeach()

# The longest start first, so that none of them runs alone at the end.
set_tests_properties(slow.memory kafka.loading kafka.publishing capture.cascades capture.strategies PROPERTIES COST 500)
