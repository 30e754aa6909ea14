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
set_source_files_properties(${fuzz_sources} PROPERTIES UNITY_GROUP targets)
add_executable(fuzzers ${fuzz_sources})
set_target_properties(fuzzers PROPERTIES UNITY_BUILD_MODE GROUP RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Instrumented code is slow to compile, so the program gets only the files that its targets reach. The linker
# drops their other functions, and names whatever is missing here.
function(fuzz_files folder)
  list(TRANSFORM ARGN REPLACE ".+" "${PROJECT_SOURCE_DIR}/${folder}/\\0.cpp" OUTPUT_VARIABLE files)
  set_source_files_properties(${files} PROPERTIES UNITY_GROUP ${folder})
  target_sources(fuzzers PRIVATE ${files})
endfunction()

fuzz_files(base bytes error heartbeat json_string log system tagged text)
fuzz_files(model calendar event json normal_json report row schema type value_text)
fuzz_files(config options)
fuzz_files(db exact table_info mysql/types mysql/words postgres/numeric postgres/types)
fuzz_files(stream log/segment)
fuzz_files(transform row_scope expression/casts expression/civil expression/decimal expression/expression
           expression/forms expression/function expression/json expression/json_path expression/masking expression/number_masks
           expression/numbers expression/parser expression/patterns expression/texts expression/time_masks
           expression/times expression/tokens expression/types expression/unicode)
fuzz_files(capture scan/chunk table wal/decoder wal/lsn binlog/ancestor binlog/compression binlog/decoder
           binlog/followed_tables binlog/gtid binlog/log_event binlog/position binlog/prepared binlog/rows
           binlog/statement binlog/table_map binlog/transaction binlog/values/binary_json binlog/values/charset
           binlog/values/converter binlog/values/decimal)
fuzz_files(flows files/archive files/csv_parser files/input_file files/spelling files/workbook)
fuzz_files(api control request)

target_include_directories(fuzzers PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(fuzzers PRIVATE -ffunction-sections -fdata-sections
                                       -fsanitize-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/ignored.txt)
target_link_options(fuzzers PRIVATE -fsanitize=fuzzer LINKER:--gc-sections,-z,start-stop-gc)
target_link_libraries(fuzzers PRIVATE fmt::fmt simdjson::simdjson spdlog::spdlog PkgConfig::libxxhash
                                      PkgConfig::libzstd PkgConfig::zlib PkgConfig::gmpxx PkgConfig::libcrypto
                                      PkgConfig::libutf8proc PkgConfig::re2 PkgConfig::expat PkgConfig::libzip ${CCTZ})
