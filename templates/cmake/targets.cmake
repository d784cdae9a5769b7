# Putting the guard before each command. This waits until the project has made its targets and set
# its own launchers, which would otherwise replace the guard.

function(buildcfg_schedule_guard)
  if(CMAKE_VERSION VERSION_LESS 3.19)
    variable_watch(CMAKE_CURRENT_LIST_DIR buildcfg_watch_for_the_end)
  else()
    # Deferring twice puts this after the calls that the project defers.
    cmake_language(
      DEFER DIRECTORY "${CMAKE_SOURCE_DIR}"
      CALL cmake_language
      DEFER
      CALL buildcfg_guard_project
    )
  endif()
endfunction()

# CMake before 3.19 cannot defer a call, but it empties this variable after the top CMakeLists.txt.
function(buildcfg_watch_for_the_end variable access value)
  if(access STREQUAL "MODIFIED_ACCESS" AND value STREQUAL "")
    buildcfg_guard_project()
  endif()
endfunction()

function(buildcfg_guard_project)
  buildcfg_get(is_guarded folder)
  if(is_guarded)
    return()
  endif()
  buildcfg_set(is_guarded ON)
  buildcfg_guard_directory("${CMAKE_SOURCE_DIR}" OFF)
  buildcfg_get(targets)
  if(COMMAND buildcfg_find_project_cpu_flags)
    buildcfg_find_project_cpu_flags()
  endif()
  if(COMMAND buildcfg_keep_stubs_out)
    buildcfg_check_toolkits_in_use()
    buildcfg_keep_stubs_out(${targets})
  endif()
  buildcfg_write_found()
  buildcfg_remember_build_folder()
  buildcfg_get(verifier)
  if(
    targets
    AND (verifier OR _buildcfg_can_stop_a_link OR DEFINED BUILDCFG_GPUS OR DEFINED BUILDCFG_CPU)
  )
    buildcfg_add_check(${targets})
  endif()
endfunction()

# Guards the targets of a directory and of those below it. `is_optional` tells that a plain build
# leaves the directory out.
function(buildcfg_guard_directory directory is_optional)
  get_property(excluded DIRECTORY "${directory}" PROPERTY EXCLUDE_FROM_ALL)
  if(excluded)
    set(is_optional ON)
  endif()
  get_directory_property(fortran DIRECTORY "${directory}" DEFINITION CMAKE_Fortran_COMPILER_ID)
  if(fortran STREQUAL "GNU")
    buildcfg_set(uses_gfortran yes)
  endif()
  if(COMMAND buildcfg_check_asked_width)
    buildcfg_check_asked_width("${directory}")
  endif()

  # A custom command gets the guard's environment. A command that starts with a keyword of the
  # shell, such as `if`, can follow no launcher.
  buildcfg_get(folder)
  set(custom ". \"${folder}/environment.sh\" &&")
  if(DEFINED BUILDCFG_LIBCUDA AND EXISTS "${directory}/CMakeLists.txt")
    file(
      STRINGS "${directory}/CMakeLists.txt"
      keywords
      REGEX "COMMAND[ \t]+\"?(if|for|while|case)[ \t\"]"
    )
    if(NOT keywords)
      string(APPEND custom " buildcfg_command")
    endif()
  endif()

  # What is read of a launcher includes what the directories above, or the whole project, set. So
  # targets come before their directory, and inner directories before outer ones.
  get_property(targets DIRECTORY "${directory}" PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    buildcfg_guard_target(${target} "${custom}" ${is_optional})
  endforeach()
  get_property(directories DIRECTORY "${directory}" PROPERTY SUBDIRECTORIES)
  foreach(inner IN LISTS directories)
    buildcfg_guard_directory("${inner}" ${is_optional})
  endforeach()
  buildcfg_put_first(DIRECTORY "${directory}" RULE_LAUNCH_CUSTOM "${custom}")
endfunction()

function(buildcfg_put_first scope name property launcher)
  get_property(own ${scope} "${name}" PROPERTY ${property})
  string(STRIP "${launcher} ${own}" both)
  set_property(${scope} "${name}" PROPERTY ${property} "${both}")
endfunction()

function(buildcfg_guard_target target custom is_optional)
  buildcfg_get(folder verifier digest)
  get_target_property(type ${target} TYPE)
  # What a project exports must not name the build folder.
  get_target_property(libraries ${target} INTERFACE_LINK_LIBRARIES)
  if(libraries MATCHES "/findable/lib")
    string(REPLACE "${folder}/findable/" "<findable>" libraries "${libraries}")
    string(REGEX REPLACE "<findable>lib([^;>]+)\\.so" "\\1" libraries "${libraries}")
    set_property(TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES "${libraries}")
  endif()
  string(TOLOWER "${libraries}" libraries)
  if(type MATCHES "STATIC|OBJECT|INTERFACE" AND libraries MATCHES "blas|lapack|mkl|blis")
    buildcfg_set(archive_uses_blas yes)
  endif()
  if(type STREQUAL "INTERFACE_LIBRARY")
    return()
  endif()

  buildcfg_put_first(TARGET ${target} RULE_LAUNCH_CUSTOM "${custom}")
  if(type STREQUAL "UTILITY")
    get_target_property(external ${target} _EP_SOURCE_DIR)
    if(external)
      buildcfg_set(may_use_more yes)
    endif()
    return()
  endif()
  set(mode link)
  if(verifier AND type MATCHES "EXECUTABLE|SHARED|MODULE")
    set(mode verify)
  endif()
  set(guard "/bin/sh \"${folder}/guard.sh\"")
  buildcfg_put_first(TARGET ${target} RULE_LAUNCH_COMPILE "${guard} compile-<LANGUAGE>")
  # The digest makes any change to the profile link the target again.
  buildcfg_put_first(TARGET ${target} RULE_LAUNCH_LINK "${guard} ${mode}:${digest}")
  buildcfg_append(targets ${target})
  get_target_property(excluded ${target} EXCLUDE_FROM_ALL)
  if(NOT excluded AND NOT is_optional)
    get_target_property(binaries ${target} BINARY_DIR)
    buildcfg_append(target_folders "${binaries}/CMakeFiles/${target}.dir")
  endif()
endfunction()

# Makes these targets wait for check.sh, which reads the build files that CMake is about to write.
function(buildcfg_add_check)
  buildcfg_get(folder target_folders)
  if(CMAKE_GENERATOR STREQUAL "Ninja Multi-Config")
    set(arguments ninja "${CMAKE_MAKE_PROGRAM}" "build-$<CONFIG>.ninja")
  elseif(CMAKE_GENERATOR MATCHES "Ninja")
    set(arguments ninja "${CMAKE_MAKE_PROGRAM}" build.ninja)
  else()
    list(TRANSFORM target_folders APPEND "\n")
    string(CONCAT text "" ${target_folders})
    file(WRITE "${folder}/targets" "${text}")
    set(arguments make "${folder}/targets")
  endif()
  # The check runs again when a target's link changes. Each link also passes the guard itself.
  buildcfg_get(verifier digest)
  set(links "${digest} ${CMAKE_EXE_LINKER_FLAGS} ${CMAKE_SHARED_LINKER_FLAGS}")
  foreach(target IN LISTS ARGN)
    foreach(property IN ITEMS LINK_LIBRARIES LINK_OPTIONS LINK_FLAGS)
      get_target_property(value ${target} ${property})
      string(APPEND links " ${target} ${value}")
    endforeach()
  endforeach()
  buildcfg_write("${folder}/links" "${links}")
  set(subject "commands")
  if(verifier)
    set(subject "prebuilt link inputs and the commands")
  endif()
  if(verifier OR DEFINED BUILDCFG_CPU)
    file(REMOVE "${folder}/checked")
  endif()
  add_custom_command(
    OUTPUT "${folder}/checked"
    COMMAND /bin/sh "${folder}/check.sh" ${arguments}
    COMMAND "${CMAKE_COMMAND}" -E touch "${folder}/checked"
    DEPENDS "${folder}/links"
    COMMENT "Checking the ${subject} against the profile"
    WORKING_DIRECTORY "${CMAKE_BINARY_DIR}"
    VERBATIM
  )
  add_custom_target(buildcfg_check DEPENDS "${folder}/checked")
  foreach(target IN LISTS ARGN)
    add_dependencies(${target} buildcfg_check)
  endforeach()
endfunction()
