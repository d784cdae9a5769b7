# MKL, linked so that it gives right numbers with one OpenMP runtime however it is loaded.

# Finds `mkl_root`, `mkl_single`, `mkl_threading`, `blas_libraries` and `blas_include`.
function(buildcfg_find_mkl)
  buildcfg_find_mkl_core(core version)
  buildcfg_get(runtime mkl_root compiler_kind)
  set(interface lp64)
  if(BUILDCFG_BLAS_INTEGERS STREQUAL "64")
    set(interface ilp64)
    add_compile_definitions(MKL_ILP64)
    buildcfg_append(blas_flags -DMKL_ILP64)
  endif()
  # libomp and libiomp5 serve the GNU layer too. Intel's layer gives wrong numbers as soon as
  # anything has loaded libgomp globally.
  set(threading sequential)
  if(NOT runtime STREQUAL "none")
    set(threading gnu_thread)
    buildcfg_find_openmp()
  endif()
  # Under Intel's compilers, MKLConfig.cmake refuses the GNU layer. The guard still links it.
  buildcfg_set(mkl_threading ${threading})
  if(compiler_kind STREQUAL "intel" AND threading STREQUAL "gnu_thread")
    buildcfg_set(mkl_threading intel_thread)
  endif()

  set(single OFF)
  if(
    BUILDCFG_BLAS_LINK STREQUAL "single"
    OR
      (
        BUILDCFG_BLAS_LINK STREQUAL "auto"
        AND version VERSION_GREATER_EQUAL _buildcfg_mkl_follows_libgomp
        AND runtime MATCHES "^(gnu|none)$"
      )
  )
    set(single ON)
  endif()
  buildcfg_set(mkl_single ${single})
  buildcfg_link_mkl(buildcfg_blas intel ${single})
  # gfortran returns complex numbers in registers, and Intel's layer through a hidden argument.
  # The guard takes this second form for a link that has gfortran's code.
  string(REPLACE libmkl_core libmkl_gf_${interface} gfortran_layer "${core}")
  if(BUILDCFG_BLAS_LINK STREQUAL "single")
    buildcfg_link_mkl(buildcfg_blas_gfortran gf ON)
    buildcfg_set(gfortran_suffix _gfortran)
  elseif(EXISTS "${gfortran_layer}")
    buildcfg_link_mkl(buildcfg_blas_gfortran gf OFF)
    buildcfg_set(gfortran_suffix _gfortran)
  endif()
  buildcfg_lead_to_mkl("${core}" ${threading})
endfunction()

# Sets `core_result` to libmkl_core and `version_result` to its release. Finds `mkl_root`.
function(buildcfg_find_mkl_core core_result version_result)
  # pip's packages have only the versioned names.
  set(names libmkl_core.so libmkl_core.so.3 libmkl_core.so.2 libmkl_core.so.1)
  if(BUILDCFG_BLAS_LINKAGE STREQUAL "static")
    set(names libmkl_core.a)
  endif()
  buildcfg_find_blas_file(
    core
    MKL
    NAMES ${names}
    SUFFIXES lib/intel64 mkl/latest/lib mkl/latest/lib/intel64 mkl/lib/intel64
    HINTS ${MKL_ROOT} $ENV{MKLROOT} $ENV{CONDA_PREFIX} $ENV{VIRTUAL_ENV}
    PATHS /opt/intel/oneapi/mkl/latest /opt/intel/mkl
  )
  # A oneAPI folder may hold several releases. MKLROOT, which Spack sets, names the wanted one.
  if(NOT DEFINED _BUILDCFG_MKLROOT)
    set(_BUILDCFG_MKLROOT "$ENV{MKLROOT}" CACHE INTERNAL "MKLROOT at the first configure")
  endif()
  if(core MATCHES "^(.*/mkl/)latest/")
    string(FIND "${_BUILDCFG_MKLROOT}" "${CMAKE_MATCH_1}" at)
    if(at EQUAL 0)
      set(BUILDCFG_BLAS_ROOT "${_BUILDCFG_MKLROOT}")
      buildcfg_find_blas_file(core MKL NAMES ${names} SUFFIXES lib/intel64)
    endif()
  endif()
  buildcfg_header_of(header "${core}" mkl_version.h)
  if(NOT header)
    message(
      FATAL_ERROR
      "buildcfg: found ${core}, but not the mkl_version.h that goes with it. "
      "Install MKL's headers (the package mkl-include or mkl-devel)."
    )
  endif()
  buildcfg_header_number(year "${header}" __INTEL_MKL__)
  buildcfg_header_number(update "${header}" __INTEL_MKL_UPDATE__)
  get_filename_component(include "${header}" DIRECTORY)
  string(REGEX REPLACE "/include(/mkl)?$" "" root "${include}")
  buildcfg_set(mkl_root "${root}")
  buildcfg_set(blas_include "${include}")
  set(${core_result} "${core}" PARENT_SCOPE)
  set(${version_result} "${year}.${update}" PARENT_SCOPE)
endfunction()

# Sets `result` to the files of these parts of MKL, such as rt, which lie beside `core`.
function(buildcfg_mkl_files result core)
  get_filename_component(folder "${core}" DIRECTORY)
  string(REGEX REPLACE "^.*/libmkl_core" "" extension "${core}")
  list(TRANSFORM ARGN PREPEND "${folder}/libmkl_" OUTPUT_VARIABLE files)
  list(TRANSFORM files APPEND "${extension}")
  foreach(file IN LISTS files)
    if(NOT EXISTS "${file}")
      message(
        FATAL_ERROR
        "buildcfg: this MKL has no ${file}. "
        "Install the whole of it, or name another with blas.root."
      )
    endif()
  endforeach()
  set(${result} "${files}" PARENT_SCOPE)
endfunction()

# Makes -lNAME link MKL for one calling convention, intel or gf, as mkl_rt if `single` is true and
# else as layers. Reads the caller's core, version, interface, threading and runtime.
function(buildcfg_link_mkl name convention single)
  buildcfg_get(folder openmp_library)
  set(object "")
  if(single)
    buildcfg_check_single_mkl(${version} ${runtime})
    # Set to the GNU layer, mkl_rt would load libgomp itself.
    if(runtime MATCHES "^(intel|llvm)$")
      set(threading intel_thread)
    endif()
    buildcfg_mkl_files(libraries "${core}" rt)
    set(object "${folder}/mkl_pin_${convention}.o")
    buildcfg_compile("${object}" "${_buildcfg_text_mkl_pin}" -c)
    set(form "mkl_rt")
  else()
    buildcfg_mkl_files(libraries "${core}" ${convention}_${interface} ${threading} core)
    set(form "layers")
  endif()
  # Only where it is needed, since a library loaded later then gets MKL's cblas_* and not its own.
  if(NOT single AND version VERSION_LESS _buildcfg_mkl_loads_locally AND NOT core MATCHES "\\.a$")
    set(sonames "")
    foreach(library IN LISTS libraries)
      get_filename_component(library "${library}" REALPATH)
      get_filename_component(soname "${library}" NAME)
      list(PREPEND sonames "${soname}")
    endforeach()
    list(JOIN sonames "\", \"" sonames)
    set(object "${folder}/mkl_promote_${convention}.o")
    buildcfg_compile("${object}" "${_buildcfg_text_mkl_promote}" -c)
  endif()
  set(needs ${openmp_library} -lpthread -lm -ldl)
  buildcfg_redirect(${name} ${object} ${libraries} ${needs})
  if(convention STREQUAL "intel")
    if(core MATCHES "\\.a$")
      set(libraries -Wl,--start-group ${libraries} -Wl,--end-group)
      set(form "static")
    else()
      buildcfg_set(blas_is_layered yes)
    endif()
    buildcfg_set(blas_libraries ${libraries} ${needs})
    buildcfg_set(lapack_libraries ${libraries} ${needs})
  endif()
  buildcfg_set(${name}_title "MKL ${version} (${form}, ${convention}_${interface}, ${threading})")
endfunction()

function(buildcfg_check_single_mkl version runtime)
  if(runtime STREQUAL "gnu" AND version VERSION_LESS _buildcfg_mkl_obeys_pin)
    message(
      FATAL_ERROR
      "buildcfg: the single dynamic library of MKL ${version} can load libiomp5 beside libgomp. "
      "Use --blas-link auto, or MKL ${_buildcfg_mkl_obeys_pin} or later."
    )
  elseif(runtime STREQUAL "llvm")
    message(
      FATAL_ERROR
      "buildcfg: MKL's single dynamic library loads libiomp5 or libgomp beside this compiler's "
      "libomp. Use --blas-link auto, or --openmp intel."
    )
  endif()
endfunction()

# Leads FindBLAS, find_library and the readers of MKLROOT to this MKL, and to its right layers.
function(buildcfg_lead_to_mkl core threading)
  buildcfg_get(mkl_root openmp_library)
  set(ENV{MKLROOT} "${mkl_root}")
  foreach(
    part
    IN
    ITEMS rt core intel_lp64 intel_ilp64 gf_lp64 gf_ilp64 sequential gnu_thread intel_thread
  )
    string(REPLACE libmkl_core libmkl_${part} library "${core}")
    if(EXISTS "${library}")
      buildcfg_preset_blas("${library}" mkl_${part})
      if(library MATCHES "\\.so\\.[0-9]+$")
        buildcfg_name_versioned("${library}")
      endif()
      if(part MATCHES "^(core|intel_i?lp64|gf_i?lp64|${threading})$")
        buildcfg_append(own_files "${library}")
      endif()
    endif()
  endforeach()
  string(REPLACE libmkl_core libmkl_${threading} layer "${core}")
  buildcfg_preset_blas("${layer}" mkl_gnu_thread mkl_intel_thread)
  # FindBLAS wants a file for the runtime even where there is none.
  buildcfg_first_file(runtime ${openmp_library} "${core}")
  buildcfg_preset_blas("${runtime}" gomp iomp5)
endfunction()
