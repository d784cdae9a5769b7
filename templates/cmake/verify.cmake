# -DBUILDCFG_VERIFY=ON: check the prebuilt link inputs first, and each file as it is linked.

# Finds `verifier`, and the `linker` and `compiler_library_folders` that it must be told of.
function(buildcfg_find_verifier)
  find_program(BUILDCFG_EXECUTABLE buildcfg NO_CMAKE_FIND_ROOT_PATH)
  if(NOT BUILDCFG_EXECUTABLE)
    message(
      FATAL_ERROR
      "buildcfg: BUILDCFG_VERIFY is on, but the buildcfg program was not found. "
      "Put it on PATH, or pass -DBUILDCFG_EXECUTABLE=<path>."
    )
  endif()
  buildcfg_get(folder)
  buildcfg_write("${folder}/profile.toml" "${_buildcfg_text_profile}")
  separate_arguments(flags UNIX_COMMAND "${CMAKE_EXE_LINKER_FLAGS} ${CMAKE_SHARED_LINKER_FLAGS}")
  list(FILTER flags INCLUDE REGEX "^-(fuse-ld=|B.)")
  set(linker ld)
  set(choices "${CMAKE_C_FLAGS} ${flags} -fuse-ld=${CMAKE_LINKER_TYPE}")
  if(choices MATCHES ".*-fuse-ld=(bfd|gold|lld|mold|BFD|GOLD|LLD|MOLD)")
    string(TOLOWER "ld.${CMAKE_MATCH_1}" linker)
  endif()
  buildcfg_cc(${flags} -print-prog-name=${linker})
  get_filename_component(linker "${cc_output}" PROGRAM)
  buildcfg_set(verifier "${BUILDCFG_EXECUTABLE}")
  buildcfg_set(linker "${linker}")
  set(folders ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES} ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES})
  buildcfg_set(compiler_library_folders ${folders})
endfunction()
