# Takes a command apart, lets each set of rules edit it, and runs it. Read by guard.sh.
#
# `words` holds the command, each word followed by `separator`. A pass is a function that gets the
# words as arguments and calls `keep` for each one that the new command should have.

. "$folder/table.sh"
separator='@separator@'
# What parts the values within one of nvcc's options.
punctuation='\," '
record=${BUILDCFG_RECORD:-$folder}

keep() {
  for kept in "$@"; do words=$words$kept$separator; done
}

keep_list() { # LIST, joined with semicolons
  IFS=';'
  # shellcheck disable=SC2086
  keep $1
}

pass() { # FUNCTION
  IFS=$separator
  # shellcheck disable=SC2086
  set -- "$1" $words
  words='' previous=''
  "$@"
}

# Tells of a change, once for each build folder.
say() { # NAME SENTENCE
  [ -e "$record/changes/$1" ] && return
  if (set -C && printf '%s\n' "$2" >"$record/changes/$1") 2>/dev/null; then
    [ -n "$BUILDCFG_QUIET" ] || printf 'buildcfg: %s\n' "$2" >&2
  fi
}

note_use() { # NAME DESCRIPTION
  [ -e "$record/used/$1" ] || printf '%s\n' "$2" 2>/dev/null >"$record/used/$1"
}

# buildcfg run verifies these files when its command has ended.
record_output() {
  [ -n "$BUILDCFG_RECORD" ] || return 0
  case $output in
    /*) printf '%s\n' "$output" ;;
    *) printf '%s\n' "$PWD/$output" ;;
  esac >>"$record/linked"
}

stop() { # RULE CAUSE WAY-OUT
  printf 'buildcfg: error: [%s] %s\n  fix: %s\n' "$1" "$2" "$3" | tee -a "$record/stops" >&2
  exit 1
}

# Appending to one long string takes quadratic time, so runs of objects are set aside in variables,
# and one word stands for each.
set_objects_aside() {
  bundles=$((bundles + 1)) length=$((length + ${#objects}))
  eval "bundle_$bundles=\$objects"
  keep "buildcfg-bundle-$bundles"
  objects=''
}

# The first pass. It opens response files, and learns what kind of command this is.
gather() {
  for word; do
    case $after_object$word in
      y[!@-]*.o)
        objects=$objects$word$separator
        case ${#objects} in ? | ?? | ???) ;; *) set_objects_aside ;; esac
        ;;
      *) gather_word ;;
    esac
  done
  [ -z "$objects" ] || set_objects_aside
}

gather_word() {
  [ -z "$objects" ] || set_objects_aside
  after_object=n
  case $previous in
    -o | --output-file) output=$word ;;
    cmake | */cmake) previous='' && keep "$word" && return ;;
    --options-file | -optf) open_options_file "$word" && return ;;
  esac
  previous=$word
  case $word in
    *"$separator"*) stop guard "the command holds the control character 0x1f." "Remove it." ;;
    @?*) open_response_file "${word#@}" && return ;;
    -c | -S | -E | -M | -MM | -fsyntax-only | -r | -x*-header | c-header | c++-header) links=no ;;
    -static | -static-pie) all_static=yes ;;
    -o | -l* | -fopenmp) links=${links:-yes} ;;
    --cuda-gpu-arch=* | --offload-arch=sm_*) tool=clang ;;
    -D__NVCC__) under_nvcc=yes ;;
    *cuda*/include* | *CUDA*/include*) names_toolkit=yes ;;
    -*) ;;
    *.o) after_object=y ;;
    *.gch | *.pch) [ "$output" = "$word" ] && links=no ;;
    nvcc | */nvcc) [ -z "$seen_nvcc$output" ] && [ ! -d "$word" ] && tool=nvcc seen_nvcc=$word ;;
    *.[cCfF] | *.cc | *.cpp | *.cxx | *.cu | *.[fF][0-9][0-9]) sources=$sources$word$separator ;;
  esac
  words=$words$word$separator
}

# Reads a response file as gcc does, if it holds more than objects. Returns 1 to leave it closed.
open_response_file() {
  [ -f "$1" ] && [ -r "$1" ] || return
  grep -Eq "(^|[[:space:]\"'])[@-]|\.(so|a)([[:space:]\"'.]|\$)" "$1" || return
  [ -n "$opened" ] || keep buildcfg-response-file
  opened=yes
  . "$folder/response_file.sh"
}

# nvcc's own kind of response file. What it holds goes on the command line.
open_options_file() {
  grep -Eqs -e '-(m?arch|mcpu|gencode|gpu-architecture|generate-code)[= ]' \
    -e '(^|[ "])-l|\.so' "$1" || return
  words=${words%"$previous$separator"}
  previous=''
  . "$folder/response_file.sh"
}

# The last pass. It brings the objects back, and hands the command to `action`.
unbundle() {
  text='' count=0 before_file=''
  for word; do
    count=$((count + 1)) length=$((length + ${#word}))
    case $word in
      buildcfg-bundle-*[!0-9]*) text="$text \"\${$count}\"" ;;
      buildcfg-bundle-?*) text="$text \$bundle_${word##*-}" ;;
      buildcfg-response-file) before_file=$text text='' ;;
      *) text="$text \"\${$count}\"" ;;
    esac
  done
  IFS=$separator
  # What came in a response file goes back into one only if the system might refuse its length.
  if [ -n "$before_file" ] && [ "$length" -gt 500000 ] && [ -z "$BUILDCFG_DRY_RUN" ] &&
    [ "$mode" != check ]; then
    response_file=${TMPDIR:-/tmp}/buildcfg.$$.rsp
    trap 'rm -f "$response_file"' EXIT
    trap 'exit 1' HUP INT TERM
    (set -C && eval "printf '%s\n' $text" |
      sed "s/[\\\\\"'[:space:]]/\\\\&/g; s/^\$/''/" >"$response_file") || exit
    text=" \"@\$response_file\""
  fi
  eval "$action $before_file $text"
  exit
}

# Where a response file must be removed afterwards, the command cannot take the shell's place.
finish() {
  [ -n "$response_file" ] || run "$@"
  "$@"
}

# For buildcfg verify-link-lines.
record_command() {
  [ -z "$verifier" ] || printf '%s\0' "$PWD" "$@" buildcfg-end >>"$folder/link-commands"
}

words='' previous='' objects='' after_object=n bundles=0 length=0 opened='' response_file=''
sources='' output=''
tool=cc links='' all_static='' seen_nvcc='' under_nvcc='' names_toolkit='' action=finish
case $1 in ld | ld.* | */ld | */ld.* | *-ld | *-ld.*) tool=ld ;; esac
[ "$mode" = ld ] && tool=ld
gather "$@"
case $mode in
  compile-*) links=no ;;
  cc) [ -z "$sources" ] || links=${links:-yes} ;;
  ld) ;;
  # CMake also sends ar and ranlib this way.
  *) [ -n "$output" ] || links=no sources='' ;;
esac

case $uses_cuda:$tool:$links$under_nvcc$names_toolkit in
  :* | *:cc:no) ;;
  *) . "$folder/cuda.sh" ;;
esac
[ "$tool" = ld ] || . "$folder/host.sh"
[ -z "$project_knows_width$BUILDCFG_HAS_PROJECT_FILE$BUILDCFG_TRIAL$BUILDCFG_DRY_RUN" ] ||
  doubts_width=''
case $doubts_width:$links:$mode:$archive_uses_blas in
  yes:yes:*) . "$folder/width.sh" ;;
  yes:no:link:yes) . "$folder/width.sh" && check_archive_width "$@" ;;
esac
[ "$links" != yes ] || . "$folder/link.sh"
[ "$mode" != check ] || action=record_command
pass unbundle
