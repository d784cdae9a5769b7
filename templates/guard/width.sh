# Stops code that may pass 32-bit integers to a 64-bit BLAS. Read by edit.sh.
#
# A Fortran-style name such as dgemm_ is the same for both widths, so the compile of each file that
# calls one must show a choice of 64 bits. note_compile.sh has kept those commands.

on_vectors='[sdcz](axpy|copy|scal|swap|dot[cu]?|rotm?)|(s|d|sc|dz)(nrm2|asum)|i[sdcz]amax'
matrix='[sdcz](g[ebtg]|p[opbt]|s[ypbt]|h[epbs]|t[rpb]|or|un|la|bd)'
operation='[ms][vm]|r[2cu]?|r2?k|tr[fsid]|[eg]v[drx]?|sv[dx]|sdd|ls[dsy]?|(qr|lq)f|qp3|con|[gme]qr'
routine="($on_vectors|$matrix($operation|es|cpy|set|nge|rnv|swp|rf[bgt]?))_?"

# With the profile's MKL, -DMKL_ILP64 shows nothing, because every project is given it.
has_wide_flag() { # NOTE
  grep -Ev "^-D(${mkl_root:+MKL_ILP64|}_|SIZEOF_|HAVE_U?INT)|=(0|OFF)\$" "$1" | grep -Eiq \
    -e '^-D.*((BLAS|LAPACK|ILP|INT|USE_?).*(64|=8$|=long)|64_?(BIT|BLAS|INT))' \
    -e '^(-f.*integer-8|-i8|-integer-size.?64|buildcfg-wide)$'
}

preprocess() ( # NOTE
  {
    IFS= read -r place && cd "$place" || exit
    set --
    while IFS= read -r word; do
      case $word in
        -o | -MF | -MT | -MQ) read -r word ;;
        -c | -o?* | -M* | -Wp,-M*) ;;
        *) set -- "$@" "$word" ;;
      esac
    done
  } <"$1"
  IFS=';'
  case "$*" in *nvcc\;*) macros=-Xcompiler=-dD ;; *) macros=-dD ;; esac
  # shellcheck disable=SC2086
  "$@" $blas_flags -E $macros 2>/dev/null </dev/null
)

# Whether the code reads the BLAS's own header, asks for MKL's width, or has a macro for 64 bits.
has_wide_source() { # NOTE
  preprocess "$1" |
    sed -nE '/^#define MKL_ILP64/d; s/^#(line)? 1 "(.*)".*/\2/p
      s/^#define [A-Z_]*(ILP64|BLAS_?64|INTERFACE64|USE64BITINT)( 1| *)$/buildcfg-wide/p' | (
    IFS= read -r place <"$1" && cd "$place" || exit
    while IFS= read -r file; do
      case ${file##*/} in
        buildcfg-wide) exit 0 ;;
        # Not lapack.h, whose integers have 32 bits unless LAPACK_ILP64 is defined.
        *blas*.h | blis.h) [ "$file" -ef "$blas_include/${file##*/}" ] && exit 0 ;;
      esac
      [ -n "$mkl_root" ] && grep -qs MKL_ILP64 "$file" && exit 0
    done
    exit 1
  )
}

any_is_wide() { # NOTES, one a line
  IFS=$newline
  for note in $1; do has_wide_flag "$note" && return; done
  for note in $1; do
    # The mark saves the next link this work, and goes when the file is compiled again.
    has_wide_source "$note" && echo buildcfg-wide >>"$note" && return
  done
  return 1
}

# Prints "FILE NAME" for each call that none of the link's objects and archives serves.
calls_of_inputs() {
  # With a second file, readelf names each one.
  symbols=$(action='env LC_ALL=C readelf -sW /dev/null' && pass keep_own_inputs &&
    pass unbundle 2>/dev/null | grep -Ei "^File: | (GLOBAL|WEAK) .* $routine\$")
  defined=$(printf '%s\n' "$symbols" | sed '/^File: /d; / UND /d; s/.* //')
  printf '%s\n' "$symbols" | while IFS= read -r line; do
    case $line in
      'File: '*) file=${line#File: } ;;
      *' UND '*)
        case $newline$defined$newline in *"$newline${line##* }$newline"*) continue ;; esac
        printf '%s\n' "$file ${line##* }"
        ;;
    esac
  done
}

keep_own_inputs() {
  for word; do
    case /$word in
      /-* | */libmkl_*.a | */libopenblas*.a | */libblis*.a | */libblas64.a | */liblapack64.a) ;;
      *.o | *.a | /buildcfg-bundle-*) keep "$word" ;;
    esac
  done
}

notes_of() { # FILE, or ARCHIVE(MEMBER)
  case $1 in /*) path=$1 ;; *) path=$PWD/$1 ;; esac
  case $path in
    # An archive does not keep the folders of its members.
    *')') name=${path##*[/(]} && name=${name%)} && set -- "$record/compiled" ;;
    *) name=${path##*/} && set -- "$record/compiled${path%/*}" -maxdepth 1 ;;
  esac
  # Ninja preprocesses Fortran in a step of its own.
  find "$@" -name "$name.command" -o -name "${name%.o}-pp.*" 2>/dev/null
}

refuse_width() { # CALL
  rm -f -- "$output"
  stop blas-integers \
    "$output calls $1 with no sign of 64-bit integers, but blas.integers is 64." \
    "Turn on the project's option for a 64-bit BLAS, set blas.integers to 32, or add a waiver of \
blas-integers for this file."
}

check_width() {
  # A configure script only asks whether a name links.
  case /$output in */conftest* | */meson-private/*) return ;; esac
  is_waived blas-integers "$output" && return
  judged='' last=''
  calls=$(calls_of_inputs)
  IFS=$newline
  for call in $calls; do
    caller=${call% *}
    if [ "$caller" != "$last" ]; then
      notes=$(notes_of "$caller")
      [ -z "$notes" ] || any_is_wide "$notes" || refuse_width "${call##* } (in ${caller##*/})"
    fi
    last=$caller
    [ -z "$notes" ] || judged=$judged$newline${call##* }
  done
  # Other calls come from sources in this command, link-time optimisation or a prebuilt archive.
  call=$(LC_ALL=C readelf --dyn-syms -W "$output" 2>/dev/null | sed -n 's/.* UND //p' |
    grep -Eix "$routine" | grep -vxFm1 "$judged")
  [ -n "$call" ] || return 0
  notes=$(notes_of "$output")
  any_is_wide "${notes:-$(find "$record/compiled" -type f 2>/dev/null)}" || refuse_width "$call"
}

# An archive is never linked with the BLAS, but CMake passes that on to the archive's users.
check_archive_width() {
  for word; do
    case $word in *.a) output=$word && break ;; esac
  done
  case ${1##*/} in ar | *-ar | *-ar-[0-9]*) check_width ;; esac
}

newline='
'
