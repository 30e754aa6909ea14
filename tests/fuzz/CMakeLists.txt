file(GLOB fuzz_sources CONFIGURE_DEPENDS *.cpp)

# In every build, a test plays the seeds and mutations of them.
set(played_sources ${fuzz_sources})
list(FILTER played_sources EXCLUDE REGEX "/libfuzzer\\.cpp$")
add_executable(tailrace_fuzz_tests ${played_sources})
set_target_properties(tailrace_fuzz_tests PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(tailrace_fuzz_tests PRIVATE -O0)
target_link_libraries(tailrace_fuzz_tests PRIVATE tailrace_api PkgConfig::zlib GTest::gtest_main)
add_test(NAME parsers COMMAND tailrace_fuzz_tests --gtest_brief=1)
set_tests_properties(parsers PROPERTIES TIMEOUT 600)

if(NOT TAILRACE_FUZZ)
  return()
endif()

list(FILTER fuzz_sources EXCLUDE REGEX "_test\\.cpp$")
add_executable(fuzzers ${fuzz_sources})
set_target_properties(fuzzers PROPERTIES UNITY_BUILD_BATCH_SIZE 0 RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_options(fuzzers PRIVATE -fsanitize=fuzzer)
target_link_libraries(fuzzers PRIVATE tailrace_api PkgConfig::zlib)
