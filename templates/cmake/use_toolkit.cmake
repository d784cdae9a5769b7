# Leading the project to the toolkit that was found, and to the profile's GPUs.

# Sets `result` to the GPUs of a list such as 80-real;90, however they are spelled.
function(buildcfg_gpu_numbers result list)
  string(REGEX MATCHALL "[0-9]+" numbers "${list}")
  list(REMOVE_DUPLICATES numbers)
  list(SORT numbers)
  set(${result} "${numbers}" PARENT_SCOPE)
endfunction()

# Sets CMAKE_CUDA_ARCHITECTURES. The guard builds the profile's GPUs whatever the project makes of
# it, so only a user's -D option for other GPUs is an error.
function(buildcfg_pin_gpus wanted)
  set(name CMAKE_CUDA_ARCHITECTURES)
  set(given "$CACHE{${name}}")
  get_property(help CACHE ${name} PROPERTY HELPSTRING)
  buildcfg_gpu_numbers(given_gpus "${given}")
  buildcfg_gpu_numbers(own_gpus "${BUILDCFG_GPUS}")
  if(
    given
    AND help MATCHES "on the command line"
    AND NOT given_gpus STREQUAL own_gpus
    AND NOT _buildcfg_is_child
  )
    message(
      FATAL_ERROR
      "buildcfg: ${name} is '${given}', but the profile needs '${BUILDCFG_GPUS}'. "
      "Drop -D${name} and configure in a fresh build folder, or change the profile."
    )
  endif()
  # Every CMake takes the suffix `a` from 3.25 on, and `f` from 4.1.
  if(
    (CMAKE_VERSION VERSION_LESS 3.25 AND wanted MATCHES "[0-9]a")
    OR (CMAKE_VERSION VERSION_LESS 4.1 AND wanted MATCHES "[0-9]f")
  )
    string(REGEX REPLACE "([0-9])[af]" "\\1" wanted "${wanted}")
  endif()
  if(pin_as_variable)
    buildcfg_append(omitted ${name})
    buildcfg_offer(${name} ${wanted})
    return()
  elseif(NOT "${${name}}" STREQUAL given)
    buildcfg_offer(${name} ${wanted})
  endif()
  set(${name} "${wanted}" CACHE STRING "Set by buildcfg" FORCE)
endfunction()

# CMake would bury nvcc's refusal of the host compiler in a log.
function(buildcfg_check_host_compiler nvcc)
  separate_arguments(
    flags
    UNIX_COMMAND
    "$ENV{CUDAFLAGS} ${CMAKE_CUDA_FLAGS} ${CMAKE_CUDA_FLAGS_INIT}"
  )
  foreach(host IN ITEMS "${CMAKE_CUDA_HOST_COMPILER}" "$ENV{CUDAHOSTCXX}")
    if(host)
      list(APPEND flags "-ccbin=${host}")
    endif()
  endforeach()
  execute_process(
    COMMAND "${nvcc}" ${flags} -E -x c++ -D__CUDACC__ -include crt/host_config.h /dev/null
    OUTPUT_QUIET
    ERROR_VARIABLE errors
  )
  if(errors MATCHES "unsupported [A-Za-z]+ version![^!]*")
    message(
      WARNING
      "buildcfg: ${nvcc} rejects the host compiler: ${CMAKE_MATCH_0}. If the project compiles GPU "
      "code, name one that it takes with -DCMAKE_CUDA_HOST_COMPILER=<path>, "
      "in a fresh build folder."
    )
  endif()
endfunction()

# Runs after project(), when the target's CPU is known. Finds the toolkit's folders.
function(buildcfg_use_toolkit)
  buildcfg_get(folder nvcc toolkit_root toolkit_promised machine)
  if(NOT toolkit_root)
    return()
  endif()
  set(targets x86_64-linux)
  if(machine STREQUAL "aarch64")
    set(targets sbsa-linux aarch64-linux)
  endif()
  list(TRANSFORM targets PREPEND "${toolkit_root}/targets/")
  buildcfg_first_file(target ${targets})
  set(includes "")
  foreach(base IN LISTS target toolkit_root)
    list(APPEND includes "${base}/include")
    foreach(name IN ITEMS lib64 "lib/${CMAKE_LIBRARY_ARCHITECTURE}" lib)
      string(REGEX REPLACE "/$" "" libraries "${base}/${name}")
      if(IS_DIRECTORY "${libraries}")
        get_filename_component(real "${libraries}/stubs" REALPATH)
        buildcfg_append(toolkit_libraries "${libraries}")
        buildcfg_append(stub_folders "${libraries}/stubs" "${real}")
      endif()
    endforeach()
  endforeach()
  buildcfg_first_file(include ${includes})
  buildcfg_set(toolkit_include "${include}")
  buildcfg_get(toolkit_libraries stub_folders)
  list(TRANSFORM toolkit_libraries APPEND "/libcudart.so*" OUTPUT_VARIABLE runtimes)
  buildcfg_first_file(runtime ${runtimes})
  get_filename_component(library_folder "${runtime}" DIRECTORY)
  buildcfg_set(toolkit_library "${library_folder}")
  buildcfg_add_run_path(toolkit_run_path ${runtime})
  buildcfg_keep_out_of_run_paths(${stub_folders})
  # The stubs folder also has stubs of cuBLAS and others, so the real ones come first.
  buildcfg_make_findable(${library_folder} ${stub_folders})

  # In conda's layout only targets/<cpu> holds the headers, and an older FindCUDAToolkit needs them
  # beside nvcc.
  set(root "${toolkit_root}")
  if(target AND EXISTS "${target}/bin/nvcc")
    set(root "${target}")
  endif()
  buildcfg_offer(CUDAToolkit_ROOT "${root}")
  set(CUDA_TOOLKIT_ROOT_DIR "${root}" CACHE PATH "Set by buildcfg")
  if(NOT EXISTS "${root}/bin/nvcc")
    buildcfg_describe_toolkit("${runtime}")
  endif()
  if(nvcc)
    # FindCUDA runs nvcc from scripts, and a wrapper script may ask the one on PATH for its version.
    buildcfg_offer(CUDA_NVCC_EXECUTABLE "${folder}/guarded-nvcc/nvcc")
    buildcfg_offer_more(CMAKE_SYSTEM_IGNORE_PATH "${folder}/guarded-nvcc")
    get_filename_component(on_path nvcc PROGRAM)
    if(NOT on_path STREQUAL nvcc)
      set(ENV{PATH} "${folder}/guarded-nvcc:$ENV{PATH}")
    endif()
  endif()
  if(BUILDCFG_FOLDER)
    buildcfg_mirror_toolkit()
  endif()
endfunction()

# FindCUDAToolkit knows a toolkit by its nvcc. Where the folder has none, it would stop, or take
# the headers and runtime of whichever nvcc is on PATH. `runtime` is its libcudart, if it has one.
function(buildcfg_describe_toolkit runtime)
  buildcfg_get(folder nvcc toolkit_root toolkit_include toolkit_version)
  set(CUDAToolkit_NVCC_EXECUTABLE "${nvcc}" CACHE FILEPATH "Set by buildcfg")
  if(nvcc)
    return()
  endif()
  set(CUDAToolkit_BIN_DIR "${toolkit_root}/bin" CACHE PATH "Set by buildcfg")
  buildcfg_first_file(include ${toolkit_include} "${toolkit_root}")
  set(CUDAToolkit_INCLUDE_DIR "${include}" CACHE PATH "Set by buildcfg")
  set(CUDAToolkit_INCLUDE_DIRECTORIES "${include}" CACHE PATH "Set by buildcfg")
  # The module requires this file, but uses only its folder, to search for each library.
  if(NOT runtime)
    set(runtime "${folder}/findable/libcuda.so")
  endif()
  set(CUDA_CUDART "${runtime}" CACHE FILEPATH "Set by buildcfg")
  if("${toolkit_version} ${BUILDCFG_CUDA_VERSION}" MATCHES "([0-9]+)\\.([0-9]+)")
    buildcfg_offer(CUDAToolkit_VERSION "${CMAKE_MATCH_0}.0")
    buildcfg_offer(CUDAToolkit_VERSION_MAJOR "${CMAKE_MATCH_1}")
    buildcfg_offer(CUDAToolkit_VERSION_MINOR "${CMAKE_MATCH_2}")
    buildcfg_offer(CUDAToolkit_VERSION_PATCH 0)
  endif()
endfunction()

# Makes cuda/ in the guard's folder: the toolkit in NVIDIA's usual layout, with the guard as nvcc.
# It serves builds that run $CUDA_HOME/bin/nvcc.
function(buildcfg_mirror_toolkit)
  buildcfg_get(folder nvcc toolkit_root toolkit_include toolkit_library)
  file(REMOVE_RECURSE "${folder}/cuda")
  file(MAKE_DIRECTORY "${folder}/cuda/bin")
  file(GLOB entries RELATIVE "${toolkit_root}" "${toolkit_root}/*" "${toolkit_root}/bin/[a-z]*")
  list(FILTER entries EXCLUDE REGEX "^(bin|bin/nvcc)$")
  foreach(entry IN LISTS entries)
    buildcfg_alias("cuda/${entry}" "${toolkit_root}/${entry}")
  endforeach()
  if(nvcc)
    buildcfg_alias(cuda/bin/nvcc "${folder}/guarded-nvcc/nvcc")
  endif()
  if(toolkit_include)
    buildcfg_alias(cuda/include "${toolkit_include}")
  endif()
  if(toolkit_library)
    buildcfg_alias(cuda/lib64 "${toolkit_library}")
  endif()
endfunction()

# Where no toolkit fits the profile, CMake's own searches go on to one that does not.
function(buildcfg_check_toolkits_in_use)
  buildcfg_get(toolkit_root)
  foreach(name IN ITEMS CMAKE_CUDA_COMPILER CUDAToolkit_NVCC_EXECUTABLE CUDA_NVCC_EXECUTABLE)
    if(NOT toolkit_root AND ${name})
      buildcfg_nvcc_version(version "${${name}}")
      if(version)
        buildcfg_require_toolkit("${${name}}" "${version}")
      endif()
    endif()
  endforeach()
endfunction()
