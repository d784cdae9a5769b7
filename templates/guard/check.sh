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
  sed -n -E '/guard\.sh" (link|verify) /{ s/.*guard\.sh" (link|verify) //; s/ && .*//; p; }' | while IFS= read -r link; do
    printf '%s\n' "$link" >"$folder/link.rsp"
    /bin/sh "$folder/guard.sh" check "@$folder/link.rsp" || exit
  done
}

gpu_command='[/ "]nvcc(_wrapper)?"? |\.cu\.o|--cuda-gpu-arch|-arch=sm_'
if [ "$1" = ninja ]; then
  "$2" -f "$3" -t commands >"$folder/commands" || exit
  check_links <"$folder/commands" || exit
  grep -Eq "$gpu_command" "$folder/commands" && builds_gpu_code=yes
  rm -f "$folder/commands"
else
  while IFS= read -r target; do
    [ ! -f "$target/link.txt" ] || (cd "$target/../.." && check_links <"$target/link.txt") || exit
    grep -Eqs "$gpu_command" "$target/build.make" "$target/flags.make" && builds_gpu_code=yes
  done <"$2"
fi

[ -z "$builds_gpu_code" ] || printf '%s\n' "GPU code${gpus:+ for $gpus}" >"$record/used/gpu"
uses=$(cat "$record/used/"* 2>/dev/null | sort -u | sed '$!s/$/; /' | tr -d '\n')
[ -z "$uses" ] || printf 'buildcfg: this build uses %s.\n' "$uses"

warn_unused() { # WHAT KEY
  printf "buildcfg: warning: the profile sets %s, but nothing in this build %s. Turn on the project's own option for it.\n" "$2" "$1" >&2
}
if [ -z "$may_use_more" ]; then
  [ -z "$gpus" ] || [ -n "$builds_gpu_code" ] || warn_unused 'compiles GPU code' cuda.gpus
  [ -z "$blas_name" ] || [ -e "$record/used/blas" ] || [ -n "$archive_uses_blas" ] || warn_unused 'links a BLAS' blas.vendor
fi

if [ -n "$verifier" ] && [ -f "$folder/link-commands" ]; then
  exec "$verifier" verify-link-lines --profile "$folder/profile.toml" --linker "$linker" \
    --library-folders "$compiler_library_folders" "$folder/link-commands"
fi
