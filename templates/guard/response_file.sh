# Passes the words of the response file $1 to `gather`. Read by edit.sh.

if ! grep -q "[\\\"']" "$1"; then
  IFS=$separator
  # shellcheck disable=SC2046
  gather $(sed 's/^[[:space:]]*//; /^$/d' "$1" | tr -s '[:space:]' "$separator")
  return 0
fi

parsed='' partial='' quote='' started=''
IFS=$separator
for piece in $(tr '[:space:]' "$separator" <"$1"); do
  [ -n "$started$piece" ] || continue
  escaped=''
  while :; do
    case $piece in *[\\\"\']*) ;; *) partial=$partial$piece && break ;; esac
    plain=${piece%%[\\\"\']*}
    partial=$partial$plain piece=${piece#"$plain"}
    case $quote$piece in
      "$quote"\\) escaped=yes ;;
      "$quote"\\*) piece=${piece#?} && partial=$partial${piece%"${piece#?}"} ;;
      "$piece") quote=${piece%"${piece#?}"} ;;
      "$quote$quote"*) quote='' ;;
      *) partial=$partial${piece%"${piece#?}"} ;;
    esac
    piece=${piece#?}
  done
  if [ -n "$quote$escaped" ]; then
    partial="$partial " started=yes
    continue
  fi
  parsed=$parsed$partial$separator partial='' started=''
  # Short strings are quick to append to.
  if [ ${#parsed} -ge 500 ]; then
    IFS=$separator
    # shellcheck disable=SC2086
    gather $parsed
    parsed='' partial='' quote='' started=''
  fi
done
IFS=$separator
# shellcheck disable=SC2086
gather $parsed
parsed='' partial='' quote='' started=''
return 0
