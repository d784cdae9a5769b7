# The guard's folder: its scripts, the shims that lead to it, and the link folder lib/.

function(buildcfg_make_folder)
  set(folder "${CMAKE_BINARY_DIR}/CMakeFiles/buildcfg-${_buildcfg_settings_digest}")
  if(BUILDCFG_FOLDER)
    set(folder "${BUILDCFG_FOLDER}")
  endif()
  if(folder MATCHES "[][;:$\"`\\]")
    message(
      FATAL_ERROR
      "buildcfg: CMake cannot carry '${CMAKE_MATCH_0}' in the path of a launcher. "
      "Use a build folder without it."
    )
  endif()
  buildcfg_set(folder "${folder}")
  buildcfg_set(digest ${_buildcfg_digest})
  foreach(
    name
    IN
    ITEMS lib needed findable changes used trials/changes trials/used
  )
    file(MAKE_DIRECTORY "${folder}/${name}")
  endforeach()
  buildcfg_keep_out_of_run_paths("${folder}/findable")
  if(CMAKE_FIND_ROOT_PATH OR CMAKE_SYSROOT)
    buildcfg_offer_more(CMAKE_FIND_ROOT_PATH "${folder}")
  endif()
endfunction()

# CMake puts no implicit link folder into a run path. The list is moved to the cache, because that
# still reaches the directories that CMake has finished with.
function(buildcfg_keep_out_of_run_paths)
  set(name CMAKE_PLATFORM_IMPLICIT_LINK_DIRECTORIES)
  set(folders $CACHE{${name}} ${${name}} ${ARGN})
  list(REMOVE_DUPLICATES folders)
  set(${name} "${folders}" CACHE INTERNAL "Set by buildcfg")
endfunction()

# Sets `result` to a text in the shell's quotes.
function(buildcfg_quote result text)
  string(REPLACE "'" "'\\''" text "${text}")
  set(${result} "'${text}'" PARENT_SCOPE)
endfunction()

# Writes found.sh, in which the guard reads what was found on this machine.
function(buildcfg_write_found)
  set(
    names
    nvcc
    nvcc_flags
    toolkit_root
    toolkit_version
    toolkit_promised
    toolkit_include
    toolkit_library
    toolkit_libraries
    toolkit_run_path
    stub_folders
    libcuda_title
    nvml_title
    blas_name
    buildcfg_blas_title
    buildcfg_blas_gfortran_title
    blas_libraries
    blas_include
    blas_flags
    blas_is_layered
    blas_is_wide
    project_knows_width
    blas_run_path
    mkl_root
    gfortran_suffix
    uses_gfortran
    compiler_kind
    openmp_library
    openmp_run_path
    own_files
    cpu_flags
    project_cpu_flags
    compile_flags
    may_use_more
    archive_uses_blas
    verifier
    linker
    compiler_library_folders
  )
  buildcfg_get(folder ${names})
  set(text "# What CMake found on this machine. Lists are joined with semicolons.\n")
  foreach(name IN LISTS names)
    buildcfg_quote(value "${${name}}")
    string(APPEND text "${name}=${value}\n")
  endforeach()
  buildcfg_write("${folder}/found.sh" "${text}")
endfunction()

function(buildcfg_write_guard)
  buildcfg_get(folder nvcc blas_run_path openmp_run_path)
  buildcfg_quote(quoted "${folder}")
  string(ASCII 31 separator)
  foreach(name IN LISTS _buildcfg_scripts)
    set(text "${_buildcfg_text_${name}}")
    if(name STREQUAL "edit")
      string(REPLACE "@separator@" "${separator}" text "${text}")
    elseif(name STREQUAL "environment")
      string(REPLACE "FALSE" "" cross "${CMAKE_CROSSCOMPILING}")
      string(PREPEND text "buildcfg_folder=${quoted}\nbuildcfg_is_cross_build=${cross}\n")
    endif()
    buildcfg_write("${folder}/${name}.sh" "${text}")
  endforeach()
  if(BUILDCFG_BLAS_INTEGERS STREQUAL "64")
    buildcfg_set(blas_is_wide yes)
    variable_watch(BLA_SIZEOF_INTEGER buildcfg_watch_width)
    variable_watch(BLA_VENDOR buildcfg_watch_width)
  endif()
  buildcfg_write_found()
  buildcfg_write_child_toolchain()
  buildcfg_write_shims()
  buildcfg_offer_more(CMAKE_BUILD_RPATH ${blas_run_path} ${openmp_run_path})
  if(BUILDCFG_LIBCUDA OR BUILDCFG_BLAS)
    buildcfg_offer_more(CMAKE_SYSTEM_LIBRARY_PATH "${folder}/findable")
  endif()

  # Trial builds pass the guard too. The link that shows CMake a compiler's own libraries must not.
  set(trial "env BUILDCFG_TRIAL=1 BUILDCFG_QUIET=1 \"BUILDCFG_RECORD=${folder}/trials\"")
  string(APPEND trial " /bin/sh \"${folder}/guard.sh\"")
  string(
    CONFIGURE
      [[
set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE [=[@trial@ compile-<LANGUAGE>]=])
set_property(GLOBAL PROPERTY RULE_LAUNCH_LINK [=[@trial@ link]=])
foreach(language IN ITEMS C CXX CUDA Fortran)
  if(CMAKE_${language}_COMPILER_LOADED AND NOT CMAKE_${language}_ABI_COMPILED)
    set_property(GLOBAL PROPERTY RULE_LAUNCH_LINK)
  endif()
endforeach()
]]
    text
    @ONLY
  )
  buildcfg_write("${folder}/try_compile.cmake" "${text}")
  buildcfg_offer(CMAKE_PROJECT_CMAKE_TRY_COMPILE_INCLUDE "${folder}/try_compile.cmake")
  buildcfg_offer_more(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CMAKE_PROJECT_CMAKE_TRY_COMPILE_INCLUDE)
endfunction()

# Notes that the project's own code sets or reads FindBLAS's integer width. Its calls then follow it.
function(buildcfg_watch_width variable access value file)
  if(file MATCHES "/Find(BLAS|LAPACK)\\.cmake$" OR NOT EXISTS "${file}")
    return()
  endif()
  set(use "BLA_SIZEOF_INTEGER")
  if(variable STREQUAL "BLA_VENDOR")
    set(use "BLA_VENDOR.*(MATCHES|STREQUAL).*(ilp|ILP)")
  endif()
  file(STRINGS "${file}" lines REGEX "^[^#]*${use}|^function.buildcfg_")
  if(lines AND NOT lines MATCHES "function.buildcfg_")
    buildcfg_set(project_knows_width yes)
  endif()
endfunction()

# A shim has a program's name, and runs that program through the guard.
function(buildcfg_write_shims)
  buildcfg_get(folder nvcc)
  buildcfg_quote(quoted "${folder}")
  set(start "#!/bin/sh\nfolder=${quoted}\n")
  set(shims "")
  foreach(
    name
    IN
    ITEMS ld ld.bfd ld.gold ld.lld ld.mold
  )
    list(APPEND shims guarded-linkers/${name})
    buildcfg_write("${folder}/guarded-linkers/${name}" "${start}. \"$folder/ld.sh\"\n")
  endforeach()
  set(then_guard "\"$@\"\n. \"$folder/guard.sh\"\n")
  string(REPLACE ":" ";" path "$ENV{PATH}")
  foreach(
    name
    IN
    ITEMS cc c++ gcc g++ gfortran clang clang++
  )
    foreach(entry IN LISTS path)
      if(EXISTS "${entry}/${name}")
        list(APPEND shims guarded-compilers/${name})
        set(text "${start}set -- cc ${name} ${then_guard}")
        buildcfg_write("${folder}/guarded-compilers/${name}" "${text}")
        break()
      endif()
    endforeach()
  endforeach()
  if(nvcc)
    list(APPEND shims guarded-nvcc/nvcc)
    buildcfg_quote(quoted "${nvcc}")
    buildcfg_write("${folder}/guarded-nvcc/nvcc" "${start}set -- cc ${quoted} ${then_guard}")
  endif()
  execute_process(COMMAND chmod +x ${shims} WORKING_DIRECTORY "${folder}")
endfunction()

# A CMake build that this one starts, such as an ExternalProject, reads child.cmake as its toolchain
# file. It gets the same libraries, and a guard of its own in place of the shims.
function(buildcfg_write_child_toolchain)
  buildcfg_get(folder inherited toolkit_root)
  set(text "set(_buildcfg_digest \"${_buildcfg_digest}\")\nset(_buildcfg_is_child ON)\n")
  foreach(name IN LISTS inherited ITEMS _BUILDCFG_TOOLKIT BUILDCFG_BLAS_ROOT BUILDCFG_OPENMP_ROOT)
    if("$CACHE{${name}}" MATCHES "^/")
      string(APPEND text "set(${name} [==[$CACHE{${name}}]==] CACHE INTERNAL \"\")\n")
    endif()
  endforeach()
  set(own "$ENV{CMAKE_TOOLCHAIN_FILE}")
  if(own AND NOT own MATCHES "/child\\.cmake$")
    buildcfg_toolchain_path(own "${own}")
    string(APPEND text "include([==[${own}]==] OPTIONAL)\n")
  endif()
  string(
    CONFIGURE
      [[
foreach(_buildcfg_variable IN ITEMS PATH COMPILER_PATH)
  string(REGEX REPLACE "[^:]*/guarded-(compilers|linkers|nvcc)(:|$)" ""
    _buildcfg_value "$ENV{${_buildcfg_variable}}")
  set(ENV{${_buildcfg_variable}} "${_buildcfg_value}")
endforeach()
foreach(_buildcfg_variable IN ITEMS CUDA_HOME CUDA_PATH CUDA_ROOT CUDAToolkit_ROOT)
  if("$ENV{${_buildcfg_variable}}" STREQUAL [==[@folder@/cuda]==])
    set(ENV{${_buildcfg_variable}} [==[@toolkit_root@]==])
  endif()
endforeach()
include([==[@_buildcfg_file@]==])
]]
    rest
    @ONLY
  )
  buildcfg_write("${folder}/child.cmake" "${text}${rest}")
endfunction()
