find_library(CMOCKA_LIBRARY cmocka REQUIRED)
find_path(CMOCKA_INCLUDE_DIR cmocka.h REQUIRED)

add_library(primuscomm-emulator OBJECT emulator.c emulated_kernels.c)
# The scheduler switches stacks, which no sanitizer may see.
set_source_files_properties(emulator.c PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all;-fcf-protection=none")
set_source_files_properties(emulated_kernels.c PROPERTIES COMPILE_OPTIONS "-O1;-ffp-contract=off;$<$<C_COMPILER_ID:GNU>:--param=tsan-instrument-func-entry-exit=0;--param=asan-use-after-return=0;-Wno-tsan;-Wno-unused-command-line-argument>")
set_target_properties(primuscomm-emulator PROPERTIES POSITION_INDEPENDENT_CODE ON
                                                     C_VISIBILITY_PRESET hidden)
target_link_libraries(primuscomm-emulator PUBLIC m)

set(fakes ${CMAKE_CURRENT_BINARY_DIR}/fakes)
function(primuscomm_add_fake vendor file)
  add_library(primuscomm-fake-${vendor} MODULE fake_driver.c fake_memory.c fake_stream.c)
  target_compile_definitions(primuscomm-fake-${vendor} PRIVATE FAKE_${vendor})
  target_link_libraries(primuscomm-fake-${vendor} PRIVATE primuscomm-emulator Threads::Threads)
  set_target_properties(primuscomm-fake-${vendor} PROPERTIES
    PREFIX "" SUFFIX "" OUTPUT_NAME ${file} LIBRARY_OUTPUT_DIRECTORY ${fakes}
    C_VISIBILITY_PRESET default)
endfunction()
primuscomm_add_fake(CUDA libcuda.so.1)
primuscomm_add_fake(HIP libamdhip64.so.7)

foreach(name reference kernels launch formats collectives faults experts nccl streams)
  add_executable(primuscomm-test-${name} test_${name}.c)
  target_include_directories(primuscomm-test-${name} PRIVATE ${CMOCKA_INCLUDE_DIR})
  target_link_libraries(primuscomm-test-${name} PRIVATE primuscomm-workload primuscomm-streams ${CMOCKA_LIBRARY}
                                                        ${CMAKE_DL_LIBS})
endforeach()
target_link_libraries(primuscomm-test-kernels PRIVATE primuscomm-emulator)
foreach(name formats collectives faults experts nccl streams)
  target_sources(primuscomm-test-${name} PRIVATE ranks.c)
  target_compile_definitions(primuscomm-test-${name} PRIVATE HAS_UCX=$<BOOL:${UCX_INCLUDE_DIR}>)
endforeach()
target_sources(primuscomm-test-faults PRIVATE ../group/keyed_hash.c ../group/slurm.c
                                              ../src/slurm_lists.c)

add_executable(primuscomm-test-check test_check.c ../check/run.c ../check/rails.c
                                      ../check/schedule.c ../check/diagnose_network.c)
target_include_directories(primuscomm-test-check PRIVATE ${CMOCKA_INCLUDE_DIR})
target_link_libraries(primuscomm-test-check PRIVATE primuscomm ${CMOCKA_LIBRARY})

# A second copy of our NCCL library stands in for the real one, which needs a GPU.
add_library(primuscomm-nccl-below MODULE ${nccl_sources})
target_link_libraries(primuscomm-nccl-below PRIVATE primuscomm Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(primuscomm-nccl-below PRIVATE -Wl,-Bsymbolic-functions)
set_target_properties(primuscomm-nccl-below PROPERTIES C_VISIBILITY_PRESET hidden)
target_link_libraries(primuscomm-test-nccl PRIVATE primuscomm-nccl)
target_compile_definitions(primuscomm-test-nccl PRIVATE
                           LIBRARY_BELOW="$<TARGET_FILE:primuscomm-nccl-below>")
find_path(CUDA_INCLUDE_DIR cuda_runtime.h PATHS /usr/local/cuda/include)
if(CUDA_INCLUDE_DIR)
  target_include_directories(primuscomm-test-nccl SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
endif()

function(primuscomm_add_test name)
  add_test(NAME comm.${name} COMMAND ${ARGN})
  set_tests_properties(comm.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300
                                               ENVIRONMENT LD_LIBRARY_PATH=${fakes})
endfunction()

set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(selftest $<TARGET_FILE:primuscomm-selftest>)
foreach(name reference kernels formats collectives faults experts nccl streams check)
  primuscomm_add_test(${name} primuscomm-test-${name})
endforeach()
foreach(isa avx2 portable)
  primuscomm_add_test(formats.${isa} env PRIMUSCOMM_ISA=${isa} $<TARGET_FILE:primuscomm-test-formats>)
endforeach()
foreach(vendor HIP CUDA)
  primuscomm_add_test(launch.${vendor} primuscomm-test-launch ${vendor})
  primuscomm_add_test(archs.${vendor} ${here}/archs.sh ${vendor} $<TARGET_FILE:primuscomm>
                      ${selftest} ${${vendor}_archs})
  primuscomm_add_test(machine_code.${vendor} ${here}/machine_code.sh ${vendor}
                      ${PROJECT_SOURCE_DIR}/kernels/module.cu ${${vendor}_compiler})
  string(REPLACE ";" "," ${vendor}_list "${${vendor}_archs}")
endforeach()
set(ranks $<TARGET_FILE:primuscomm-ranktest>)
primuscomm_add_test(ranks ${here}/ranks.sh ${ranks} ${selftest})
primuscomm_add_test(races ${here}/races.sh ${PROJECT_SOURCE_DIR})
primuscomm_add_test(model ${here}/model.sh ${here}/channel.pml)
primuscomm_add_test(mutants ${here}/races.sh ${PROJECT_SOURCE_DIR} --mutants)
set_tests_properties(comm.mutants PROPERTIES LABELS extended TIMEOUT 3600)
primuscomm_add_test(selftest ${here}/selftest.sh ${selftest} ${fakes})
primuscomm_add_test(configure ${here}/configure.sh ${CMAKE_COMMAND} ${PROJECT_SOURCE_DIR})
# The trailing commas keep an empty list from meaning the defaults.
primuscomm_add_test(reproducible ${here}/reproducible.sh ${CMAKE_COMMAND} ${PROJECT_SOURCE_DIR}
                    ${PROJECT_BINARY_DIR} -DGPU_TARGETS=${HIP_list}, -DHIPCXX=${HIP_compiler}
                    -DCUDAARCHS=${CUDA_list}, -DCUDACXX=${CUDA_compiler})
