#!/bin/sh
# Runs a compiler or a linker after fitting its command to the profile, or stops with the reason.
#
#   guard.sh MODE COMMAND...
#
# MODE is cc for any compiler command, and ld for a linker's. CMake uses compile-LANGUAGE, link,
# verify (link, then run buildcfg verify) and check (judge a link, but run nothing).
# With BUILDCFG_DRY_RUN=1 the command is printed, one word a line, and not run.
#
# This file only looks at the command, so that an ordinary compile costs little. edit.sh changes it.

# A shim sets the folder itself, and then reads this file.
case $0 in */guard.sh) folder=${0%/*} ;; esac
mode=${1%:*}
shift
. "$folder/found.sh"
[ -z "$cpu_flags" ] || . "$folder/common_cpu_flags.sh"
set -f

# Sets `others` to a list such as PATH, without the shim folders of one name.
without() { # LIST NAME
  others=''
  IFS=:
  for entry in $1; do
    case $entry in */"$2") ;; *) others=$others:$entry ;; esac
  done
  others=${others#:}
}

run() {
  [ -z "$BUILDCFG_DRY_RUN" ] && exec "$@"
  printf '%s\n' "$@"
  exit
}

# Whether a folder has a file of a CUDA toolkit other than the profile's.
in_other_toolkit() { # FOLDER FILE
  [ -n "$toolkit_promised" ] && [ -e "$1/$2" ] || return
  IFS=';'
  for entry in $toolkit_include $toolkit_libraries; do
    [ "$1/$2" -ef "$entry/$2" ] && return 1
  done
  return 0
}

# What this command starts needs no second guard, but a wrapper script may still look for nvcc.
case $PATH in *guarded-compilers*) without "$PATH" guarded-compilers && PATH=$others ;; esac
case $COMPILER_PATH in *guarded-linkers*)
  without "$COMPILER_PATH" guarded-linkers
  COMPILER_PATH=$others
  [ -n "$others" ] || unset COMPILER_PATH
  ;;
esac
if [ -n "$nvcc" ]; then
  PATH=$folder/guarded-nvcc:$PATH
  unset CUDA_ROOT
fi

# CMake sets run paths itself, and takes them out when it installs.
case $mode in link | verify) unset BUILDCFG_ADD_RUN_PATH ;; esac

# A project's own launcher may start by setting a variable.
case $1 in *=*) [ -e "$1" ] || set -- env "$@" ;; esac

[ -z "$blas_is_wide" ] || [ -n "$BUILDCFG_TRIAL$BUILDCFG_DRY_RUN" ] || . "$folder/note_compile.sh"

case $mode in
  compile-C | compile-CXX | compile-CUDA | compile-Fortran | compile-HIP | compile-OBJC*) ;;
  compile-*) run "$@" ;;
  cc)
    IFS=' '
    case " $* " in *' -c '*) ;; *) . "$folder/edit.sh" ;; esac
    ;;
  *) . "$folder/edit.sh" ;;
esac

# A compile needs edit.sh only for one of these words.
for word; do
  case $word in
    nvcc | */nvcc | --cuda-gpu-arch=* | --offload-arch=sm_* | -D__NVCC__) ;;
    # The test for a compile, above, may have matched this word.
    *' -c '*) ;;
    -[DWf]* | -m64 | -mtune=* | -mno-*) continue ;;
    -march=* | -mcpu=* | -x[Hh]ost | -Xcompiler* | @?*) [ -n "$cpu_flags" ] || continue ;;
    -m*) [ -n "$project_cpu_flags" ] || continue ;;
    *cuda*/include* | *CUDA*/include*)
      in_other_toolkit "${word#-I}" cuda_runtime_api.h || continue
      ;;
    *) continue ;;
  esac
  . "$folder/edit.sh"
done

# CMake gives its own commands the BLAS's flags.
[ "$mode" = cc ] || blas_flags=''
IFS=';'
# shellcheck disable=SC2086
run "$@" $cpu_flags $compile_flags $blas_flags
