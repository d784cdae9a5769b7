# The toolkit's libraries, NCCL and cuDNN: static or shared, as the profile says.

# Finds `cudart_library`, `nccl_library` and `cudnn_library`.
function(buildcfg_cuda_libraries)
  buildcfg_name_pip_libraries()
  buildcfg_get(toolkit_libraries)
  foreach(name IN ITEMS cudart nccl cudnn)
    string(TOUPPER ${name} NAME)
    if(NOT DEFINED BUILDCFG_${NAME} OR "own-${name}" IN_LIST _buildcfg_quirks)
      continue()
    endif()
    set(hints ${toolkit_libraries} ${${NAME}_ROOT} $ENV{${NAME}_ROOT})
    if(BUILDCFG_${NAME} STREQUAL "static")
      buildcfg_static_cuda_library(library ${name} ${hints})
    elseif(name STREQUAL "cudart")
      list(TRANSFORM hints APPEND "/libcudart.so*")
      buildcfg_first_file(library ${hints})
    else()
      buildcfg_find_library(library NAMES lib${name}.so HINTS ${hints})
    endif()
    if(library AND BUILDCFG_${NAME} STREQUAL "shared")
      buildcfg_alias(lib/lib${name}.so "${library}")
    endif()
    buildcfg_set(${name}_library "${library}")
    buildcfg_append(own_files ${library})
  endforeach()
endfunction()

# Makes -lNAME static, and sets `result` to its archive. ARGN are folders to search first.
function(buildcfg_static_cuda_library result name)
  list(TRANSFORM ARGN APPEND "/lib${name}_static.a" OUTPUT_VARIABLE in_toolkit)
  buildcfg_first_file(archive ${in_toolkit})
  if(NOT archive)
    # From version 8 on, cuDNN is several archives.
    buildcfg_find_library(
      archive
      NAMES lib${name}_static.a lib${name}_ops_infer_static.a lib${name}_graph_static.a
      HINTS ${ARGN}
    )
  endif()
  if(NOT archive)
    message(
      FATAL_ERROR
      "buildcfg: the profile asks for a static ${name}, but lib${name}_static.a was not found. "
      "Add its prefix to CMAKE_PREFIX_PATH, or take it out of link.static."
    )
  endif()
  get_filename_component(folder "${archive}" DIRECTORY)
  file(GLOB archives "${folder}/lib${name}*_static.a")
  buildcfg_redirect(${name} ${archives} -ldl -lrt -lpthread)
  # A project that looks for the plain name finds it even where only the archive is installed.
  buildcfg_alias(findable/lib${name}.so "../lib/lib${name}.so")
  set(${result} "${archive}" PARENT_SCOPE)
endfunction()

# The toolkit that pip installs has only versioned names, such as libcudart.so.13.
function(buildcfg_name_pip_libraries)
  buildcfg_get(toolkit_root)
  file(GLOB runtime "${toolkit_root}/lib/libcudart.so.*")
  if(NOT toolkit_root OR NOT runtime OR EXISTS "${toolkit_root}/lib/libcudart.so")
    return()
  endif()
  set(CUDA_CUDART "${runtime}" CACHE FILEPATH "Set by buildcfg")
  file(GLOB libraries "${toolkit_root}/lib/lib*.so.*")
  foreach(library IN LISTS libraries)
    string(REGEX REPLACE "^.*/lib([^/]+)\\.so\\.[^/]+$" "\\1" name "${library}")
    string(TOUPPER ${name} NAME)
    if(NOT name MATCHES "^(cuda|nvidia-ml)$" AND NOT BUILDCFG_${NAME} STREQUAL "static")
      buildcfg_name_versioned("${library}")
      set(CUDA_${name}_LIBRARY "${library}" CACHE FILEPATH "Set by buildcfg")
    endif()
  endforeach()
endfunction()
