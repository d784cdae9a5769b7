# Finding the CUDA toolkit, in the layouts of NVIDIA's installers, conda, pip and Debian.

# Sets `result` to the release of an nvcc, such as 12.4, or to nothing for another program.
function(buildcfg_nvcc_version result nvcc)
  execute_process(COMMAND "${nvcc}" --version OUTPUT_VARIABLE text ERROR_QUIET)
  set(${result} "" PARENT_SCOPE)
  if(text MATCHES "release ([0-9]+\\.[0-9]+)")
    set(${result} "${CMAKE_MATCH_1}" PARENT_SCOPE)
  endif()
endfunction()

# Sets `misfit` to why the profile rules this toolkit version out, or to nothing.
function(buildcfg_judge_toolkit version)
  set(misfit "" PARENT_SCOPE)
  if(DEFINED BUILDCFG_CUDA_VERSION AND NOT version VERSION_EQUAL BUILDCFG_CUDA_VERSION)
    set(misfit "the profile needs CUDA ${BUILDCFG_CUDA_VERSION}" PARENT_SCOPE)
  elseif(DEFINED BUILDCFG_CUDA_NEWEST AND version VERSION_GREATER BUILDCFG_CUDA_NEWEST)
    set(misfit "the profile's drivers run only CUDA ${BUILDCFG_CUDA_NEWEST} or older" PARENT_SCOPE)
  endif()
endfunction()

# Stops if the profile rules out this version of the toolkit, which `path` has.
function(buildcfg_require_toolkit path version)
  buildcfg_judge_toolkit("${version}")
  if(misfit)
    message(
      FATAL_ERROR
      "buildcfg: ${path} is CUDA ${version}, but ${misfit}. Name the right "
      "toolkit with -DCUDAToolkit_ROOT=<folder> in a fresh build folder, drop any other "
      "CMAKE_CUDA_COMPILER, CUDACXX or cuda.root, or change the profile."
    )
  endif()
endfunction()

# Sets `result` to the version that a toolkit's cuda.h states, or to nothing.
function(buildcfg_header_version result root)
  set(${result} "" PARENT_SCOPE)
  buildcfg_first_file(header "${root}/include/cuda.h" "${root}/targets/*/include/cuda.h")
  if(root AND header)
    buildcfg_header_number(number "${header}" CUDA_VERSION)
    if(number MATCHES "^([0-9]+)0([0-9])0$")
      set(${result} "${CMAKE_MATCH_1}.${CMAKE_MATCH_2}" PARENT_SCOPE)
    endif()
  endif()
endfunction()

# Sets `result` to the folders that may hold a toolkit, best first, each followed by `suffix`. The
# further arguments are folders that rank after CUDA_HOME.
function(buildcfg_toolkit_places result suffix)
  string(REPLACE ":" ";" listed "$ENV{CMAKE_PREFIX_PATH}")
  set(named $ENV{CUDA_PATH} $ENV{CUDA_HOME})
  set(
    general
    ${CMAKE_PREFIX_PATH}
    ${listed}
    $ENV{CONDA_PREFIX}
    "/usr/local/cuda-${BUILDCFG_CUDA_VERSION}"
    /usr/local/cuda
  )
  list(TRANSFORM named APPEND "${suffix}")
  list(TRANSFORM general APPEND "${suffix}")
  set(${result} ${named} ${ARGN} ${general} PARENT_SCOPE)
endfunction()

# A compiler that the user named must fit. Otherwise the first one that fits the profile and the
# headers in `root` is taken. Sets `nvcc`, and `seen` to a word on the last that did not fit.
function(buildcfg_find_nvcc root)
  set(nvcc "" PARENT_SCOPE)
  set(seen "" PARENT_SCOPE)
  set(named "$ENV{CUDACXX}")
  if(CMAKE_CUDA_COMPILER)
    list(GET CMAKE_CUDA_COMPILER 0 named)
  endif()
  # A project's own choice, which no cache holds, gives way to the profile's toolkit.
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  if(
    toolkit_promised
    AND NOT "${CMAKE_CUDA_COMPILER}" STREQUAL "$CACHE{CMAKE_CUDA_COMPILER}"
    AND NOT "CUDA" IN_LIST languages
  )
    buildcfg_nvcc_version(version "${named}")
    if(version OR (named MATCHES "nvcc$" AND NOT EXISTS "${named}"))
      set(named "$CACHE{CMAKE_CUDA_COMPILER}")
      set(replaces_own_nvcc ON PARENT_SCOPE)
    endif()
  endif()
  if(named)
    get_filename_component(named "${named}" PROGRAM PROGRAM_ARGS ignored)
  elseif(root)
    buildcfg_first_file(named "${root}/bin/nvcc")
  endif()
  if(named)
    buildcfg_nvcc_version(version "${named}")
    # Clang has no toolkit version of its own.
    if(version)
      buildcfg_require_toolkit("${named}" "${version}")
      set(nvcc "${named}" PARENT_SCOPE)
      return()
    endif()
  endif()
  buildcfg_header_version(headers "${root}")
  string(REPLACE ":" ";" path "$ENV{PATH}")
  buildcfg_toolkit_places(folders /bin ${path})
  foreach(folder IN LISTS folders)
    if(IS_ABSOLUTE "${folder}" AND EXISTS "${folder}/nvcc")
      buildcfg_nvcc_version(version "${folder}/nvcc")
      buildcfg_judge_toolkit("${version}")
      if(version AND NOT misfit AND (NOT headers OR version VERSION_EQUAL headers))
        set(nvcc "${folder}/nvcc" PARENT_SCOPE)
        return()
      endif()
      set(seen " ${folder}/nvcc is CUDA ${version}." PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

# Sets `result` to a toolkit with no nvcc. Headers or stubs alone serve a project that
# compiles no GPU code.
function(buildcfg_root_without_nvcc result)
  buildcfg_toolkit_places(roots "")
  foreach(root IN LISTS roots)
    buildcfg_header_version(version "${root}")
    buildcfg_judge_toolkit("${version}")
    buildcfg_first_file(stub
      "${root}/lib*/stubs/libcuda.so" "${root}/targets/*/lib/stubs/libcuda.so"
    )
    if(
      IS_ABSOLUTE "${root}"
      AND NOT EXISTS "${root}/bin/nvcc"
      AND ((version AND NOT misfit) OR (stub AND NOT version))
    )
      set(${result} "${root}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()

# Sets `result` to the folder of the toolkit that an nvcc belongs to.
function(buildcfg_root_of_nvcc result nvcc)
  get_filename_component(root "${nvcc}" REALPATH)
  get_filename_component(root "${root}/../.." ABSOLUTE)
  # A wrapper, such as ccache's, lies elsewhere, but the real nvcc says where it is.
  if(NOT EXISTS "${root}/include/cuda.h" AND NOT EXISTS "${root}/targets")
    execute_process(
      COMMAND "${nvcc}" --dryrun -E -x cu /dev/null
      OUTPUT_QUIET
      ERROR_VARIABLE steps
    )
    if(steps MATCHES " _HERE_=([^\n]+)")
      get_filename_component(root "${CMAKE_MATCH_1}/.." ABSOLUTE)
    endif()
  endif()
  set(${result} "${root}" PARENT_SCOPE)
endfunction()

# Runs before project(), which may enable CUDA. Finds `nvcc` and `toolkit_root`.
function(buildcfg_find_toolkit)
  set(root "$ENV{CUDAToolkit_ROOT}")
  foreach(
    variable
    IN
    ITEMS CUDA_TOOLKIT_ROOT_DIR _BUILDCFG_TOOLKIT CUDAToolkit_ROOT BUILDCFG_CUDA_ROOT
  )
    if(${variable})
      set(root "${${variable}}")
    endif()
  endforeach()
  if(root AND NOT IS_DIRECTORY "${root}")
    message(
      FATAL_ERROR
      "buildcfg: the CUDA toolkit's folder ${root} does not exist. "
      "Correct cuda.root or CUDAToolkit_ROOT."
    )
  endif()
  set(toolkit_promised "")
  if(root OR DEFINED BUILDCFG_CUDA_VERSION OR DEFINED BUILDCFG_CUDA_NEWEST)
    set(toolkit_promised yes)
  endif()
  if(NOT DEFINED _BUILDCFG_TOOLKIT_PROMISED)
    set(_BUILDCFG_TOOLKIT_PROMISED "${toolkit_promised}" CACHE INTERNAL "No other toolkit will do")
  endif()
  set(toolkit_promised "${_BUILDCFG_TOOLKIT_PROMISED}")
  buildcfg_find_nvcc("${root}")
  if(nvcc AND NOT root)
    buildcfg_root_of_nvcc(root "${nvcc}")
  elseif(NOT root)
    buildcfg_root_without_nvcc(root)
  endif()
  set(wanted "${BUILDCFG_CUDA_VERSION}")
  if(
    DEFINED BUILDCFG_CUDA_NEWEST
    AND DEFINED BUILDCFG_GPUS
    AND NOT CMAKE_CUDA_COMPILER
    AND "$ENV{CUDACXX}" STREQUAL ""
  )
    set(wanted "${BUILDCFG_CUDA_NEWEST} or older, which the profile's drivers need")
  endif()
  if(wanted AND NOT root)
    message(
      FATAL_ERROR
      "buildcfg: found no CUDA ${wanted}.${seen} Put its nvcc on PATH, or name "
      "its folder with -DCUDAToolkit_ROOT=<folder> or cuda.root."
    )
  endif()
  if(DEFINED BUILDCFG_CUDA_NEWEST AND seen AND NOT root AND NOT _BUILDCFG_WAS_CONFIGURED)
    message(
      NOTICE
      "buildcfg: a project that uses the CUDA toolkit will stop.${seen} "
      "The profile's drivers run only CUDA ${BUILDCFG_CUDA_NEWEST} or older."
    )
  endif()
  buildcfg_set(nvcc "${nvcc}")
  buildcfg_set(toolkit_root "${root}")
  if(NOT root)
    return()
  endif()
  buildcfg_set(toolkit_promised ${toolkit_promised})
  buildcfg_header_version(version "${root}")
  if(version)
    buildcfg_require_toolkit("the cuda.h in ${root}" "${version}")
  endif()
  buildcfg_set(toolkit_version ${version})
  set(_BUILDCFG_TOOLKIT "${root}" CACHE INTERNAL "The toolkit of this build folder")
  if(nvcc AND (replaces_own_nvcc OR (NOT CMAKE_CUDA_COMPILER AND "$ENV{CUDACXX}" STREQUAL "")))
    set(CMAKE_CUDA_COMPILER "${nvcc}" CACHE FILEPATH "Set by buildcfg" FORCE)
    if(replaces_own_nvcc)
      buildcfg_offer(CMAKE_CUDA_COMPILER "${nvcc}")
    endif()
  endif()
  if(nvcc AND BUILDCFG_CUDA AND NOT _BUILDCFG_WAS_CONFIGURED)
    buildcfg_check_host_compiler("${nvcc}")
  endif()
  # The nvcc that pip installs looks for its runtime in lib64, which is not there.
  if(
    EXISTS "${root}/lib/libcudart_static.a"
    AND NOT EXISTS "${root}/lib64"
    AND NOT EXISTS "${root}/targets"
  )
    buildcfg_set(nvcc_flags "-L${root}/lib")
    set(ENV{NVCC_APPEND_FLAGS} "$ENV{NVCC_APPEND_FLAGS} -L\"${root}/lib\"")
  endif()
endfunction()
