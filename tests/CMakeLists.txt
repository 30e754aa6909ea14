# Debian's Python, which sees Debian's pytest.
find_program(TAILRACE_PYTHON python3 HINTS /usr/bin REQUIRED)

# The tests of each folder run as one ctest test; those that need a server get one.
file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS *.cpp)
if(unit_sources)
  include(unit.cmake)
endif()

# Each Python file drives the real binary, against servers of its own.
file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.py)
foreach(suite ${suites})
  string(REGEX REPLACE "/test_(.*)\\.py" ".\\1" name ${suite})
  add_test(NAME ${name} COMMAND ${TAILRACE_PYTHON} -m pytest -q tests/${suite} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 ENVIRONMENT "TAILRACE=$<TARGET_FILE:tailrace>;PYTHONDONTWRITEBYTECODE=1")
  if(suite MATCHES "^slow/")
    set_tests_properties(${name} PROPERTIES LABELS slow)
  endif()
endforeach()
