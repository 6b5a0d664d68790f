# `cpack` in the build directory makes a .deb for /usr, and a tarball that runs from anywhere.
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The instep project" CACHE STRING "The packages' maintainer")
set(CPACK_PACKAGE_VENDOR instep)
set(CPACK_PACKAGE_FILE_NAME instep-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION "Starts MPI programs as Slurm steps, with any MPI library, from the \
command\nlines of Open MPI, MPICH, Intel MPI and MVAPICH. It overwrites no library's\nlauncher: \
a module puts its mpirun and mpiexec on PATH.")
set(CPACK_STRIP_FILES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Only suggested, since many sites build their own Slurm and instep also runs without one.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "slurm-client, lmod | environment-modules")

set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_RPM_PACKAGE_RELOCATABLE ON)
set(CPACK_RPM_COMPRESSION_TYPE xz)
# Directories that other packages own.
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
    /usr/libexec /usr/share/man /usr/share/man/man1 /usr/share/man/man5 /usr/share/man/man7
    /usr/share/doc /usr/share/bash-completion
    /usr/share/bash-completion/completions /usr/share/zsh /usr/share/zsh/site-functions
    /usr/share/fish /usr/share/fish/vendor_completions.d)
# rpmbuild must not rewrite the files. Links by build id would collide with another copy of a library.
set(CPACK_RPM_SPEC_MORE_DEFINE "%define __os_install_post %{nil}\n%define _build_id_links none")

set(INSTEP_BUNDLE "" CACHE PATH "A conda environment whose libraries are installed with instep")
if(INSTEP_BUNDLE)
  set(CPACK_GENERATOR DEB RPM TGZ)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS OFF)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.28)")
  # The bundled libraries must not be offered to other packages.
  set(CPACK_RPM_PACKAGE_AUTOREQPROV no)
  set(CPACK_RPM_PACKAGE_REQUIRES "glibc >= 2.28")

  install(CODE "set(environment [[${INSTEP_BUNDLE}]])\nset(CMAKE_OBJDUMP [[${CMAKE_OBJDUMP}]])")
  install(SCRIPT cmake/bundle_libraries.cmake)
endif()

include(CPack)
