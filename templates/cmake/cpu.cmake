# Compiling for the profile's CPU.

# Finds `cpu_flags`: the best way to name the CPU that this compiler knows.
function(buildcfg_choose_cpu_flags)
  # The project's own choice would be judged too, and on aarch64 it may conflict.
  string(REGEX REPLACE "-m(arch|cpu)=[^ ]+" "" CMAKE_C_FLAGS "${CMAKE_C_FLAGS}")
  string(REGEX REPLACE "-m(arch|cpu)=[^ ]+" "" CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS}")
  foreach(way IN LISTS _buildcfg_ways_to_name_cpu)
    string(REPLACE " " ";" flags "${way}")
    buildcfg_cc(${flags} -x c -std=gnu99 -c - -o probe.o)
    if(NOT cc_failed)
      buildcfg_set(cpu_flags ${flags})
      return()
    endif()
  endforeach()
  message(
    FATAL_ERROR
    "buildcfg: the compiler cannot build for ${BUILDCFG_CPU}. Use a newer compiler, or change "
    "system.cpu. It said:\n${cc_output}"
  )
endfunction()

# Sets `result` to the flags in a text that ask for more than the profile's CPU has.
function(buildcfg_flags_beyond_cpu result text)
  string(REGEX MATCHALL "-m[a-z][-+=.a-z0-9_]*" flags "${text}")
  buildcfg_get(cpu_flags)
  set(beyond "")
  foreach(flag IN LISTS flags)
    if(
      flag MATCHES "${_buildcfg_flags_beyond_cpu}"
      AND NOT flag IN_LIST _buildcfg_flags_within_cpu
      AND NOT flag IN_LIST cpu_flags
    )
      list(APPEND beyond ${flag})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES beyond)
  set(${result} "${beyond}" PARENT_SCOPE)
endfunction()

# Sets `result` to the flags beyond the CPU that all files of a directory or of a target get. A flag
# comes twice if both a variable and an option add it.
function(buildcfg_shared_cpu_flags result directory)
  string(TOUPPER "${CMAKE_BUILD_TYPE};${CMAKE_CONFIGURATION_TYPES}" types)
  list(TRANSFORM types PREPEND _FLAGS_)
  set(variables "")
  foreach(language IN ITEMS C CXX CUDA Fortran)
    foreach(suffix IN LISTS types ITEMS _FLAGS)
      get_directory_property(value DIRECTORY "${directory}" DEFINITION CMAKE_${language}${suffix})
      string(APPEND variables " ${value}")
    endforeach()
  endforeach()
  get_directory_property(options DIRECTORY "${directory}" COMPILE_OPTIONS)
  foreach(target IN LISTS ARGN)
    get_target_property(options ${target} COMPILE_OPTIONS)
    get_target_property(value ${target} COMPILE_FLAGS)
    string(APPEND options " ${value}")
  endforeach()
  buildcfg_flags_beyond_cpu(in_variables "${variables}")
  buildcfg_flags_beyond_cpu(in_options "${options}")
  set(${result} ${in_variables} ${in_options} PARENT_SCOPE)
endfunction()

# Finds `project_cpu_flags`, which the guard leaves out: those of the top directory, and those that
# each of these targets has. Any other is for code that the project may choose at run time.
function(buildcfg_find_project_cpu_flags)
  buildcfg_shared_cpu_flags(top "${CMAKE_SOURCE_DIR}")
  unset(common)
  foreach(target IN LISTS ARGN)
    get_target_property(directory ${target} SOURCE_DIR)
    buildcfg_shared_cpu_flags(flags "${directory}" ${target})
    if(NOT DEFINED common)
      set(common "${flags}")
    endif()
    foreach(flag IN LISTS common)
      if(flag IN_LIST top OR NOT flag IN_LIST flags)
        list(REMOVE_ITEM common ${flag})
      endif()
    endforeach()
    if(NOT common)
      break()
    endif()
  endforeach()
  buildcfg_set(project_cpu_flags ${top} ${common})
endfunction()
