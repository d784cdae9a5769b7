# Made by buildcfg gen for the project @project@. Change the profile, not this file.@notes@
#
#   cmake -C flags.cmake -S . -B build [-DBUILDCFG_VERIFY=ON]
#
# It also works as a toolchain file, as CMAKE_PROJECT_INCLUDE and through include().

if(CMAKE_VERSION VERSION_LESS 3.16)
  message(FATAL_ERROR "buildcfg: this file needs CMake 3.16 or later, not ${CMAKE_VERSION}.")
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.16)

# What buildcfg decided from the profile.

@decisions@

# The project's variables. The first function sets those that are known now, and the second those
# that are found on the machine that builds. The third applies only to a project other than the one
# that this file was made for.

@settings@

# The rest finds the libraries, and puts a guard before each compile and link. The guard is a shell
# script that fits the command to the profile, or stops the build.

@parts@
cmake_policy(POP)

# The user's own CMAKE_PROJECT_INCLUDE files run last, and with their own policies.
if(_buildcfg_finished AND _buildcfg_user_includes)
  set(CMAKE_PROJECT_INCLUDE "${_buildcfg_user_includes}")
  unset(_buildcfg_user_includes)
  foreach(_buildcfg_include IN LISTS CMAKE_PROJECT_INCLUDE)
    include("${_buildcfg_include}")
  endforeach()
endif()
