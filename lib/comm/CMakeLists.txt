cmake_minimum_required(VERSION 3.22)
project(primuscomm VERSION 1.0.0 LANGUAGES C)

option(PRIMUSCOMM_TESTS "Build the tests of libprimuscomm (needs cmocka)" OFF)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-unused-parameter
                    -ffile-prefix-map=${PROJECT_SOURCE_DIR}=lib/comm
                    -ffile-prefix-map=${PROJECT_BINARY_DIR}=.)
# On AArch64 a plain char is unsigned.
add_compile_options($<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},aarch64>:-fsigned-char>)
find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.c group/*.c stream/*.c plan/*.c calls/*.c)
file(GLOB tool_sources CONFIGURE_DEPENDS tool/*.c check/*.c)
find_path(UCX_INCLUDE_DIR ucp/api/ucp.h PATHS /opt/hpcx/ucx/include /opt/ucx/include)
if(UCX_INCLUDE_DIR)
  set(left_out "/no_ucx.c$")
else()
  message(WARNING "primuscomm: no libucx-dev, so a group's ranks must all be on one host")
  set(left_out "/ucx_[a-z]*.c$")
endif()
list(FILTER sources EXCLUDE REGEX ${left_out})
list(FILTER tool_sources EXCLUDE REGEX ${left_out})
# The program `primuscomm` links these objects too, since its check works below the public calls.
add_library(primuscomm-core STATIC ${sources})
set_target_properties(primuscomm-core PROPERTIES POSITION_INDEPENDENT_CODE ON
                                                 C_VISIBILITY_PRESET hidden)
if(UCX_INCLUDE_DIR)
  target_include_directories(primuscomm-core SYSTEM PUBLIC ${UCX_INCLUDE_DIR})
endif()
target_compile_definitions(primuscomm-core PRIVATE PRIMUSCOMM_VERSION="${PROJECT_VERSION}")
target_link_libraries(primuscomm-core PUBLIC m rt Threads::Threads ${CMAKE_DL_LIBS})
add_library(primuscomm SHARED $<TARGET_OBJECTS:primuscomm-core>)
# Its exit handler and its threads must not lose their code.
target_link_options(primuscomm PRIVATE -Wl,-z,nodelete -Wl,-Bsymbolic-functions)

# Fused or reordered arithmetic would give each instruction set other bits.
set(loop_options -O2 -ftree-vectorize -ffp-contract=off -fno-trapping-math)
set_property(SOURCE src/reduce_loops.c src/reference.c APPEND PROPERTY COMPILE_OPTIONS ${loop_options})
function(primuscomm_add_loops isa)
  add_library(primuscomm-${isa} OBJECT src/reduce_loops.c)
  target_compile_options(primuscomm-${isa} PRIVATE -fPIC -fvisibility=hidden ${ARGN})
  target_compile_definitions(primuscomm-${isa} PRIVATE REDUCER=comm_reduce_${isa})
  target_link_libraries(primuscomm PRIVATE primuscomm-${isa})
  target_link_libraries(primuscomm-core PRIVATE primuscomm-${isa})
endfunction()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  primuscomm_add_loops(avx2 -mavx2)
  primuscomm_add_loops(avx512 -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  # Every AArch64 has NEON. The portable loops stay scalar, as something to hold it against.
  primuscomm_add_loops(neon)
  set_property(SOURCE src/reduce_loops.c APPEND PROPERTY COMPILE_OPTIONS
               $<$<STREQUAL:$<TARGET_PROPERTY:NAME>,primuscomm-core>:-fno-tree-vectorize>)
endif()

target_include_directories(primuscomm PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(primuscomm PRIVATE m rt Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(primuscomm PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}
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
  target_sources(primuscomm-core PRIVATE ${code})
  set_property(SOURCE src/device_code.c APPEND PROPERTY OBJECT_DEPENDS ${code})
  set_property(SOURCE src/device_code.c APPEND PROPERTY COMPILE_DEFINITIONS
               ${vendor}_CODE_FILE="${code}")
endforeach()
# Link-time optimization cannot see symbols that top-level assembly defines.
set_property(SOURCE src/device_code.c APPEND PROPERTY COMPILE_OPTIONS -fno-lto)

add_library(primuscomm-workload OBJECT selftest/workload.c)
target_link_libraries(primuscomm-workload PUBLIC primuscomm m)

# The build tree has the installed layout, so no build path is ever linked into the program.
add_executable(primuscomm-selftest selftest/main.c selftest/bandwidth.c selftest/cast.c)
target_link_libraries(primuscomm-selftest PRIVATE primuscomm-workload)
# Streams and graphs are the caller's business, so the programs that test them reach the runtime.
add_library(primuscomm-streams OBJECT selftest/streams.c)
target_link_libraries(primuscomm-streams PUBLIC primuscomm ${CMAKE_DL_LIBS})
file(GLOB rank_sources CONFIGURE_DEPENDS selftest/ranks_*.c)
add_executable(primuscomm-ranktest ${rank_sources})
target_link_libraries(primuscomm-ranktest PRIVATE primuscomm-streams Threads::Threads m)
add_executable(primuscomm-tool ${tool_sources})
target_link_libraries(primuscomm-tool PRIVATE primuscomm-core)
set_target_properties(primuscomm-tool PROPERTIES OUTPUT_NAME primuscomm)

file(GLOB nccl_sources CONFIGURE_DEPENDS nccl/*.c)
add_library(primuscomm-nccl SHARED ${nccl_sources})
target_link_libraries(primuscomm-nccl PRIVATE primuscomm Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(primuscomm-nccl PRIVATE -Wl,-Bsymbolic-functions)
set_target_properties(primuscomm-nccl PROPERTIES
  C_VISIBILITY_PRESET hidden
  INSTALL_RPATH "$ORIGIN"
  BUILD_WITH_INSTALL_RPATH ON
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

set_target_properties(primuscomm-selftest primuscomm-ranktest primuscomm-tool PROPERTIES
  INSTALL_RPATH "$ORIGIN/../lib"
  BUILD_WITH_INSTALL_RPATH ON
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

install(TARGETS primuscomm EXPORT primuscomm LIBRARY DESTINATION lib INCLUDES DESTINATION include)
install(TARGETS primuscomm-nccl primuscomm-selftest primuscomm-tool
        LIBRARY DESTINATION lib RUNTIME DESTINATION bin)
install(FILES include/primuscomm.h DESTINATION include)
install(EXPORT primuscomm NAMESPACE primuscomm:: FILE primuscommConfig.cmake
        DESTINATION lib/cmake/primuscomm)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(primuscommConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/primuscommConfigVersion.cmake DESTINATION lib/cmake/primuscomm)
configure_file(cmake/primuscomm.pc.in primuscomm.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/primuscomm.pc DESTINATION lib/pkgconfig)

if(PRIMUSCOMM_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
