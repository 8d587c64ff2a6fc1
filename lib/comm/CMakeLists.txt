cmake_minimum_required(VERSION 3.22)
project(primuscomm VERSION 1.0.0 LANGUAGES C)

option(PRIMUSCOMM_TESTS "Build the tests of libprimuscomm (needs cmocka)" OFF)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -ffile-prefix-map=${PROJECT_SOURCE_DIR}=lib/comm
                    -ffile-prefix-map=${PROJECT_BINARY_DIR}=.)
find_package(Threads REQUIRED)

add_library(primuscomm SHARED src/cuda.c src/device.c src/device_code.c src/ep.c src/error.c
                              src/gpu.c src/hip.c src/reference.c src/runtime.c)
target_include_directories(primuscomm PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(primuscomm PRIVATE m Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(primuscomm PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}
  C_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(cmake/Toolchains.cmake)
file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/* include/*)
foreach(vendor HIP CUDA)
  primuscomm_choose_toolchain(${vendor})
  if(NOT ${vendor}_archs)
    continue()
  endif()
  set(code ${PROJECT_BINARY_DIR}/${vendor}.fatbin)
  cmake_language(CALL primuscomm_${vendor}_command command ${${vendor}_compiler}
                 "${${vendor}_archs}")
  # The source is named without its folder, which must not reach the output.
  add_custom_command(OUTPUT ${code}
    COMMAND ${command} module.cu -o ${code}
    DEPENDS ${kernel_sources}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/kernels
    COMMENT "Building the ${vendor} kernels"
    VERBATIM)
  target_sources(primuscomm PRIVATE ${code})
  set_property(SOURCE src/device_code.c APPEND PROPERTY OBJECT_DEPENDS ${code})
  set_property(SOURCE src/device_code.c APPEND PROPERTY COMPILE_DEFINITIONS
               ${vendor}_CODE_FILE="${code}")
endforeach()
# Link-time optimization cannot see symbols that top-level assembly defines.
set_property(SOURCE src/device_code.c APPEND PROPERTY COMPILE_OPTIONS -fno-lto)

add_library(primuscomm-workload OBJECT selftest/workload.c)
target_link_libraries(primuscomm-workload PUBLIC primuscomm m)

# The build tree has the installed layout, so no build path is ever linked into the program.
add_executable(primuscomm-selftest selftest/main.c selftest/bandwidth.c)
target_link_libraries(primuscomm-selftest PRIVATE primuscomm-workload)
set_target_properties(primuscomm-selftest PROPERTIES
  INSTALL_RPATH "$ORIGIN/../lib"
  BUILD_WITH_INSTALL_RPATH ON
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

install(TARGETS primuscomm primuscomm-selftest LIBRARY DESTINATION lib RUNTIME DESTINATION bin)
install(FILES include/primuscomm.h DESTINATION include)

if(PRIMUSCOMM_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
