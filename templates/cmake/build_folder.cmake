# Keeping the profile in force each time that a build folder is configured again.

# Stops if the build folder was made for another profile. A project caches what it found under the
# old one, and no setting can take that back.
function(buildcfg_check_build_folder)
  set(fresh "Delete CMakeCache.txt, or configure in a fresh build folder.")
  # With the same settings, a file that was generated again in its place simply applies.
  if(
    DEFINED BUILDCFG_DIGEST
    AND
      NOT
        (
          BUILDCFG_DIGEST STREQUAL _buildcfg_settings_digest
          AND
            (_BUILDCFG_FILE STREQUAL _buildcfg_file OR _BUILDCFG_PROFILE STREQUAL _buildcfg_digest)
        )
  )
    message(
      FATAL_ERROR
      "buildcfg: the cache in this build folder is stale: it was made with another profile. "
      "${fresh}"
    )
  endif()
  set(BUILDCFG_DIGEST "${_buildcfg_settings_digest}" CACHE INTERNAL "This folder's settings")
  set(_BUILDCFG_PROFILE "${_buildcfg_digest}" CACHE INTERNAL "This folder's profile")
  set(_BUILDCFG_FILE "${_buildcfg_file}" CACHE INTERNAL "This folder's flags.cmake")
  if(NOT _BUILDCFG_WAS_CONFIGURED OR NOT _buildcfg_in_project)
    return()
  endif()

  # For a new compiler CMake would empty the cache, and go on without this file.
  foreach(
    language
    IN
    ITEMS C CXX CUDA Fortran HIP ASM
  )
    buildcfg_compiler_path(path "$CACHE{CMAKE_${language}_COMPILER}")
    set(known "${_BUILDCFG_COMPILER_${language}}")
    if(path AND known MATCHES "^([^;]+)" AND NOT path IN_LIST known)
      message(
        FATAL_ERROR
        "buildcfg: this build folder was made with ${CMAKE_MATCH_1}. For ${path}, "
        "CMake would empty the cache and lose the profile. ${fresh}"
      )
    endif()
  endforeach()

  # CMake keeps a build folder's first toolchain file, and says nothing of a later one.
  foreach(named IN ITEMS "$CACHE{CMAKE_TOOLCHAIN_FILE}" "$ENV{CMAKE_TOOLCHAIN_FILE}")
    buildcfg_toolchain_path(path "${named}")
    if(path AND NOT path IN_LIST _BUILDCFG_TOOLCHAINS)
      file(STRINGS "${path}" digest REGEX "^set\\(_buildcfg_digest " LIMIT_COUNT 1)
      if(
        NOT digest MATCHES "${_buildcfg_digest}"
        AND (digest OR named STREQUAL "$CACHE{CMAKE_TOOLCHAIN_FILE}")
      )
        message(
          FATAL_ERROR
          "buildcfg: CMake ignores the toolchain file ${path}, because this build folder was made "
          "without it, under ${_buildcfg_file}. ${fresh}"
        )
      endif()
    endif()
  endforeach()
endfunction()

# Sets `result` to the file that CMake takes a toolchain file's name for, or to nothing.
function(buildcfg_toolchain_path result name)
  set(${result} "" PARENT_SCOPE)
  foreach(base IN ITEMS "${CMAKE_SOURCE_DIR}" "${CMAKE_BINARY_DIR}")
    get_filename_component(path "${name}" REALPATH BASE_DIR "${base}")
    if(name AND EXISTS "${path}")
      set(${result} "${path}" PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

# Of a -C file only the cache survives. Any of project()'s hooks brings this file back, so the user
# may take the others. Their CMAKE_PROJECT_INCLUDE is read once this file has run.
function(buildcfg_come_back_after_project)
  set(hooks CMAKE_PROJECT_INCLUDE_BEFORE CMAKE_PROJECT_INCLUDE)
  if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.24 AND NOT _buildcfg_in_project)
    list(APPEND hooks CMAKE_PROJECT_TOP_LEVEL_INCLUDES)
  endif()
  set(comes_back "${_buildcfg_in_project}")
  foreach(hook IN LISTS hooks)
    get_property(help CACHE ${hook} PROPERTY HELPSTRING)
    if(NOT DEFINED ${hook} OR help STREQUAL "Set by buildcfg")
      set(${hook} "${_buildcfg_file}" CACHE FILEPATH "Set by buildcfg" FORCE)
    endif()
    if(_buildcfg_file IN_LIST ${hook})
      set(comes_back ON)
    endif()
  endforeach()
  if(NOT comes_back)
    message(
      FATAL_ERROR
      "buildcfg: CMAKE_PROJECT_INCLUDE and CMAKE_PROJECT_INCLUDE_BEFORE are both taken. "
      "Use a fresh build folder, or include() ${_buildcfg_file} from the first."
    )
  elseif(NOT _buildcfg_file IN_LIST CMAKE_PROJECT_INCLUDE)
    buildcfg_offer(_buildcfg_user_includes ${CMAKE_PROJECT_INCLUDE})
    buildcfg_offer(CMAKE_PROJECT_INCLUDE "${_buildcfg_file}")
  endif()
endfunction()

# Sets `result` to the full path of the compiler that a cache entry or a variable names.
function(buildcfg_compiler_path result value)
  string(REGEX REPLACE ";.*" "" name "${value}")
  get_filename_component(path "${name}" PROGRAM)
  set(${result} "${path}" PARENT_SCOPE)
endfunction()

# Notes the compilers and toolchain files of this build folder, for buildcfg_check_build_folder.
function(buildcfg_remember_build_folder)
  foreach(
    language
    IN
    ITEMS C CXX CUDA Fortran HIP ASM
  )
    buildcfg_compiler_path(cached "$CACHE{CMAKE_${language}_COMPILER}")
    buildcfg_compiler_path(used "${CMAKE_${language}_COMPILER}")
    set(_BUILDCFG_COMPILER_${language} "${used};${cached}" CACHE INTERNAL "This folder's compiler")
  endforeach()
  if(NOT _BUILDCFG_WAS_CONFIGURED)
    buildcfg_toolchain_path(cached "$CACHE{CMAKE_TOOLCHAIN_FILE}")
    buildcfg_toolchain_path(exported "$ENV{CMAKE_TOOLCHAIN_FILE}")
    set(_BUILDCFG_TOOLCHAINS "${cached};${exported}" CACHE INTERNAL "This folder's toolchain files")
    set(_BUILDCFG_WAS_CONFIGURED ON CACHE INTERNAL "project() has run in this folder")
  endif()
endfunction()
