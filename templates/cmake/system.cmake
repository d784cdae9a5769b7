# The target's CPU, glibc and linker, and a static libstdc++.

function(buildcfg_system)
  if(
    DEFINED BUILDCFG_ARCH
    OR DEFINED BUILDCFG_GLIBC
    OR DEFINED BUILDCFG_LIBCUDA
    OR BUILDCFG_BLAS STREQUAL "mkl"
  )
    buildcfg_check_target()
  endif()
  if(DEFINED BUILDCFG_CPU)
    buildcfg_choose_cpu_flags()
  endif()
  if(DEFINED BUILDCFG_RELOCATIONS)
    # An assembler that lacks the option does not write the newer relocations either.
    set(option -Xassembler -mrelax-relocations=no)
    buildcfg_cc(${option} -x c -std=gnu99 -c - -o probe.o)
    if(NOT cc_failed)
      buildcfg_set(compile_flags ${option})
    endif()
  endif()
  if(BUILDCFG_LIBSTDCXX STREQUAL "static")
    buildcfg_compiler_library(archive libstdc++.a)
    if(NOT archive)
      message(
        FATAL_ERROR
        "buildcfg: the profile asks for a static libstdc++, but the compiler has no libstdc++.a. "
        "Install it, or take libstdc++ out of link.static."
      )
    endif()
    buildcfg_redirect(stdc++ "${archive}")
  endif()
endfunction()

# Finds `machine`, the kind of CPU that the compiler builds for, and holds it to the profile.
function(buildcfg_check_target)
  buildcfg_cc(-x c -std=gnu99 -E -dM -include limits.h -)
  if(cc_failed)
    message(FATAL_ERROR "buildcfg: could not ask the compiler for its target:\n${cc_output}")
  endif()
  if(cc_output MATCHES "#define __(x86_64|aarch64)__ ")
    buildcfg_set(machine ${CMAKE_MATCH_1})
  endif()
  if(DEFINED BUILDCFG_ARCH AND NOT cc_output MATCHES "#define __${BUILDCFG_ARCH}__ ")
    message(
      FATAL_ERROR
      "buildcfg: the profile is for ${BUILDCFG_ARCH}, but the compiler builds for another CPU. "
      "Use a cross compiler, or change system.arch."
    )
  endif()
  if(DEFINED BUILDCFG_GLIBC AND cc_output MATCHES "#define __GLIBC_MINOR__ ([0-9]+)")
    if("2.${CMAKE_MATCH_1}" VERSION_GREATER BUILDCFG_GLIBC)
      message(
        WARNING
        "buildcfg: the compiler links glibc 2.${CMAKE_MATCH_1}, so the result may not run on "
        "${BUILDCFG_GLIBC}. Build in a container or sysroot that old, and verify."
      )
    endif()
  endif()
endfunction()
