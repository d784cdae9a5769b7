# Finding the BLAS, and leading the project's own search to it.

# Sets `result` to a file of the BLAS, or stops. The further arguments start with its NAMES.
function(buildcfg_find_blas_file result what)
  buildcfg_find_library(library ROOT "${BUILDCFG_BLAS_ROOT}" ${ARGN})
  if(NOT library)
    set(where "")
    if(BUILDCFG_BLAS_ROOT)
      set(where " under ${BUILDCFG_BLAS_ROOT}")
    endif()
    list(GET ARGN 1 name)
    message(
      FATAL_ERROR
      "buildcfg: the profile asks for ${what}, but ${name} was not found${where}."
      " Install it, and name its prefix with CMAKE_PREFIX_PATH, -DBUILDCFG_BLAS_ROOT=<folder> or "
      "blas.root."
    )
  endif()
  set(${result} "${library}" PARENT_SCOPE)
endfunction()

# Sets `result` to the header that belongs to a library: the nearest one above it. Debian keeps
# each threading variant in a folder of the same name under lib/ and include/.
function(buildcfg_header_of result library header)
  get_filename_component(real "${library}" REALPATH)
  get_filename_component(real "${real}" DIRECTORY)
  get_filename_component(variant "${real}" NAME)
  get_filename_component(folder "${library}" DIRECTORY)
  set(candidates "")
  foreach(up IN ITEMS .. ../.. ../../..)
    get_filename_component(include "${folder}/${up}/include" ABSOLUTE)
    foreach(inner IN ITEMS "/${CMAKE_LIBRARY_ARCHITECTURE}/${variant}" "/${BUILDCFG_BLAS}" "")
      list(APPEND candidates "${include}${inner}/${header}")
    endforeach()
  endforeach()
  buildcfg_first_file(found ${candidates})
  set(${result} "${found}" PARENT_SCOPE)
endfunction()

# The guard links the BLAS as -lbuildcfg_blas, a linker script. The project sees only real files,
# so that nothing of buildcfg's gets into the .pc files and CMake packages that it exports.
function(buildcfg_use_blas)
  if(BUILDCFG_BLAS STREQUAL "mkl")
    buildcfg_find_mkl()
  else()
    buildcfg_find_plain_blas()
  endif()
  buildcfg_get(blas_libraries blas_include)
  list(FILTER blas_libraries INCLUDE REGEX "^/")
  list(GET blas_libraries 0 library)
  get_filename_component(folder "${library}" DIRECTORY)
  if(DEFINED _BUILDCFG_BLAS AND NOT _BUILDCFG_BLAS STREQUAL folder)
    message(
      FATAL_ERROR
      "buildcfg: this build folder was made for the BLAS in ${_BUILDCFG_BLAS}, "
      "not for that in ${folder}. Delete CMakeCache.txt, or configure in a fresh build folder."
    )
  endif()
  set(_BUILDCFG_BLAS "${folder}" CACHE INTERNAL "The BLAS of this build folder")
  string(REGEX REPLACE "^.*/lib([^/]+)\\.(a|so[.0-9]*)$" "\\1" name "${library}")
  buildcfg_set(blas_name ${name})
  buildcfg_append(own_files ${blas_libraries})
  buildcfg_add_run_path(blas_run_path ${blas_libraries})
  buildcfg_make_findable("${folder}")

  buildcfg_lead_findblas("${library}")

  set(implicit ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES} ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
  if(blas_include AND NOT blas_include IN_LIST implicit)
    buildcfg_offer(CMAKE_INCLUDE_PATH "${blas_include}" ${CMAKE_INCLUDE_PATH})
    include_directories(SYSTEM "${blas_include}")
    buildcfg_append(blas_flags -isystem "${blas_include}")
  endif()
endfunction()

# FindBLAS keeps a cache entry for each name that it tries, and these are set to `library`. A preset
# BLAS_LIBRARIES would make some projects skip the code that learns the integer width.
function(buildcfg_lead_findblas library)
  set(names_32 blas openblas flexiblas)
  set(names_64 blas64 openblas64 openblas_64 flexiblas64)
  buildcfg_preset_blas("${library}" blis ${names_32})
  # A search for the other width gets a name that the guard refuses. CMake's own message would only
  # say that it found no BLAS. Before 3.22, FindBLAS knows no widths.
  if(BUILDCFG_BLAS_INTEGERS STREQUAL "32")
    buildcfg_preset_blas(-lblas_ilp64 ${names_64})
  elseif(BUILDCFG_BLAS_INTEGERS STREQUAL "64" AND CMAKE_VERSION VERSION_GREATER_EQUAL 3.22)
    buildcfg_preset_blas(-lblas_lp64 ${names_32})
    buildcfg_preset_blas("${library}" ${names_64})
  endif()
  foreach(name IN LISTS names_32 names_64 ITEMS blis)
    if(BLAS_${name}_LIBRARY)
      set(BLAS_${name}_WORKS 1 CACHE INTERNAL "Set by buildcfg")
      set(BLAS_${name}_deps_WORKS 1 CACHE INTERNAL "Set by buildcfg")
    endif()
  endforeach()
endfunction()

# Makes FindBLAS take `library` for each of the further names.
function(buildcfg_preset_blas library)
  foreach(name IN LISTS ARGN)
    set(BLAS_${name}_LIBRARY "${library}" CACHE STRING "Set by buildcfg" FORCE)
  endforeach()
endfunction()

# Stops if a directory asked FindBLAS for the other integer width. Its code then calls with that.
function(buildcfg_check_asked_width directory)
  get_directory_property(vendor DIRECTORY "${directory}" DEFINITION BLA_VENDOR)
  get_directory_property(size DIRECTORY "${directory}" DEFINITION BLA_SIZEOF_INTEGER)
  set(other "^(4 .*|.* .*_64lp.*)$")
  if(BUILDCFG_BLAS_INTEGERS STREQUAL "32")
    set(other "^(8 .*|.* .*ilp.*)$")
  endif()
  if(
    DEFINED BUILDCFG_BLAS_INTEGERS
    AND "${size} ${vendor}" MATCHES "${other}"
    AND NOT _buildcfg_text_profile MATCHES "\nrule = \"blas-integers\""
  )
    message(
      FATAL_ERROR
      "buildcfg: ${directory} sets BLA_VENDOR to '${vendor}' and "
      "BLA_SIZEOF_INTEGER to '${size}', but blas.integers is ${BUILDCFG_BLAS_INTEGERS}. "
      "Choose that width in the project's options, or change blas.integers."
    )
  endif()
endfunction()
