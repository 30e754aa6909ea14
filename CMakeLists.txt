cmake_minimum_required(VERSION 3.25)
project(tailrace VERSION 0.1.0 LANGUAGES CXX)

option(TAILRACE_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1 -DNDEBUG")
set(CMAKE_COMPILE_WARNING_AS_ERROR ${TAILRACE_WERROR})
# Most of a file's time goes into the standard library's templates, which a group of files shares.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 10)
add_compile_options(-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
# Designated initializers leave out members on purpose, and GCC 12 sees overlaps in std::string that are not there.
add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wno-missing-field-initializers
                    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(simdjson REQUIRED)
find_package(spdlog REQUIRED)
find_package(PkgConfig REQUIRED)
find_library(PROMETHEUS prometheus-cpp-core REQUIRED)
foreach(package duktape expat gmpxx libcrypto libcurl libmariadb libmicrohttpd libpq libsystemd libutf8proc libxxhash
                libzip libzstd pugixml rdkafka re2 rocksdb sqlite3 tomlplusplus xlsxwriter zlib)
  pkg_check_modules(${package} REQUIRED IMPORTED_TARGET ${package})
endforeach()
find_library(CCTZ cctz REQUIRED)
find_library(MYSQL_CONNECTOR mysqlcppconn REQUIRED)

# Makes the library of one folder from every source in it. USES names the folders that it may include.
function(tailrace_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;NEEDS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  list(TRANSFORM arg_USES PREPEND tailrace_)
  add_library(tailrace_${name} STATIC ${sources})
  target_include_directories(tailrace_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(tailrace_${name} PUBLIC ${arg_USES} fmt::fmt Threads::Threads PRIVATE ${arg_NEEDS})
endfunction()

tailrace_library(base NEEDS simdjson::simdjson spdlog::spdlog PkgConfig::libxxhash)
tailrace_library(model USES base NEEDS simdjson::simdjson)
tailrace_library(config USES model NEEDS PkgConfig::tomlplusplus ${CCTZ})
tailrace_library(db USES config NEEDS PkgConfig::libmariadb PkgConfig::libpq PkgConfig::sqlite3 ${MYSQL_CONNECTOR})
tailrace_library(upgrade USES db)
tailrace_library(stream USES model NEEDS PkgConfig::rocksdb)
tailrace_library(transform USES db NEEDS PkgConfig::gmpxx PkgConfig::libcrypto PkgConfig::libutf8proc PkgConfig::re2 ${CCTZ})
tailrace_library(merge USES stream)
tailrace_library(capture USES stream transform NEEDS PkgConfig::libzstd PkgConfig::zlib)
tailrace_library(kafka USES upgrade NEEDS PkgConfig::libcrypto PkgConfig::rdkafka simdjson::simdjson)
tailrace_library(sinks USES kafka stream transform)
tailrace_library(flows USES stream transform NEEDS PkgConfig::duktape PkgConfig::expat PkgConfig::libcurl PkgConfig::libzip
                 PkgConfig::pugixml PkgConfig::re2 PkgConfig::xlsxwriter PkgConfig::zlib ${CMAKE_DL_LIBS})
target_include_directories(tailrace_flows PRIVATE include)
tailrace_library(jobs USES flows NEEDS PkgConfig::libcurl)
tailrace_library(daemon USES capture jobs merge sinks NEEDS PkgConfig::libcrypto PkgConfig::libcurl PkgConfig::libmicrohttpd
                 PkgConfig::libsystemd simdjson::simdjson ${PROMETHEUS})
# ./dev builds the console's page. Without that, the daemon has only its API.
file(GLOB page CONFIGURE_DEPENDS console/dist/*)
set_source_files_properties(daemon/console/page.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON OBJECT_DEPENDS "${page}"
                            COMPILE_DEFINITIONS "$<$<BOOL:${page}>:TAILRACE_PAGE=\"${PROJECT_SOURCE_DIR}/console/dist/\">")
if(CMAKE_CXX_FLAGS MATCHES "sanitize=thread")
  add_library(c11_threads OBJECT tools/c11_threads.cpp)
  target_link_libraries(tailrace_kafka INTERFACE $<TARGET_OBJECTS:c11_threads>)
  add_dependencies(tailrace_kafka c11_threads)
endif()

add_executable(tailrace daemon/main.cpp)
target_compile_definitions(tailrace PRIVATE TAILRACE_VERSION="${PROJECT_VERSION}")
target_link_libraries(tailrace PRIVATE tailrace_daemon)

add_subdirectory(packaging)

find_package(GTest QUIET)
if(GTest_FOUND)
  enable_testing()
  add_subdirectory(tests)
endif()
