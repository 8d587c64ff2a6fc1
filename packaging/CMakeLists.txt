add_executable(primusbuild-describe describe.c)
target_link_libraries(primusbuild-describe PRIVATE primusbuild-verbs)
set(here ${CMAKE_CURRENT_BINARY_DIR})
set(written primuscomm.1 primusbuild-sbatch.1 changelog)
list(TRANSFORM written PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ OUTPUT_VARIABLE originals)
add_custom_command(OUTPUT primusbuild.1.gz primusbuild.bash _primusbuild
  BYPRODUCTS primuscomm.1.gz primusbuild-sbatch.1.gz changelog.gz
  COMMAND primusbuild-describe ${CMAKE_CURRENT_SOURCE_DIR}/primusbuild.1.in
  COMMAND ${CMAKE_COMMAND} -E copy ${originals} .
  COMMAND gzip -9nf primusbuild.1 ${written}
  DEPENDS primusbuild-describe primusbuild.1.in ${originals})
file(CREATE_LINK primuscomm.1.gz ${here}/primuscomm-selftest.1.gz SYMBOLIC)
add_custom_target(primusbuild-manual ALL DEPENDS primusbuild.1.gz)
include(notices.cmake)

install(TARGETS primusbuild RUNTIME DESTINATION bin)
install(TARGETS primusbuild-node RUNTIME DESTINATION share/primusbuild)
# scripts/cross-build leaves the other CPU's there.
install(DIRECTORY ${data}/amd64 ${data}/arm64 DESTINATION share/primusbuild USE_SOURCE_PERMISSIONS
        OPTIONAL)
install(DIRECTORY ../recipes ../patches ../hooks ../support ../lib/build/packages/python
        ../lib/init/python_needs DESTINATION share/primusbuild PATTERN __pycache__ EXCLUDE)
install(PROGRAMS slurm/primusbuild-health DESTINATION share/primusbuild/slurm)
install(FILES recipe.schema.json ${data}/NOTICE DESTINATION share/primusbuild)
install(DIRECTORY ../lib/comm DESTINATION share/primusbuild/bundled USE_SOURCE_PERMISSIONS
        PATTERN tests EXCLUDE PATTERN build EXCLUDE
        PATTERN __pycache__ EXCLUDE PATTERN *.egg-info EXCLUDE)
install(PROGRAMS slurm/primusbuild-sbatch DESTINATION bin)
install(DIRECTORY ci kubernetes DESTINATION share/primusbuild)
install(FILES ${here}/primusbuild.1.gz ${here}/primusbuild-sbatch.1.gz ${here}/primuscomm.1.gz
        ${here}/primuscomm-selftest.1.gz DESTINATION share/man/man1)
install(FILES ${here}/primusbuild.bash DESTINATION share/bash-completion/completions
        RENAME primusbuild)
# Debian's zsh looks in one folder below /usr, and in another below /usr/local.
install(FILES ${here}/_primusbuild DESTINATION share/zsh/vendor-completions)
install(FILES ${here}/_primusbuild DESTINATION share/zsh/site-functions)
install(DIRECTORY ../docs DESTINATION share/doc/primusbuild)
install(FILES ../README.md ../LICENSE ${here}/changelog.gz DESTINATION share/doc/primusbuild)
install(FILES ${here}/copyright DESTINATION share/doc/primusbuild)
install(FILES lintian-overrides DESTINATION share/lintian/overrides RENAME primusbuild)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The primusbuild authors <maintainers@primusbuild.example>"
    CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "builder of pinned, reproducible GPU training images")
set(CPACK_PACKAGE_DESCRIPTION "It builds an OCI image from a recipe with no daemon, and verifies its GPU
code. It also readies each node at launch, finds bad nodes, and holds the
communication library libprimuscomm.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/triggers)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, debian-archive-keyring, mmdebstrap, patch")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "uidmap, libucx0, python3")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "git, squashfs-tools, rpm, cosign, qemu-user-static")
include(CPack)
