# The one OpenMP runtime.

# Sets `result` to what a runtime really is: gnu, llvm or intel. Debian and conda-forge link the
# other names to libomp.
function(buildcfg_runtime_kind result library)
  get_filename_component(library "${library}" REALPATH)
  get_filename_component(name "${library}" NAME)
  set(kind llvm)
  if(name MATCHES "^libgomp")
    set(kind gnu)
  elseif(name MATCHES "^libiomp5")
    set(kind intel)
  endif()
  set(${result} ${kind} PARENT_SCOPE)
endfunction()

# Finds `runtime`: the promised kind or, with no promise, the compiler's own.
function(buildcfg_choose_openmp)
  set(compiler_kind gnu)
  if("${CMAKE_C_COMPILER_ID} ${CMAKE_CXX_COMPILER_ID}" MATCHES "Intel")
    set(compiler_kind intel)
  elseif("${CMAKE_C_COMPILER_ID} ${CMAKE_CXX_COMPILER_ID}" MATCHES "Clang")
    set(compiler_kind llvm)
  endif()
  if(BUILDCFG_OPENMP STREQUAL "gnu" AND NOT compiler_kind STREQUAL "gnu")
    message(
      FATAL_ERROR
      "buildcfg: the profile asks for GNU's libgomp, but this compiler makes "
      "OpenMP code only for LLVM's and Intel's runtimes. Build with gcc, or use --openmp "
      "${compiler_kind}."
    )
  endif()
  buildcfg_set(compiler_kind ${compiler_kind})
  buildcfg_set(runtime ${compiler_kind})
  if(DEFINED BUILDCFG_OPENMP)
    buildcfg_set(runtime ${BUILDCFG_OPENMP})
  endif()
endfunction()

# Finds `openmp_library`.
function(buildcfg_find_openmp)
  buildcfg_get(runtime mkl_root)
  set(
    stems
    gnu
    libgomp
    llvm
    libomp
    intel
    libiomp5
  )
  list(FIND stems ${runtime} at)
  math(EXPR at "${at} + 1")
  list(GET stems ${at} stem)
  set(library "")
  if(NOT BUILDCFG_OPENMP_ROOT AND NOT runtime STREQUAL "intel")
    buildcfg_compiler_library(library ${stem}.so)
  endif()
  # Intel's runtime lies beside MKL, or in the compiler folder of the same installation.
  if(NOT library AND mkl_root)
    buildcfg_first_file(library "${mkl_root}/lib/${stem}.so" "${mkl_root}/../lib/intel64/${stem}.so"
      "${mkl_root}/../../compiler/latest/lib/${stem}.so"
      "${mkl_root}/../../compiler/latest/linux/compiler/lib/intel64_lin/${stem}.so"
    )
  endif()
  if(NOT library OR BUILDCFG_OPENMP_ROOT)
    buildcfg_find_library(library ROOT "${BUILDCFG_OPENMP_ROOT}"
      NAMES ${stem}.so ${stem}.so.5 ${stem}.so.1 SUFFIXES lib/intel64
      HINTS $ENV{CMPLR_ROOT} $ENV{CONDA_PREFIX} PATHS /opt/intel/oneapi/compiler/latest
    )
  endif()
  set(fix "Install it, name its prefix with -DBUILDCFG_OPENMP_ROOT=<folder>")
  if(NOT library)
    message(
      FATAL_ERROR
      "buildcfg: the OpenMP runtime ${stem} was not found. ${fix}, "
      "or change openmp.runtime."
    )
  endif()
  buildcfg_runtime_kind(kind "${library}")
  if(DEFINED BUILDCFG_OPENMP AND NOT kind STREQUAL BUILDCFG_OPENMP)
    message(
      FATAL_ERROR
      "buildcfg: the profile asks for the ${BUILDCFG_OPENMP} OpenMP runtime, but "
      "${library} is only a link to the ${kind} one. ${fix}, or use --openmp ${kind}."
    )
  endif()
  buildcfg_set(openmp_library "${library}")
  buildcfg_append(own_files "${library}")
  buildcfg_add_run_path(openmp_run_path "${library}")
  buildcfg_alias(lib/${stem}.so "${library}")
  # LLVM's and Intel's runtimes serve each other's code and GNU's, but GNU's serves only its own.
  if(DEFINED BUILDCFG_OPENMP AND NOT runtime STREQUAL "gnu")
    foreach(name IN ITEMS libgomp.so libomp.so libiomp5.so)
      buildcfg_alias(lib/${name} "${library}")
    endforeach()
  endif()
endfunction()

function(buildcfg_use_openmp)
  buildcfg_choose_openmp()
  if(BUILDCFG_OPENMP STREQUAL "none")
    message(
      STATUS
      "buildcfg: OpenMP is hidden, because the profile's openmp.runtime is none. "
      "A project that requires it stops; for such a project use --openmp gnu, llvm or intel."
    )
  elseif(DEFINED BUILDCFG_OPENMP AND NOT BUILDCFG_BLAS STREQUAL "mkl")
    # With MKL the search waits, since Intel's runtime may lie beside it.
    buildcfg_find_openmp()
  endif()
endfunction()
