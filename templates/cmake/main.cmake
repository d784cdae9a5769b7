# This file is read twice: before project(), to set the cache, and after it, to use the compiler.
# A last step runs when the project has made all its targets.

# Sets the cache entries that are known in advance, and chooses nvcc before project() can.
function(buildcfg_before_project)
  buildcfg_check_build_folder()
  buildcfg_check_root(CUDAToolkit_ROOT BUILDCFG_CUDA_ROOT)
  buildcfg_check_root(BUILDCFG_BLAS_ROOT BUILDCFG_BLAS_ROOT)
  buildcfg_settings()
  if(DEFINED BUILDCFG_LIBCUDA AND _buildcfg_in_project)
    buildcfg_find_toolkit()
  endif()
endfunction()

# Finds what the profile promises, and makes the guard's folder.
function(buildcfg_after_project)
  buildcfg_make_folder()
  buildcfg_system()
  if(DEFINED BUILDCFG_LIBCUDA)
    buildcfg_use_toolkit()
    buildcfg_driver_libraries()
    buildcfg_cuda_libraries()
  endif()
  if(COMMAND buildcfg_use_openmp)
    buildcfg_use_openmp()
  endif()
  if(COMMAND buildcfg_use_blas)
    buildcfg_use_blas()
  elseif(BUILDCFG_BLAS_ROOT AND NOT DEFINED BUILDCFG_BLAS)
    # With no vendor named, the search is the project's own.
    buildcfg_offer(CMAKE_PREFIX_PATH "${BUILDCFG_BLAS_ROOT}" ${CMAKE_PREFIX_PATH})
  endif()
  buildcfg_found_settings()
  if(BUILDCFG_VERIFY)
    buildcfg_find_verifier()
  endif()
  buildcfg_write_guard()
  buildcfg_remember_build_folder()
  buildcfg_schedule_guard()
endfunction()

# Tells of a project file that does not fit the project that project() has just named, or of one
# that would. Another project gets the standard variables that the intended one must not see. They
# are not cached, so that they can be taken back if the intended one turns up in a subdirectory.
function(buildcfg_meet_project)
  string(TOLOWER "${PROJECT_NAME}" name)
  get_property(met GLOBAL PROPERTY buildcfg_met_project)
  set_property(GLOBAL PROPERTY buildcfg_met_project ON)
  if(name IN_LIST _buildcfg_project_names)
    buildcfg_get(omitted)
    foreach(variable IN LISTS omitted)
      unset(${variable} PARENT_SCOPE)
    endforeach()
    set(_buildcfg_is_intended ON PARENT_SCOPE)
  elseif(_buildcfg_project_names AND NOT met)
    message(
      NOTICE
      "buildcfg: this file was made for ${_buildcfg_project}, but the project is "
      "${PROJECT_NAME}. CMake's standard variables apply; its own options are not set."
    )
    set(pin_as_variable ON)
    buildcfg_omitted_settings()
  elseif(NOT met AND ";${_buildcfg_shipped_projects};" MATCHES ";([^;=]+)=([^;]*,)?${name}[,;]")
    message(
      NOTICE
      "buildcfg: this project has options of its own, which buildcfg can set. "
      "Run buildcfg gen with --project ${CMAKE_MATCH_1}."
    )
  endif()
endfunction()

get_filename_component(_buildcfg_file "${CMAKE_CURRENT_LIST_FILE}" ABSOLUTE)
get_property(_buildcfg_languages GLOBAL PROPERTY ENABLED_LANGUAGES)
get_property(_buildcfg_in_try_compile GLOBAL PROPERTY IN_TRY_COMPILE)
# A -C file is read outside any project, and before the -D options that follow it.
get_property(_buildcfg_in_project DIRECTORY PROPERTY LISTFILE_STACK)
string(REGEX MATCH "/CMakeLists\\.txt;" _buildcfg_in_project "${_buildcfg_in_project}")
# If this file stops project(), newer CMakes take the toolchain file for changed, and start afresh.
if(_BUILDCFG_WAS_CONFIGURED AND CMAKE_TOOLCHAIN_FILE AND NOT _CMAKE_SYSTEM_TOOLCHAIN_FILE)
  set(_CMAKE_SYSTEM_TOOLCHAIN_FILE "$CACHE{CMAKE_TOOLCHAIN_FILE}")
  set(_CMAKE_INPUT_TOOLCHAIN_FILE "$CACHE{CMAKE_TOOLCHAIN_FILE}")
endif()
if(_buildcfg_finished)
  buildcfg_meet_project()
elseif(NOT _buildcfg_in_try_compile)
  if(NOT _buildcfg_started STREQUAL _buildcfg_file)
    set(_buildcfg_started "${_buildcfg_file}")
    buildcfg_before_project()
  endif()
  if(NOT _buildcfg_languages)
    buildcfg_come_back_after_project()
  else()
    set(_buildcfg_finished ON)
    if(NOT CMAKE_C_COMPILER_LOADED AND NOT CMAKE_CXX_COMPILER_LOADED)
      enable_language(C)
    endif()
    buildcfg_after_project()
    unset(CMAKE_PLATFORM_IMPLICIT_LINK_DIRECTORIES)
    buildcfg_meet_project()
  endif()
endif()

# Functions can set variables only for their caller, so those for the project are set here.
buildcfg_take_offers(_buildcfg_offers)
foreach(_buildcfg_variable IN LISTS _buildcfg_offers)
  get_property(${_buildcfg_variable} GLOBAL PROPERTY buildcfg_offer_${_buildcfg_variable})
endforeach()
if("enable-cuda-first" IN_LIST _buildcfg_quirks AND _buildcfg_is_intended)
  enable_language(CUDA)
endif()
