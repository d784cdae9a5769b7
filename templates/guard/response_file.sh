# Passes the words of a response file to `gather`. Read by edit.sh, which has put the file into
# `text` with `separator` for each space.

parsed='' partial='' quote='' started='' count=0
IFS=$separator
for piece in $text; do
  if [ -z "$started" ]; then
    case $piece in
      '') continue ;;
      \"*[\\\"]*\" | *\'*) ;;
      \"*\") piece=${piece#\"} && piece=${piece%\"} ;;
    esac
  fi
  escaped=''
  while :; do
    plain=${piece%%[\\\"\']*}
    partial=$partial$plain
    [ "$plain" = "$piece" ] && break
    piece=${piece#"$plain"}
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
  if [ ${#parsed} -ge 1000 ]; then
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
