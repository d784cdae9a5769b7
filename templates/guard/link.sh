# Links the profile's libraries, however the project named its own. Read by edit.sh.
#
# The link folder, lib/, comes first in the search. Each name in it leads to what the profile
# promises, so any other spelling of a library becomes that name. table.sh says which do.

. "$folder/actions.sh"
. "$folder/output.sh"

# Keeps one argument for the linker, passed in the same way as the one that is being read.
put() {
  case $style in
    plain) keep "$1" ;;
    -Xlinker) keep -Xlinker "$1" ;;
    *) group=$group,$1 ;;
  esac
}

put_options() {
  for option in "$@"; do
    case $style:$tool:$option in
      plain:ld:*) keep "$option" ;;
      plain:nvcc:*) keep -Xlinker "\"$option\"" ;;
      plain:*,*) keep -Xlinker "$option" ;;
      plain:*) keep "-Wl,$option" ;;
      *) put "$option" ;;
    esac
  done
}

# table.sh knows a library as NAME.KIND, where KIND is so, a, or nothing for -lNAME.
fit_library() {
  argument=$1 replaced='' library=${1##*/}
  library=${library#-l:}
  case $library in
    -l*) library=${library#-l} kind='' ;;
    lib*.a) library=${library#lib} && library=${library%.a} kind=a ;;
    lib*.so | lib*.so.*) library=${library#lib} && library=${library%%.so*} kind=so ;;
    *) library=${1##*[-,= ]} kind=flag ;;
  esac
  case $1 in -static-libstdc++) library=static-libstdc++ ;; esac
  rule_for "$library.$kind"
  case $uses_cuda:$library in yes:cu* | yes:nv* | yes:npp*)
    case $replaced:$1 in :*/*) fit_toolkit_library ;; esac
    note_toolkit_library
    ;;
  esac
  [ -n "$replaced" ] || { last_swap='' && put "$1"; }
}

fit_run_path() { # OPTION FOLDERS
  folders='' cut=''
  IFS=:
  # The last colon keeps the empty entries with which CMake leaves room for the install step.
  for entry in $2$IFS; do
    case $entry in
      "$folder"/cuda/lib64*) entry=$toolkit_library${entry#"$folder"/cuda/lib64} ;;
      "$folder"/cuda/*) entry=$toolkit_root/${entry#"$folder"/cuda/} ;;
    esac
    case $uses_cuda:$entry in yes:*/stubs | yes:*/stubs/)
      if [ -e "$entry/libcuda.so" ] || [ -e "$entry/libnvidia-ml.so" ]; then
        say stubs "$entry is left out of the run path, because its stubs would hide the driver."
        cut=yes
        continue
      fi
      ;;
    esac
    folders=$folders:$entry
  done
  [ -n "$cut" ] && [ -z "$folders" ] && return
  put "$1"
  put "${folders#:}"
}

# Judges one argument for the linker, or a word for the compiler that may be one.
fit_argument() {
  case $awaited in
    '') ;;
    -l) awaited='' && set -- "-l$1" ;;
    -rpath | --rpath | -R) fit_run_path "$awaited" "$1" && awaited='' && return ;;
    *) awaited='' && put "$1" && return ;;
  esac
  case $1 in
    -l | -rpath | --rpath | -R) awaited=$1 && return ;;
    -rpath=* | --rpath=*) fit_run_path -rpath "${1#*=}" && return ;;
    -o | -soname | --soname | -h | -MF | -MT | -MQ | -Map | -plugin | --exclude-libs) awaited=$1 ;;
    -Bstatic | -dn | -non_shared) static_now=yes ;;
    -Bdynamic | -dy | -call_shared) static_now='' ;;
    --push-state) states=$static_now:$states ;;
    --pop-state) static_now=${states%%:*} states=${states#*:} ;;
    execstack | -zexecstack) stack_asked=yes ;;
    -L*) [ "$style" = plain ] && [ -z "$searched" ] && searched=yes && keep "-L$folder/lib" ;;
    -l* | -static-libstdc++) fit_library "$1" && return ;;
    -[fq]openmp | -fopenmp=* | -fiopenmp | -X*[=,\ ]-fopenmp) fit_library "$1" && return ;;
    -*) ;;
    lib*.a | lib*.so | lib*.so.* | */lib*.a | */lib*.so | */lib*.so.*) fit_library "$1" && return ;;
  esac
  last_swap=''
  put "$1"
}

fit_group() { # PREFIX ARGUMENTS, joined with commas
  style=group group=''
  IFS=,
  for item in $2$IFS; do fit_argument "$item"; done
  [ -z "$group" ] || keep "$1${group#,}"
}

fit_link() {
  for word; do
    if [ -z "$previous" ]; then
      case $word in
        -Xlinker | --linker-options) previous=$word && continue ;;
        -Xlinker=* | --linker-options=*) fit_group -Xlinker= "${word#*=}" ;;
        -Wl,*) fit_group -Wl, "${word#-Wl,}" ;;
        *) style=plain && fit_argument "$word" ;;
      esac
    elif [ "$tool" = nvcc ]; then
      fit_group -Xlinker= "$word"
    else
      style=-Xlinker && fit_argument "$word"
    fi
    previous=''
  done
}

add_run_path() { # NAMES FOLDERS
  IFS=' '
  for library in $1; do
    case $swapped in *" $library "*)
      IFS=';'
      for entry in $2; do put_options -rpath "$entry"; done
      return
      ;;
    esac
  done
}

style=plain group='' awaited='' searched='' static_now='' states='' last_swap='' swapped=''
narrow_blas='' blas_width_known='' other_runtime='' stack_asked='' by_gfortran=$uses_gfortran
case $compiler_kind:$separator$words in
  *[/"$separator"-]gfortran"$separator"* | *[/"$separator"-]gfortran-[0-9]"$separator"* | \
    *[/"$separator"-]gfortran-[0-9][0-9]"$separator"* | *-lgfortran* | */libgfortran.* | \
    *mkl_gf_* | gnu:*[/"$separator"]mpif[o0-9]*)
    by_gfortran=yes
    ;;
esac
pass fit_link
style=plain
if [ -n "$narrow_blas" ] && [ -z "$blas_width_known" ]; then
  argument=$narrow_blas
  refuse blas-integers "that name stands for 32-bit integers, and blas.integers is 64" \
    "Turn on the project's option for a 64-bit BLAS, set blas.integers to 32"
fi
[ -n "$searched" ] || keep "-L$folder/lib"
case $toolkit_promised:$toolkit_library:$swapped in
  yes:/*' toolkit '*) keep "-L$toolkit_library" ;;
esac
# The linker finds what other libraries need by SONAME, and not through -L.
[ -z "$uses_cuda" ] || put_options -rpath-link "$folder/needed"
case $tool:$blas_is_layered:$swapped in nvcc:yes:*buildcfg_blas*) put_options --no-as-needed ;; esac
IFS=' '
# shellcheck disable=SC2086
put_options $link_options
if [ -n "$BUILDCFG_ADD_RUN_PATH" ] && [ -z "$all_static" ]; then
  case $words in *openmp*) swapped="$swapped gomp " ;; esac
  case $words in *-cudart?shared*) swapped="$swapped shared-toolkit " ;; esac
  add_run_path buildcfg_blas "$blas_run_path"
  add_run_path 'gomp omp iomp5' "$openmp_run_path"
  add_run_path shared-toolkit "$toolkit_run_path"
fi
action=link command_words=$words
