# What -lcuda and -lnvidia-ml link: a stub, or the lazy loader.

# Finds `libcuda_library` and `nvml_library`, the stubs that the project is shown.
function(buildcfg_driver_libraries)
  # The numbers are STUB_LIBRARY, NO_DEVICE and NOT_FOUND of CUresult, and DRIVER_NOT_LOADED and
  # FUNCTION_NOT_FOUND of nvmlReturn_t.
  buildcfg_driver_library(libcuda cuda 34 100 500)
  buildcfg_driver_library(nvml nvidia-ml 9 9 13)
endfunction()

function(
  buildcfg_driver_library
  part
  name
  stub_error
  no_driver
  no_function
)
  buildcfg_get(folder machine stub_folders)
  set(soname "lib${name}.so.1")
  string(STRIP "${_buildcfg_text_${part}_names}" names)
  string(REGEX REPLACE "[ \n]+" "," names "${names}")

  # Even a lazy build needs the stub, for prebuilt libraries on its link lines that use the driver.
  list(TRANSFORM stub_folders APPEND "/lib${name}.so")
  buildcfg_first_file(stub ${stub_folders})
  # In a cross build, the toolkit's stubs may be for the builder's CPU.
  set(elf_machine "")
  if(stub)
    file(READ "${stub}" elf_machine OFFSET 18 LIMIT 1 HEX)
  endif()
  if(NOT "${machine} ${elf_machine}" MATCHES "x86_64 3e|aarch64 b7")
    set(stub "${folder}/findable/lib${name}.so")
    set(options -shared -nostdlib -Wl,-soname,${soname})
    buildcfg_compile("${stub}" "${_buildcfg_text_driver_stub}" ${options})
  else()
    buildcfg_alias("findable/lib${name}.so" "${stub}")
  endif()
  buildcfg_alias("needed/${soname}" "${stub}")
  buildcfg_set(${part}_library "${stub}")
  buildcfg_append(own_files "${stub}")

  string(TOUPPER ${part} decision)
  if(BUILDCFG_${decision} MATCHES "^(lazy|off)$")
    set(loader "${folder}/lib${name}.o")
    buildcfg_compile("${loader}" "${_buildcfg_text_lazy_loader}${_buildcfg_text_lazy_errors}" -c)
    buildcfg_redirect(${name} "${loader}" -ldl)
    buildcfg_set(${part}_title "the lazy loader of ${soname}")
  else()
    buildcfg_alias("lib/lib${name}.so" "${stub}")
    buildcfg_set(${part}_title "the stub of ${soname}")
  endif()
endfunction()

# Keeps each stubs folder that these targets or the cache name out of CMake's run paths. The guard
# could cut it from a command, but the install step expects the run path that CMake asked for.
function(buildcfg_keep_stubs_out)
  set(named "")
  get_cmake_property(entries CACHE_VARIABLES)
  foreach(entry IN LISTS entries)
    if("$CACHE{${entry}}" MATCHES "/stubs")
      list(APPEND named "$CACHE{${entry}}")
    endif()
  endforeach()
  foreach(target IN LISTS ARGN)
    foreach(property IN ITEMS LINK_LIBRARIES LINK_DIRECTORIES BUILD_RPATH INSTALL_RPATH)
      get_target_property(values ${target} ${property})
      if(values MATCHES "/stubs")
        list(APPEND named ${values})
        if(property MATCHES "RPATH")
          string(REPLACE ":" ";" values "${values}")
          list(FILTER values EXCLUDE REGEX "/stubs/?$")
          set_property(TARGET ${target} PROPERTY ${property} "${values}")
        endif()
      endif()
    endforeach()
  endforeach()
  foreach(path IN LISTS named)
    if(path MATCHES "(/.*/stubs)(/|$)")
      if(EXISTS "${CMAKE_MATCH_1}/libcuda.so" OR EXISTS "${CMAKE_MATCH_1}/libnvidia-ml.so")
        buildcfg_keep_out_of_run_paths("${CMAKE_MATCH_1}")
      endif()
    endif()
  endforeach()
endfunction()
