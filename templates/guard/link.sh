# Links the profile's libraries, however the project named its own. Read by edit.sh.
#
# The link folder, lib/, comes first in the search. Each name in it leads to what the profile
# promises, so any other spelling of a library becomes that name. table.sh says which do.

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

# The actions of table.sh follow. `argument` is what the project wrote, and `replaced` tells that
# the action has put something in its place.

refuse() { # RULE CAUSE WAY-OUT
  is_waived "$1" "$output" && return
  # A trial build that failed would only make CMake say that it found no BLAS.
  [ -n "$BUILDCFG_TRIAL" ] && [ "$1" = blas-integers ] && return
  stop "$1" "${output:-a.out} links $argument, but $2." "$3, or add a waiver of $1 for this file."
}

swap() { # NAME KEY
  case " $static_libraries " in *" $1 "*) linkage=static ;; *)
    linkage=shared
    if [ -n "$all_static" ]; then
      argument="$argument with -static"
      refuse static-choice "$2 gives it a shared library" "Turn the project's static link off, change the profile"
      return
    fi
    ;;
  esac
  case $1 in
    buildcfg_blas)
      title=$buildcfg_blas_title
      [ -z "$by_gfortran" ] || title=${buildcfg_blas_gfortran_title:-$title}
      ;;
    cuda) title=$libcuda_title ;;
    nvidia-ml) title=$nvml_title ;;
    gomp) title="GNU's OpenMP runtime" ;;
    omp) title="LLVM's OpenMP runtime" ;;
    iomp5) title="Intel's OpenMP runtime" ;;
    *) title="the $linkage lib$1" ;;
  esac
  note_use "${1#buildcfg_}" "$title"
  case ";$own_files;-l$1;" in *";$argument;"*) ;; *)
    say "link-$1" "$argument becomes $title, because of $2."
    ;;
  esac
  replaced=yes
  [ "$last_swap" = "$1" ] && return
  last_swap=$1 swapped="$swapped $1 "
  case $1 in buildcfg_blas) [ -z "$by_gfortran" ] || set -- "$1$gfortran_suffix" ;; esac
  case $all_static:$tool:$1 in
    yes:*) put "-l:lib$1.so" ;;
    *:nvcc:*) put "-l$1" ;;
    # No layer of MKL names the others, so --as-needed would let some linkers drop them.
    *:buildcfg_blas*) put_in_state "-l$1" "$blas_is_layered" ;;
    *) put_in_state "-l$1" '' ;;
  esac
}

put_in_state() { # LIBRARY ALWAYS-NEEDED
  [ -z "$2$static_now" ] || put_options --push-state -Bdynamic ${2:+--no-as-needed}
  put "$1"
  [ -z "$2$static_now" ] || put_options --pop-state
}

swap_blas() {
  swap buildcfg_blas blas.vendor
  blas_width_known=yes
}

# A name such as -lblas usually means 32-bit integers.
swap_blas_if_wide() {
  narrow_blas=$argument
  [ -z "$blas_name" ] || swap buildcfg_blas blas.vendor
}

keep_wide_blas() {
  blas_width_known=yes
}

rename() { # NAME KEY
  say "link-$library" "$argument becomes lib$1, because of $2."
  put "${argument%"$library"*}$1${argument##*"$library"}"
  replaced=yes
}

drop() { # KEY
  say "link-$library" "$argument is left out, because of $1."
  replaced=yes
}

refuse_if_all_static() { # RULE CAUSE WAY-OUT
  [ -z "$all_static" ] || refuse "$@"
}

# GNU's runtime cannot serve code that was compiled for LLVM's or Intel's.
swap_for_libgomp() { # KEY
  other_runtime=$argument
  swap gomp "$1"
}

swap_runtime_of_mkl() {
  case $openmp_library in */libgomp*) swap_for_libgomp blas.vendor ;; */libomp*) swap omp blas.vendor ;; esac
}

# The toolkit's libraries, named by a path into another toolkit.
fit_toolkit_library() {
  in_other_toolkit "${argument%/*}" libcudart.so || in_other_toolkit "${argument%/*}/.." libcudart.so || return
  for entry in "$toolkit_library/lib$library.$kind" "$folder/lib/lib$library.$kind"; do
    if [ -e "$entry" ]; then
      say toolkit-library "libraries come from $toolkit_library, and not from ${argument%/*}, which is another CUDA toolkit."
      put "$entry"
      replaced=yes
      return
    fi
  done
}

note_toolkit_library() {
  swapped="$swapped toolkit "
  case $library.$kind:$cudart in
    cudart*:shared) ;;
    cuda.* | nvidia-ml.* | cudart*:static | *.a:*) return ;;
    *) [ -e "$toolkit_library/lib$library.so" ] || [ -e "$folder/findable/lib$library.so" ] || return ;;
  esac
  swapped="$swapped shared-toolkit "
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
  case $replaced:$library:$1 in :cu*:*/* | :nv*:*/* | :npp*:*/*) fit_toolkit_library ;; esac
  case $library in cu* | nv* | npp*) note_toolkit_library ;; esac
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
        say stubs "$entry is left out of the run path, because its stubs would hide the real driver."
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
    -rpath | --rpath | -R) fit_run_path "$awaited" "$1"; awaited='' && return ;;
    *) awaited='' && put "$1" && return ;;
  esac
  case $1 in
    -l | -rpath | --rpath | -R) awaited=$1 && return ;;
    -rpath=* | --rpath=*) fit_run_path -rpath "${1#*=}" && return ;;
    -o | -soname | --soname | -h | -MF | -MT | -MQ | -Map | -plugin | --exclude-libs | -exclude-libs | -install_name) awaited=$1 ;;
    -Bstatic | -dn | -non_shared) static_now=yes ;;
    -Bdynamic | -dy | -call_shared) static_now='' ;;
    --push-state) states=$static_now:$states ;;
    --pop-state) static_now=${states%%:*} states=${states#*:} ;;
    execstack | -zexecstack) stack_asked=yes ;;
    -L*) [ "$style" = plain ] && [ -z "$searched" ] && searched=yes && keep "-L$folder/lib" ;;
    -l* | -fopenmp | -fopenmp=* | -[qf]i*openmp | -qopenmp | -X*[=,\ ]-fopenmp | -static-libstdc++) fit_library "$1" && return ;;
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
    case $previous:$tool:$word in
      *:-Xlinker | *:nvcc:--linker-options) previous=$word && continue ;;
      ?*:nvcc:*) [ -n "$previous" ] && fit_group -Xlinker= "$word" ;;
      -Xlinker:*) style=-Xlinker && fit_argument "$word" ;;
      :nvcc:-Xlinker=* | :nvcc:--linker-options=*) fit_group -Xlinker= "${word#*=}" ;;
      :*:-Wl,*) fit_group -Wl, "${word#-Wl,}" ;;
      *) style=plain && fit_argument "$word" ;;
    esac
    previous=''
  done
}

# One assembly file without a stack note gives the result an executable stack, which glibc 2.41
# refuses to load. Code that asks for one, as nested functions may, would crash without it.
protect_stack() {
  is_waived exec-stack "$output" && return
  case $(LC_ALL=C readelf -lW "$output" 2>/dev/null) in *GNU_STACK*' RWE '*) ;; *) return 0 ;; esac
  if (action='readelf -SW' && pass keep_inputs && pass unbundle) 2>/dev/null | grep -q 'note.GNU-stack.* X '; then
    say stack "$output keeps its executable stack, because its code asks for one."
    return 0
  fi
  say stack "$output is linked with -z noexecstack, because one of its inputs has no stack note."
  if [ "$tool" = ld ]; then "$@" -z noexecstack; else "$@" -Xlinker -z -Xlinker noexecstack; fi
}

keep_inputs() {
  for word; do
    case $word in -*) ;; *.o | *.a | buildcfg-bundle-*) keep "$word" ;; esac
  done
}

# A shared library links even if it calls functions that went away with a swapped library.
refuse_imports() { # PATTERN RULE CAUSE WAY-OUT
  is_waived "$2" "$output" && return
  symbol=$(nm -Du "$output" 2>/dev/null | grep -E " U $1" | head -n 1)
  [ -n "$symbol" ] || return 0
  rm -f -- "$output"
  stop "$2" "$output calls ${symbol##* }, which $3." "$4"
}

# A file that fails is removed, so that the next build fails too.
verify_output() {
  if report=$("$verifier" verify --profile "$folder/profile.toml" --build-tree -- "$output" 2>&1); then
    case $report in *warning*) printf '%s\n' "$report" >&2 ;; esac
  else
    printf '%s\n' "$report" >&2
    rm -f -- "$output"
    exit 1
  fi
}

link() {
  [ -z "$BUILDCFG_DRY_RUN" ] || run "$@"
  "$@" || exit
  output=${output:-a.out} words=$command_words
  [ -f "$output" ] && [ -z "$BUILDCFG_TRIAL" ] || exit 0
  [ -n "$stack_asked" ] || protect_stack "$@" || exit
  [ -z "$other_runtime" ] || refuse_imports '(__kmpc|kmpc?)_' openmp-runtime "only $other_runtime has, but openmp.runtime gives it GNU's" \
    "Choose the compiler's own OpenMP in the project's options, or use --openmp intel or llvm."
  [ "$openmp" != none ] || refuse_imports '(GOMP|__kmpc|omp)_' openmp-runtime "needs an OpenMP runtime, but openmp.runtime is none" \
    "Turn the project's OpenMP off, or name a runtime."
  case $swapped in *buildcfg_blas*)
    refuse_imports "$other_blas_functions" blas-vendor "belongs to another BLAS than that of blas.vendor" \
      "Choose the profile's BLAS in the project's options, or change blas.vendor."
    ;;
  esac
  record_output
  [ "$mode" != verify ] || verify_output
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
    *[/"$separator"-]gfortran-[0-9][0-9]"$separator"* | *-lgfortran* | */libgfortran.* | *mkl_gf_* | \
    gnu:*[/"$separator"]mpif[o0-9]*)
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
case $swapped in *' toolkit '*) [ -z "$toolkit_promised" ] || keep ${toolkit_library:+"-L$toolkit_library"} ;; esac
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
