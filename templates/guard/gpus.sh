# Makes a command of nvcc or clang build for the profile's GPUs. Read by cuda.sh.

# Notes the targets in the value of one option, such as arch=compute_80,code=[sm_80,compute_80].
note_targets() {
  IFS="=[]$punctuation"
  for target in $1; do
    case $target in
      arch | code | '') continue ;;
      sm_*) asked_real="$asked_real ${target#sm_}" ;;
      lto_*) asked_real="$asked_real ${target#lto_}" lto=yes ;;
    esac
    case $target in *_*[0-9][af]) special=yes ;; *) ordinary=yes ;; esac
    case $target in *_*) target=sm_${target#*_} ;; esac
    case "$asked," in *" $target,"*) ;; *) asked="${asked:+$asked,} $target" ;; esac
  done
}

# Takes the GPU options out, and learns what the command makes.
read_gpus() {
  for word; do
    case $previous in -arch | --gpu-architecture | -code | --gpu-code | -gencode | --generate-code)
      note_targets "$word"
      previous=''
      continue
      ;;
    esac
    previous=$word
    case $word in
      -arch | --gpu-architecture | -code | --gpu-code | -gencode | --generate-code) continue ;;
      -arch=* | --gpu-architecture=* | -code=* | --gpu-code=* | -gencode=* | --generate-code=* | \
        --cuda-gpu-arch=* | --offload-arch=sm_*)
        note_targets "${word#*=}"
        continue
        ;;
      --no-cuda-include-ptx=* | --cuda-include-ptx=*) continue ;;
      # With -gencode, nvcc wants this asked for target by target.
      -dlto | --dlink-time-opt) [ -n "$sources" ] && lto=both && continue ;;
      -ptx | --ptx | -cubin | --cubin | -optix-ir | --optix-ir | -ltoir | --ltoir) one_target=yes ;;
      *.ptx | *.cubin) [ "$word" = "$output" ] || one_target=yes ;;
    esac
    keep "$word"
  done
}

# Sets `codes` to the real code for one of the profile's GPUs. Code that the project builds for
# that GPU alone (90a), or for its family (100f), serves it as well and may use more of it.
codes_for() {
  codes=''
  for target in $asked_real; do
    case $1:$target in
      *[af]:*) ;;
      "$target:$target" | *:"$1"a) codes="$codes $target" ;;
      *:"${1%?}"?f) [ "${target%f}" -le "$1" ] && codes="$codes $target" ;;
    esac
  done
  codes=${codes:-$1}
}

keep_gpus() {
  built='' differs=''
  IFS=' '
  for gpu in $real_gpus; do
    codes_for "$gpu"
    for code in $codes; do
      case "$built " in *" $code "*) continue ;; esac
      built="$built $code"
      case "$asked_real " in *" $code "*) ;; *) differs=yes ;; esac
      case $tool:$lto:$links in
        clang:*) keep "--cuda-gpu-arch=sm_$code" ;;
        *:yes:no) keep "-gencode=arch=compute_$code,code=lto_$code" ;;
        *:both:no) keep "-gencode=arch=compute_$code,code=[sm_$code,lto_$code]" ;;
        *) keep "-gencode=arch=compute_$code,code=sm_$code" ;;
      esac
    done
  done
  [ "$tool" = nvcc ] || keep --no-cuda-include-ptx=all
  for code in $ptx_gpus; do
    case $tool in
      clang) keep "--cuda-gpu-arch=sm_$code" "--cuda-include-ptx=sm_$code" ;;
      *) keep "-gencode=arch=compute_$code,code=compute_$code" ;;
    esac
  done
  for code in $asked_real; do
    case "$built " in *" $code "*) ;; *) differs=yes ;; esac
  done
  if [ -n "$differs" ] && [ -n "$asked" ]; then
    say gpus "GPU code is built for $gpus, as cuda.gpus says. The project asked for$asked."
  fi
}

# Whether the project's own GPUs are meant for this command.
has_own_gpus() {
  [ -n "$special" ] && [ -z "$ordinary" ] && return
  case $asked in '' | *native* | *all*) return 1 ;; esac
  [ -n "$one_target" ] && return
  IFS=$separator
  for source in $sources; do
    is_waived gpu-coverage "$source" && return
  done
  return 1
}

original=$words asked='' asked_real='' special='' ordinary='' one_target='' lto=''
pass read_gpus
case $lto:$original in yes:*[=,[]sm_*) [ -z "$sources" ] || lto=both ;; esac
if has_own_gpus; then
  words=$original
elif [ -n "$one_target" ]; then
  # PTX for the oldest GPU serves them all.
  gpu=${real_gpus:-$ptx_gpus}
  keep "-arch=sm_${gpu%% *}"
else
  keep_gpus
fi
