file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
  string(REGEX REPLACE ".*/test_(.*)\\.c" "\\1" name ${source})
  add_executable(test-${name} ${source})
  target_link_libraries(test-${name} PRIVATE primusbuild-library PkgConfig::CMOCKA)
  add_test(NAME unit.${name} COMMAND test-${name})
endforeach()

add_subdirectory(fuzz)

# The static program is linked with --no-warnings, which also lets undefined symbols pass.
get_target_property(node_libraries primusbuild-node LINK_LIBRARIES)
list(FILTER node_libraries EXCLUDE REGEX ::)
list(TRANSFORM node_libraries PREPEND -l)
separate_arguments(c_flags UNIX_COMMAND "${CMAKE_C_FLAGS}")
add_test(NAME unit.node_links COMMAND ${CMAKE_C_COMPILER} ${c_flags}
  $<TARGET_OBJECTS:primusbuild-node>
  -static -Wl,--gc-sections ${node_libraries} -o linked-node COMMAND_EXPAND_LISTS)

# Debian's pytest belongs to Debian's Python, whichever other one comes first on the PATH.
find_program(PYTEST NAMES pytest-3 pytest)
set(pytest ${PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/blackbox --build-dir=${PROJECT_BINARY_DIR})
if(PYTEST)
  add_test(NAME blackbox COMMAND ${pytest} -m "not extended" --numprocesses=3)
  # One or two files for each part, which together take under a minute.
  set(quick command_line golden_digests graph hook_runner layers lock recipe)
  list(TRANSFORM quick REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/blackbox/test_\\0.py")
  add_test(NAME quick COMMAND ${PYTEST} ${quick} --build-dir=${PROJECT_BINARY_DIR}
    -m "not extended" --numprocesses=2)
  set_tests_properties(quick PROPERTIES LABELS quick)
  add_test(NAME extended COMMAND ${pytest} -m extended --verbose)
  set_tests_properties(extended PROPERTIES LABELS extended TIMEOUT 14400)
  if(PRIMUSBUILD_SANITIZE_THREADS)
    set(threaded cache_stalls checks differential downloads files graph layers progress registry
      shared_cache)
    list(TRANSFORM threaded REPLACE ".+" "test_\\0.py")
    list(JOIN threaded " or " threaded)
    add_test(NAME threads COMMAND ${pytest} -m "not extended" -k "${threaded}" --numprocesses=2)
    set_tests_properties(threads PROPERTIES LABELS threads TIMEOUT 3600)
  endif()
else()
  message(WARNING "There is no pytest, so the black-box tests are left out")
endif()
