# OpenBLAS, BLIS, or a generic BLAS.

# Finds `blas_libraries`, `lapack_libraries` and `blas_include`.
function(buildcfg_find_plain_blas)
  string(REPLACE generic blas stem ${BUILDCFG_BLAS})
  buildcfg_get(runtime)
  set(names lib${stem})
  set(what "${BUILDCFG_BLAS}")
  if(BUILDCFG_BLAS_INTEGERS STREQUAL "64")
    set(what "${what} with 64-bit integers")
    set(names lib${stem}64 lib${stem}_64 lib${stem}64_)
    # Spack's 64-bit builds keep the plain name, and only the header tells.
    if(NOT stem STREQUAL "blas")
      list(APPEND names lib${stem})
    endif()
  endif()
  if(stem STREQUAL "blas")
    list(GET names 0 name)
    string(REPLACE libblas libflexiblas name ${name})
    list(APPEND names ${name})
  endif()
  set(extensions .so .a)
  if(BUILDCFG_BLAS_LINKAGE STREQUAL "static")
    set(extensions .a)
  elseif(BUILDCFG_BLAS_LINKAGE STREQUAL "shared")
    set(extensions .so)
  endif()
  set(files "")
  foreach(extension IN LISTS extensions)
    list(TRANSFORM names APPEND ${extension} OUTPUT_VARIABLE more)
    list(APPEND files ${more})
  endforeach()
  # Debian's shared OpenMP variant is tied to libgomp, but its archive takes any runtime.
  set(threads pthread serial openmp)
  if(
    runtime STREQUAL "gnu"
    OR (BUILDCFG_BLAS_LINKAGE STREQUAL "static" AND NOT runtime STREQUAL "none")
  )
    set(threads openmp pthread serial)
  endif()
  set(variant "lib/${CMAKE_LIBRARY_ARCHITECTURE}/${stem}")
  list(TRANSFORM threads PREPEND "${variant}-" OUTPUT_VARIABLE variants)
  if(BUILDCFG_BLAS_INTEGERS STREQUAL "64")
    list(TRANSFORM threads PREPEND "${variant}64-")
    list(PREPEND variants ${threads})
  endif()
  buildcfg_find_blas_file(library "${what}" NAMES ${files} SUFFIXES ${variants}
    HINTS $ENV{CONDA_PREFIX}
  )
  if(NOT stem STREQUAL "blas")
    buildcfg_check_blas_width("${library}")
  endif()
  set(needs "")
  if(library MATCHES "\\.a$")
    buildcfg_archive_needs(needs "${library}")
  elseif(DEFINED BUILDCFG_OPENMP AND NOT stem STREQUAL "blas")
    buildcfg_check_blas_runtime("${library}")
  endif()
  buildcfg_set(buildcfg_blas_title "${library}")
  buildcfg_set(blas_libraries "${library}" ${needs})
  # Only LAPACK uses libgfortran, so a project that calls BLAS alone must not come to need it.
  list(TRANSFORM needs REPLACE "^(.*/libgfortran.*)$" "AS_NEEDED(\"\\1\")")
  buildcfg_redirect(buildcfg_blas "${library}" ${needs})
  buildcfg_find_lapack("${library}" ${extensions})
endfunction()

# Finds `lapack_libraries`: the BLAS itself if it holds LAPACK, or else a LAPACK to go with it.
function(buildcfg_find_lapack blas)
  buildcfg_get(blas_libraries)
  set(lapack "")
  if(NOT blas MATCHES "lib(open|flexi)blas[^/]*$")
    string(REPLACE 32 "" width "${BUILDCFG_BLAS_INTEGERS}")
    list(TRANSFORM ARGN PREPEND liblapack${width} OUTPUT_VARIABLE names)
    buildcfg_find_library(lapack ROOT "${BUILDCFG_BLAS_ROOT}" NAMES ${names})
    if(NOT lapack)
      buildcfg_find_library(lapack NAMES ${names})
    endif()
    if(NOT lapack)
      return()
    endif()
    get_filename_component(name "${lapack}" NAME)
    buildcfg_alias(lib/${name} "${lapack}")
  endif()
  buildcfg_set(lapack_libraries ${lapack} ${blas_libraries})
endfunction()

# Stops if the library has the other integer width. Finds `blas_include`, its header's folder.
function(buildcfg_check_blas_width library)
  set(width 32)
  if(library MATCHES "64_?\\.(so|a)$")
    set(width 64)
  endif()
  string(REPLACE "openblas*.h" openblas_config.h name "${BUILDCFG_BLAS}*.h")
  buildcfg_header_of(header "${library}" "${name}")
  get_filename_component(include "${header}" DIRECTORY)
  buildcfg_set(blas_include "${include}")
  if(header AND width EQUAL 32)
    buildcfg_cc(-x c -std=gnu99 -E -dM "${header}")
    if(cc_output MATCHES "#define (OPENBLAS_USE64BITINT|BLIS_BLAS_INT_TYPE_SIZE 64)")
      set(width 64)
    endif()
  endif()
  if(DEFINED BUILDCFG_BLAS_INTEGERS AND NOT width EQUAL BUILDCFG_BLAS_INTEGERS)
    message(
      FATAL_ERROR
      "buildcfg: ${library} has ${width}-bit integers, but the profile needs "
      "${BUILDCFG_BLAS_INTEGERS}. Name another build with blas.root, or change blas.integers."
    )
  endif()
endfunction()

function(buildcfg_refuse_blas_runtime library runtime)
  message(
    FATAL_ERROR
    "buildcfg: ${library} needs ${runtime}, but the profile's openmp.runtime is "
    "${BUILDCFG_OPENMP}. Name a build of it without OpenMP in blas.root, or change the runtime."
  )
endfunction()

# A shared BLAS brings the runtime that it was linked with, whatever the project links.
function(buildcfg_check_blas_runtime library)
  execute_process(COMMAND "${CMAKE_OBJDUMP}" -p "${library}" OUTPUT_VARIABLE headers ERROR_QUIET)
  if(headers MATCHES "NEEDED +(lib(gomp|omp|iomp5)[^\n]*)")
    set(runtime "${CMAKE_MATCH_1}")
    get_filename_component(folder "${library}" DIRECTORY)
    buildcfg_runtime_kind(named "/${runtime}")
    buildcfg_runtime_kind(beside "${folder}/${runtime}")
    if(NOT BUILDCFG_OPENMP MATCHES "^(${named}|${beside})$")
      buildcfg_refuse_blas_runtime("${library}" "${runtime}")
    endif()
  endif()
endfunction()

# Sets `result` to the libraries that an archive needs. It names none, but its imports show them.
function(buildcfg_archive_needs result archive)
  buildcfg_get(runtime)
  # nm takes seconds on OpenBLAS.
  execute_process(
    COMMAND env LC_ALL=C grep -aoF -e GOMP_ -e __kmpc_ -e _gfortran_ "${archive}"
    OUTPUT_VARIABLE imports
  )
  set(needs "")
  if(imports MATCHES "GOMP|kmpc")
    if(runtime STREQUAL "none")
      buildcfg_refuse_blas_runtime("${archive}" "OpenMP")
    elseif(runtime STREQUAL "gnu" AND imports MATCHES "kmpc")
      buildcfg_refuse_blas_runtime("${archive}" "LLVM's or Intel's runtime")
    endif()
    buildcfg_find_openmp()
    buildcfg_get(openmp_library)
    list(APPEND needs "${openmp_library}")
  endif()
  if(imports MATCHES "gfortran")
    buildcfg_compiler_library(fortran libgfortran.so.5)
    list(APPEND needs ${fortran})
  endif()
  set(${result} ${needs} -lpthread -lm PARENT_SCOPE)
endfunction()
