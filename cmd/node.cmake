# The static program that images get. Its bytes enter their digests, so it holds no path or time.
file(GLOB node_sources CONFIGURE_DEPENDS lib/core/*.c lib/recipe/*.c lib/gpu/*.c lib/hook/*.c
  lib/source/patch*.c)
add_executable(primusbuild-node ${node_sources} ${shared_with_comm}
  lib/sandbox/volume.c lib/source/secrets.c lib/source/unpack.c lib/source/url.c lib/source/xattr.c
  lib/source/git_script.c
  cmd/arguments.c cmd/comm.c cmd/flags.c cmd/hook.c cmd/main.c cmd/node.c cmd/verbs.c
  cmd/quantities.c cmd/verify.c)
target_include_directories(primusbuild-node PRIVATE lib)
target_compile_definitions(primusbuild-node PRIVATE ${definitions} NDEBUG)
target_compile_options(primusbuild-node PRIVATE
  ${warnings} -O2 -g0 -ffunction-sections -fdata-sections)
# glibc warns that it could load other NSS modules; route.c asks only for those built in.
target_link_options(primusbuild-node PRIVATE -static -s -Wl,--gc-sections,--no-warnings)
target_link_libraries(primusbuild-node PRIVATE
  yaml jansson elf archive acl nettle lzma bz2 zstd lz4 z crypto Threads::Threads)
set_target_properties(primusbuild-node PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# It is static too, for bench/gpu.sh on a host without our libraries.
add_executable(prune-files EXCLUDE_FROM_ALL bench/prune_files.c)
add_dependencies(prune-files primusbuild-library)
target_include_directories(prune-files PRIVATE lib)
target_compile_definitions(prune-files PRIVATE ${definitions})
target_link_options(prune-files PRIVATE -static -s -Wl,--no-warnings)
target_link_libraries(prune-files PRIVATE
  $<TARGET_FILE:primusbuild-library> jansson elf nettle zstd lz4 z crypto Threads::Threads)
