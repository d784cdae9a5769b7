# The project's variables.

# Sets a cache entry, and stops if the user has given the variable another value.
function(buildcfg_pin name wanted)
  if(name STREQUAL "CMAKE_CUDA_ARCHITECTURES" AND DEFINED BUILDCFG_GPUS)
    buildcfg_pin_gpus("${wanted}")
    return()
  elseif(pin_as_variable)
    buildcfg_append(omitted ${name})
    buildcfg_offer(${name} ${wanted})
    return()
  endif()
  set(type STRING)
  set(given "${${name}}")
  if(wanted MATCHES "^(ON|OFF)$")
    set(type BOOL)
    if(given)
      set(given ON)
    elseif(NOT given STREQUAL "")
      set(given OFF)
    endif()
  endif()
  # An empty value and a failed search are nobody's choice. What the project forced into the cache
  # in an earlier configure, it will force again, and the guard deals with it.
  get_property(help CACHE ${name} PROPERTY HELPSTRING)
  if(NOT "${${name}}" STREQUAL "$CACHE{${name}}")
    set(fix "The project or a toolchain file sets it: put that under if(NOT DEFINED ${name})")
  elseif(_BUILDCFG_WAS_CONFIGURED AND NOT help MATCHES "on the command line|Set by buildcfg")
    set(given "")
  else()
    set(fix "Drop -D${name} and configure in a fresh build folder")
  endif()
  if(NOT given STREQUAL wanted AND NOT given MATCHES "^(.*NOTFOUND)?$")
    message(
      FATAL_ERROR
      "buildcfg: ${name} is '${given}', but the profile needs '${wanted}'. "
      "${fix}, or change the profile."
    )
  endif()
  set(${name} "${wanted}" CACHE ${type} "Set by buildcfg" FORCE)
endfunction()

# Pins a variable to something that was found, if it was.
function(buildcfg_pin_found name found)
  buildcfg_get(${found})
  if(NOT "${${found}}" STREQUAL "")
    buildcfg_pin(${name} "${${found}}")
  endif()
endfunction()

function(buildcfg_need_cmake version name)
  if(CMAKE_VERSION VERSION_LESS version)
    message(
      FATAL_ERROR
      "buildcfg: CMake ${CMAKE_VERSION} ignores ${name}, which the profile needs. "
      "Use CMake ${version} or later."
    )
  endif()
endfunction()

# A -D option may name a folder only where the profile names none, or the same one.
function(buildcfg_check_root option decision)
  if(DEFINED ${decision} AND NOT "$CACHE{${option}}" STREQUAL "")
    get_filename_component(given "$CACHE{${option}}" REALPATH)
    get_filename_component(wanted "${${decision}}" REALPATH)
    string(FIND "${given}/" "${wanted}/" at)
    if(NOT at EQUAL 0)
      message(
        FATAL_ERROR
        "buildcfg: ${option} is '${given}', but the profile names '${wanted}'. "
        "Drop -D${option} and configure in a fresh build folder, or change the profile."
      )
    endif()
  endif()
endfunction()
