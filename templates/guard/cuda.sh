# Builds with the profile's toolkit and for the profile's GPUs. Read by edit.sh.

# Another toolkit's folders stay, since they may hold more, but the profile's come before them.
fit_toolkit() {
  for word; do
    case $previous$word in
      -I | -isystem | -L) previous=$word && continue ;;
      -I* | -isystem*)
        other=${word#-I} && other=${other#-isystem} && other=${other#=}
        # gcc searches every -I folder before a system one, which the profile's may be already.
        if gives_way "$other" cuda_runtime_api.h "$toolkit_include"; then
          [ "$toolkit_include" = /usr/include ] || keep -isystem "$toolkit_include" -isystem "$other"
          previous=''
          continue
        fi
        ;;
      -L*) gives_way "${word#-L}" libcudart.so "$toolkit_library" && keep "-L$toolkit_library" ;;
      "$seen_nvcc")
        if [ "$tool" = nvcc ] && [ "$word" != "$nvcc" ]; then
          case $word in */guarded-nvcc/nvcc) ;; *)
            [ "$word" -ef "$nvcc" ] || say nvcc "$nvcc runs in place of $word, because it is the profile's toolkit."
            ;;
          esac
          word=$nvcc
        fi
        ;;
    esac
    [ -z "$previous" ] || keep "$previous"
    previous=''
    keep "$word"
  done
}

gives_way() { # FOLDER FILE OWN-FOLDER
  [ -n "$3" ] && in_other_toolkit "$1" "$2" || return
  say "toolkit-$2" "$3 is searched before $1, which belongs to another CUDA toolkit."
  return 0
}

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
        *:both:no) keep "-gencode=arch=compute_$code,code=lto_$code" "-gencode=arch=compute_$code,code=sm_$code" ;;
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

fit_gpus() {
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
}

fit_nvcc_options() {
  for word; do
    case $previous=$word in
      -cudart=none | --cudart=none | *=-cudart=none | *=--cudart=none) runtime='' ;;
      -cudart=* | --cudart=*) word=${runtime:-$word} ;;
      *=-cudart=* | *=--cudart=*) word=-cudart=${runtime:-${word#*=}} ;;
      -compress-mode=[bds][aei]* | --compress-mode=[bds][aei]*) word=${compression:-$word} ;;
      *=-compress-mode=[bds][aei]* | *=--compress-mode=[bds][aei]*) word=--compress-mode=${compression:-${word#*=}} ;;
    esac
    case $word in
      -cudart* | --cudart*) runtime_named=yes ;;
      -dc | -dw | -dlink | -lib | -ptx | -cubin | -fatbin | -cuda | -optix-ir | -ltoir | --device-[cwl]* | --lib | \
        --ptx | --cubin | --fatbin | --cuda | --compile | --preprocess | --optix-ir | --ltoir | --generate-*dependencies)
        links=no
        ;;
    esac
    previous=$word
    keep "$word"
  done
  [ "$links" != yes ] || [ -n "$runtime_named" ] || [ -z "$runtime" ] || keep "-cudart=$runtime"
}

# An nvcc that is called by its full path passes no shim, but it calls the host compiler.
check_unguarded_nvcc() {
  for word; do
    case $word in
      -D__CUDACC_VER_MAJOR__=*) release=${word#*=} ;;
      -D__CUDACC_VER_MINOR__=*) release=$release.${word#*=} ;;
    esac
    keep "$word"
  done
  if [ -n "$toolkit_promised" ] && [ "${release:-$toolkit_version}" != "$toolkit_version" ]; then
    stop toolkit-mismatch "the project runs the nvcc of CUDA $release by its full path, but the profile's toolkit is $toolkit_version (cuda.version)." \
      "Make the project's variable for nvcc say plain nvcc, as in: make NVCC=nvcc."
  fi
}

if [ "$tool" = nvcc ]; then
  if [ -z "$nvcc" ] && [ -n "$toolkit_wanted" ] && [ -n "$sources" ]; then
    stop toolkit-mismatch "the project runs $seen_nvcc, but the profile needs CUDA $toolkit_wanted, and no such nvcc was found." \
      "Name the toolkit's folder with cuda.root."
  fi
  [ -z "$nvcc" ] || [ -n "$toolkit_promised" ] || nvcc=$seen_nvcc
  case $nvcc in nvcc | '') nvcc=$seen_nvcc ;; esac
  without "$PATH" guarded-nvcc
  export PATH="$others" BUILDCFG_NVCC_IS_GUARDED=1
  runtime=$cudart runtime_named=''
  pass fit_nvcc_options
  [ -z "$sources$output" ] || keep_list "$nvcc_flags"
elif [ -n "$under_nvcc" ] && [ -z "$BUILDCFG_NVCC_IS_GUARDED" ]; then
  release=''
  pass check_unguarded_nvcc
fi
pass fit_toolkit
case $tool:$sources$output in nvcc:?* | clang:?*)
  [ -z "$real_gpus$ptx_gpus" ] || fit_gpus
  note_use gpu "GPU code${gpus:+ for $gpus}"
  case $output in *.fatbin) record_output ;; esac
  ;;
esac
