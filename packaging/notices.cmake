# Gathers the notices of what the static program holds, from the packages that it is linked with.
file(READ ${PROJECT_SOURCE_DIR}/LICENSE licence)
file(READ ${CMAKE_CURRENT_LIST_DIR}/NOTICE notices)
string(PREPEND notices "${licence}\n")
# Debian's copyright file refers to the long licences, which an image has to carry in full.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/copyright "${notices}"
  "\nThey are in /usr/share/primusbuild/NOTICE. On Debian, the licences are also in\n"
  "/usr/share/common-licenses/Apache-2.0, /usr/share/common-licenses/GPL-3,\n"
  "/usr/share/common-licenses/LGPL-2.1 and /usr/share/common-licenses/LGPL-3.\n")
foreach(package libc6-dev libacl1-dev libelf-dev nettle-dev libssl-dev libyaml-dev libjansson-dev
        libarchive-dev liblz4-dev libzstd-dev libbz2-dev liblzma-dev zlib1g-dev)
  if(EXISTS ${CMAKE_SYSROOT}/usr/share/doc/${package}/copyright)
    execute_process(COMMAND dpkg-query --admindir=${CMAKE_SYSROOT}/var/lib/dpkg --show
      "--showformat=\${source:Package} (= \${source:Version})" ${package} OUTPUT_VARIABLE source)
    file(READ ${CMAKE_SYSROOT}/usr/share/doc/${package}/copyright text)
    string(APPEND notices "\n======== ${source}\n\n${text}")
  endif()
endforeach()
foreach(name LGPL-2.1 LGPL-3 GPL-3 Apache-2.0)
  if(EXISTS /usr/share/common-licenses/${name})
    file(READ /usr/share/common-licenses/${name} text)
    string(APPEND notices "\n======== ${name}\n\n${text}")
  endif()
endforeach()
file(WRITE ${data}/NOTICE "${notices}")
