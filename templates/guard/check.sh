# The first step of a CMake build. It judges the generated link commands before anything is
# compiled, and tells what the build uses.
#
#   check.sh ninja PROGRAM BUILD-FILE
#   check.sh make FILE-THAT-LISTS-TARGET-FOLDERS

folder=${0%/*}
. "$folder/found.sh"
. "$folder/table.sh"
record=${BUILDCFG_RECORD:-$folder}
rm -f "$folder/link-commands" "$folder/used/"*

# Reads commands, and gives each link to the guard as a response file, so that no shell runs them.
check_links() {
  launcher='guard\.sh" (link|verify):[0-9a-f]* '
  sed -nE "/$launcher/{ s/.*$launcher//; s/ && .*//; p; }" |
    while IFS= read -r link; do
      printf '%s\n' "$link" >"$folder/link.rsp"
      /bin/sh "$folder/guard.sh" check "@$folder/link.rsp" || exit
    done
}

# Tells the guard of the machine flags that each of the compile commands in a file has.
find_common_cpu_flags() {
  for flag in $(head -n 1 "$1" | grep -Eo ' -m[a-z][-+=.a-z0-9_]*' | sort -u); do
    case ";$project_cpu_flags;" in *";$flag;"*) continue ;; esac
    sed 's/$/ /' "$1" | grep -qvF " $flag " ||
      printf '%s\n' "project_cpu_flags=\$project_cpu_flags';$flag'"
  done >"$folder/common_cpu_flags.sh"
}

builds_gpu_code=''
gpu_command='[/ "]nvcc(_wrapper)?"? |\.cu\.o|--cuda-gpu-arch|-arch=sm_'
if [ "$1" = ninja ]; then
  "$2" -f "$3" -t commands >"$folder/commands" || exit
  check_links <"$folder/commands" || exit
  grep -Eq "$gpu_command" "$folder/commands" && builds_gpu_code=yes
  grep -E 'guard\.sh" compile-(C|CXX|Fortran) ' "$folder/commands" >"$folder/compiles"
else
  : >"$folder/compiles"
  while IFS= read -r target; do
    [ ! -f "$target/link.txt" ] || (cd "$target/../.." && check_links <"$target/link.txt") || exit
    grep -Eqs "$gpu_command" "$target/build.make" "$target/flags.make" && builds_gpu_code=yes
    grep -Es '^(C|CXX|Fortran)_FLAGS =' "$target/flags.make" >>"$folder/compiles"
  done <"$2"
fi
[ -z "$cpu_flags" ] || find_common_cpu_flags "$folder/compiles"
rm -f "$folder/commands" "$folder/compiles"

[ -z "$builds_gpu_code" ] || printf '%s\n' "GPU code${gpus:+ for $gpus}" >"$record/used/gpu"
uses=$(cat "$record/used/"* 2>/dev/null | sort -u | sed '$!s/$/; /' | tr -d '\n')
[ -z "$uses" ] || printf 'buildcfg: this build uses %s.\n' "$uses"

warn_unused() { # WHAT KEY
  echo "buildcfg: warning: the profile sets $2, but nothing in this build $1." \
    "Turn on the project's own option for it." >&2
}
if [ -z "$may_use_more" ]; then
  [ -z "$gpus" ] || [ -n "$builds_gpu_code" ] || warn_unused 'compiles GPU code' cuda.gpus
  [ -z "$blas_name" ] || [ -e "$record/used/blas" ] || [ -n "$archive_uses_blas" ] ||
    warn_unused 'links a BLAS' blas.vendor
fi

if [ -n "$verifier" ] && [ -f "$folder/link-commands" ]; then
  exec "$verifier" verify-link-lines --profile "$folder/profile.toml" --linker "$linker" \
    --library-folders "$compiler_library_folders" "$folder/link-commands"
fi
