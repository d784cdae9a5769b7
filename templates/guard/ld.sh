# Stands in for the linker of a compiler that passed no shim. Read by each file in guarded-linkers/.

set -f
IFS=:
# gcc puts the folders of its own programs into COMPILER_PATH.
for entry in $COMPILER_PATH $PATH; do
  case $entry in */guarded-linkers | */guarded-linkers/) continue ;; esac
  if [ -f "$entry/${0##*/}" ] && [ -x "$entry/${0##*/}" ]; then
    set -- ld "$entry/${0##*/}" "$@"
    . "$folder/guard.sh"
  fi
done
printf '%s: not found\n' "${0##*/}" >&2
exit 127
