cmake_minimum_required(VERSION 3.22)
project(primusbuild VERSION 0.2.0 LANGUAGES C)

option(PRIMUSBUILD_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(PRIMUSBUILD_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(PRIMUSBUILD_FUZZ "Link the fuzzers (needs clang)" OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(definitions _GNU_SOURCE PB_VERSION="${PROJECT_VERSION}")
set(warnings -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-unused-parameter)
set(data ${PROJECT_BINARY_DIR}/share/primusbuild)
# On AArch64 a plain char is unsigned, and both CPUs must give the same digests.
add_compile_options($<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},aarch64>:-fsigned-char>)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

# The hook runner shares these with libprimuscomm, which must build from its own folder alone.
set(shared_with_comm lib/comm/src/device_filter.c lib/comm/src/slurm_lists.c)
# Sanitizers cannot be linked statically, so this comes first.
include(cmd/node.cmake)
if(PRIMUSBUILD_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
if(PRIMUSBUILD_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
endif()
if(PRIMUSBUILD_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET
  libgit2>=1.5 libcurl>=7.85 yaml-0.1 libcrypto jansson libisal libzstd
  libelf liblz4 zlib expat libseccomp)
pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
option(PRIMUSBUILD_TESTS "Build the tests (needs cmocka)" ${CMOCKA_FOUND})

set(folders core recipe source gpu store oci sandbox graph solve build ops export frontend
  report inspect install init dockerfile doctor hook)
list(TRANSFORM folders REPLACE ".+" "lib/\\0/*.c")
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS ${folders})
add_library(primusbuild-library STATIC ${library_sources} ${shared_with_comm})
target_include_directories(primusbuild-library PUBLIC lib)
target_compile_definitions(primusbuild-library PUBLIC ${definitions})
target_compile_options(primusbuild-library PUBLIC ${warnings})
# The shared libarchive loads libxml2, ICU and libstdc++, which take a quarter of our start-up.
target_link_libraries(primusbuild-library PUBLIC
  :libarchive.a acl nettle lzma bz2 PkgConfig::LIBRARIES subid Threads::Threads)

file(GLOB command_sources CONFIGURE_DEPENDS cmd/*.c)
list(FILTER command_sources EXCLUDE REGEX "/(node|main).c$")
add_library(primusbuild-verbs OBJECT ${command_sources})
target_link_libraries(primusbuild-verbs PUBLIC primusbuild-library)
add_executable(primusbuild cmd/main.c)
target_link_libraries(primusbuild PRIVATE primusbuild-verbs)
add_dependencies(primusbuild primusbuild-node)

# The program finds its recipes, hooks and bundled sources from its own place.
file(MAKE_DIRECTORY ${data}/bundled)
foreach(folder recipes patches hooks support)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${data}/${folder} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/lib/init/python_needs ${data}/python_needs SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/lib/build/packages/python ${data}/python SYMBOLIC)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/primusbuild-node ${data}/primusbuild-node SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/lib/comm ${data}/bundled/comm SYMBOLIC)

if(PRIMUSBUILD_TESTS)
  enable_testing()
  set(PRIMUSCOMM_TESTS ON)
  add_subdirectory(tests)
endif()
add_subdirectory(lib/comm)
add_dependencies(primusbuild primuscomm-tool)
file(CREATE_LINK lib/comm/bin/primuscomm ${PROJECT_BINARY_DIR}/primuscomm SYMBOLIC)
add_subdirectory(packaging)
