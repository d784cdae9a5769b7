# Keeps a compile's folder and command under the name of what it makes, for width.sh.
# Read by guard.sh, only if the BLAS has 64-bit integers.

note_compile() { # OUTPUT COMMAND...
  case $1 in conftest* | /dev/*) return ;; /*) note=$1 ;; *) note=$PWD/$1 ;; esac
  note=${BUILDCFG_RECORD:-$folder}/compiled$note.command
  shift
  [ -d "${note%/*}" ] || mkdir -p "${note%/*}"
  printf '%s\n' "$PWD" "$@" >"$note"
}

is_source() {
  case $1 in *.[cCfF] | *.cc | *.cpp | *.cxx | *.cu | *.[fF][0-9][0-9]) ;; *) return 1 ;; esac
}

# Without -o, one command may compile several sources, and each gets a note of its own.
note_one_source() { # SOURCE COMMAND...
  chosen=$1
  shift
  for each; do
    shift
    if [ "$each" = "$chosen" ] || ! is_source "$each"; then set -- "$@" "$each"; fi
  done
  chosen=${chosen##*/}
  note_compile "${chosen%.*}.o" "$@"
}

made='' previous='' has_source=''
for word; do
  [ "$previous" != -o ] || made=$word
  is_source "$word" && has_source=yes
  previous=$word
done
case $mode:$has_source:$made in
  compile-*:*:?* | cc:yes:?*) note_compile "$made" "$@" ;;
  cc:yes:) for word; do is_source "$word" && note_one_source "$word" "$@"; done ;;
esac
