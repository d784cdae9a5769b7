# What is found on the machine that builds. The guard and the project's variables read it by name.

function(buildcfg_set name)
  set_property(GLOBAL PROPERTY buildcfg_${name} "${ARGN}")
endfunction()

function(buildcfg_append name)
  set_property(GLOBAL APPEND PROPERTY buildcfg_${name} ${ARGN})
endfunction()

# Sets a variable of each name to what was found, or to nothing.
function(buildcfg_get)
  foreach(name IN LISTS ARGN)
    get_property(value GLOBAL PROPERTY buildcfg_${name})
    set(${name} "${value}" PARENT_SCOPE)
  endforeach()
endfunction()

# Gives the project an uncached variable, once this file has been read to its end.
function(buildcfg_offer variable)
  buildcfg_append(offers ${variable})
  buildcfg_set(offer_${variable} ${ARGN})
endfunction()

# Adds to the end of a list that the project gets.
function(buildcfg_offer_more variable)
  buildcfg_get(offers)
  if(NOT variable IN_LIST offers)
    buildcfg_offer(${variable} ${${variable}})
  endif()
  buildcfg_append(offer_${variable} ${ARGN})
endfunction()

# Sets `result` to the variables that were offered since the last call.
function(buildcfg_take_offers result)
  buildcfg_get(offers)
  buildcfg_set(offers)
  set(${result} "${offers}" PARENT_SCOPE)
endfunction()

# Writes a file unless it holds this text already, so that configuring again rebuilds nothing.
function(buildcfg_write path text)
  set(old "")
  if(IS_SYMLINK "${path}")
    file(REMOVE "${path}")
  elseif(EXISTS "${path}")
    file(READ "${path}" old)
  endif()
  if(NOT old STREQUAL text)
    file(WRITE "${path}" "${text}")
  endif()
endfunction()

# Sets `result` to the first of these paths and globs that exists, or to nothing.
function(buildcfg_first_file result)
  set(${result} "" PARENT_SCOPE)
  foreach(pattern IN LISTS ARGN)
    file(GLOB files "${pattern}")
    if(files)
      list(GET files 0 file)
      set(${result} "${file}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()
