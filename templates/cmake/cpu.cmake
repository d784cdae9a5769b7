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
      buildcfg_get(folder)
      file(WRITE "${folder}/common_cpu_flags.sh" "")
      return()
    endif()
  endforeach()
  message(
    FATAL_ERROR
    "buildcfg: the compiler cannot build for ${BUILDCFG_CPU}. Use a newer compiler, or change "
    "system.cpu. It said:\n${cc_output}"
  )
endfunction()

# Finds `project_cpu_flags`, the machine flags of the top directory. A flag comes twice if both a
# variable and an option add it. check.sh finds those that reach every file in other ways.
function(buildcfg_find_project_cpu_flags)
  string(TOUPPER "${CMAKE_BUILD_TYPE};${CMAKE_CONFIGURATION_TYPES}" types)
  list(TRANSFORM types PREPEND _FLAGS_)
  set(variables "")
  foreach(language IN ITEMS C CXX CUDA Fortran)
    foreach(suffix IN LISTS types ITEMS _FLAGS)
      string(APPEND variables " ${CMAKE_${language}${suffix}}")
    endforeach()
  endforeach()
  get_directory_property(options COMPILE_OPTIONS)
  foreach(text IN ITEMS "${variables}" "${options}")
    string(REGEX MATCHALL "-m[a-z][-+=.a-z0-9_]*" flags "${text}")
    list(REMOVE_DUPLICATES flags)
    buildcfg_append(project_cpu_flags ${flags})
  endforeach()
endfunction()
