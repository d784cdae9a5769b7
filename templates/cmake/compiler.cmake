# Asking the project's compiler, and finding libraries.

# Runs the compiler with the project's flags, which is several times faster than try_compile.
# Sets `cc_failed` to its exit status, and `cc_output` to its output or, if it failed, its errors.
function(buildcfg_cc)
  set(language C)
  if(NOT CMAKE_C_COMPILER_LOADED)
    set(language CXX)
  endif()
  set(compiler CMAKE_${language}_COMPILER)
  separate_arguments(flags UNIX_COMMAND "${${compiler}_ARG1} ${CMAKE_${language}_FLAGS}")
  if(${compiler}_TARGET AND CMAKE_${language}_COMPILE_OPTIONS_TARGET)
    list(APPEND flags ${CMAKE_${language}_COMPILE_OPTIONS_TARGET}${${compiler}_TARGET})
  endif()
  if(CMAKE_SYSROOT)
    list(APPEND flags "--sysroot=${CMAKE_SYSROOT}")
  endif()
  buildcfg_get(folder)
  execute_process(
    COMMAND "${${compiler}}" ${flags} -w ${ARGN}
    WORKING_DIRECTORY "${folder}"
    INPUT_FILE /dev/null
    RESULT_VARIABLE status
    OUTPUT_VARIABLE output
    ERROR_VARIABLE errors
    OUTPUT_STRIP_TRAILING_WHITESPACE
  )
  if(status)
    set(output "${errors}")
  endif()
  set(cc_output "${output}" PARENT_SCOPE)
  set(cc_failed "${status}" PARENT_SCOPE)
endfunction()

# Sets `result` to the compiler's own copy of a library, or to nothing.
function(buildcfg_compiler_library result name)
  buildcfg_cc(-print-file-name=${name})
  set(${result} "" PARENT_SCOPE)
  if(IS_ABSOLUTE "${cc_output}" AND EXISTS "${cc_output}")
    # Resolving the folder first keeps a `..` after a link right.
    get_filename_component(folder "${cc_output}" DIRECTORY)
    execute_process(
      COMMAND pwd -P
      WORKING_DIRECTORY "${folder}"
      OUTPUT_VARIABLE folder
      OUTPUT_STRIP_TRAILING_WHITESPACE
    )
    set(${result} "${folder}/${name}" PARENT_SCOPE)
  endif()
endfunction()

# Makes a name in the guard's folder lead to a file.
function(buildcfg_alias name target)
  buildcfg_get(folder)
  file(CREATE_LINK "${target}" "${folder}/${name}" SYMBOLIC)
endfunction()

# Makes -lNAME link these files and -l names, by a linker script in the link folder.
function(buildcfg_redirect name)
  # By its name, the OpenMP runtime also serves a link with -static.
  list(TRANSFORM ARGN REPLACE "^/.*/lib(gomp|omp|iomp5)\\.so[.0-9]*$" "-l\\1")
  list(TRANSFORM ARGN REPLACE "^(/.*)$" "\"\\1\"")
  list(JOIN ARGN " " inputs)
  buildcfg_get(folder)
  buildcfg_write("${folder}/lib/lib${name}.so" "GROUP(${inputs})\n")
endfunction()
