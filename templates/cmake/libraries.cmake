# Finding libraries, and compiling the small objects that some of them need.

# Compiles C text into `output`, after filling its @names@ from the caller's variables.
function(buildcfg_compile output text)
  string(CONFIGURE "${_buildcfg_text_note}${text}" text @ONLY)
  get_filename_component(name "${output}" NAME)
  buildcfg_get(folder machine)
  buildcfg_write("${folder}/${name}.c" "${text}")
  if(NOT "${folder}/${name}.c" IS_NEWER_THAN "${output}")
    return()
  endif()
  file(REMOVE "${output}")
  set(
    options
    -x
    c
    -std=gnu99
    -fPIC
    -fno-lto
    -fvisibility=default
    "${name}.c"
    ${ARGN}
    -o
    "${output}"
  )
  # A linked file is marked as hardened only if each of its objects is.
  set(hardening -mbranch-protection=standard)
  if(machine STREQUAL "x86_64")
    set(hardening -fcf-protection=full)
    list(APPEND options -masm=att)
  endif()
  buildcfg_cc(${options} ${hardening})
  if(cc_failed)
    buildcfg_cc(${options})
  endif()
  if(cc_failed)
    message(FATAL_ERROR "buildcfg: could not compile ${folder}/${name}.c:\n${cc_output}")
  endif()
endfunction()

# Sets `result` to a library with one of the NAMES, or to nothing. ROOT, if not empty, is the only
# prefix to search. HINTS come before the system's prefixes, and PATHS after them.
function(buildcfg_find_library result)
  # With PARSE_ARGV, CMake 3.31 and later warn about an empty ROOT.
  cmake_parse_arguments(find "" ROOT "NAMES;HINTS;PATHS;SUFFIXES" ${ARGN})
  set(only "")
  if(find_ROOT)
    set(find_HINTS "${find_ROOT}")
    set(find_PATHS "")
    set(only NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
  endif()
  # A later run by the build tool lacks the environment, so the answer is cached for its question.
  string(MD5 key "${find_NAMES};${find_ROOT}")
  find_library(
    BUILDCFG_LIBRARY_${key}
    NAMES ${find_NAMES}
    NAMES_PER_DIR
    HINTS ${find_HINTS}
    PATHS ${find_PATHS}
    PATH_SUFFIXES ${find_SUFFIXES} lib lib64 "lib/${CMAKE_LIBRARY_ARCHITECTURE}" ${only}
  )
  mark_as_advanced(BUILDCFG_LIBRARY_${key})
  set(${result} "" PARENT_SCOPE)
  if(BUILDCFG_LIBRARY_${key})
    set(${result} "${BUILDCFG_LIBRARY_${key}}" PARENT_SCOPE)
    buildcfg_append(inherited BUILDCFG_LIBRARY_${key})
  endif()
endfunction()

# Lets the project's own find_library calls see these folders, after all the usual ones.
function(buildcfg_make_findable)
  buildcfg_offer_more(CMAKE_SYSTEM_LIBRARY_PATH ${ARGN})
endfunction()

# pip installs libx.so.2 with no libx.so, so neither -lx nor find_library would see it.
function(buildcfg_name_versioned library)
  string(REGEX REPLACE "^.*/(lib[^/]+\\.so)\\.[^/]+$" "\\1" name "${library}")
  buildcfg_alias(lib/${name} "${library}")
  buildcfg_alias(findable/${name} "${library}")
endfunction()

# Notes the folders that the loader must search for these libraries, under the name `result`.
# CMake does not see what the guard links, so it would add no run path for them.
function(buildcfg_add_run_path result)
  foreach(library IN LISTS ARGN)
    get_filename_component(folder "${library}" DIRECTORY)
    buildcfg_get(${result})
    set(
      known
      ${${result}}
      ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES}
      ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES}
    )
    if(library MATCHES "\\.so[.0-9]*$" AND NOT folder IN_LIST known)
      buildcfg_append(${result} "${folder}")
    endif()
  endforeach()
endfunction()

# Sets `result` to the number that a header gives a macro, or to nothing.
function(buildcfg_header_number result header macro)
  set(${result} "" PARENT_SCOPE)
  file(STRINGS "${header}" line REGEX "^#define[ \t]+${macro}[ \t]+[0-9]+" LIMIT_COUNT 1)
  if(line MATCHES "${macro}[ \t]+([0-9]+)")
    set(${result} "${CMAKE_MATCH_1}" PARENT_SCOPE)
  endif()
endfunction()
