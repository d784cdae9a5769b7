# Builds with the profile's CUDA toolkit. Read by edit.sh.

# Another toolkit's folders stay, since they may hold more, but the profile's come before them.
fit_toolkit() {
  for word; do
    case $previous$word in
      -I | -isystem | -L) previous=$word && continue ;;
      -I* | -isystem*)
        other=${word#-I} && other=${other#-isystem} && other=${other#=}
        # gcc searches every -I folder before a system one, which the profile's may be already.
        if gives_way "$other" cuda_runtime_api.h "$toolkit_include"; then
          [ "$toolkit_include" = /usr/include ] ||
            keep -isystem "$toolkit_include" -isystem "$other"
          previous=''
          continue
        fi
        ;;
      -L*) gives_way "${word#-L}" libcudart.so "$toolkit_library" && keep "-L$toolkit_library" ;;
      "$seen_nvcc")
        if [ "$tool" = nvcc ] && [ "$word" != "$nvcc" ]; then
          case $word in */guarded-nvcc/nvcc) ;; *)
            [ "$word" -ef "$nvcc" ] ||
              say nvcc "$nvcc runs in place of $word, because it is the profile's toolkit."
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

# The toolkit's libraries, named by a path into another toolkit.
fit_toolkit_library() {
  in_other_toolkit "${argument%/*}" libcudart.so ||
    in_other_toolkit "${argument%/*}/.." libcudart.so || return
  for entry in "$toolkit_library/lib$library.$kind" "$folder/lib/lib$library.$kind"; do
    if [ -e "$entry" ]; then
      say toolkit-library "$argument becomes $entry, because it belongs to another CUDA toolkit."
      put "$entry"
      replaced=yes
      return
    fi
  done
}

note_toolkit_library() {
  swapped="$swapped toolkit "
  case $library.$kind:$cudart in
    cudart*:shared) ;;
    cuda.* | nvidia-ml.* | cudart*:static | *.a:*) return ;;
    *)
      [ -e "$toolkit_library/lib$library.so" ] || [ -e "$folder/findable/lib$library.so" ] || return
      ;;
  esac
  swapped="$swapped shared-toolkit "
}

# Sets the CUDA runtime's linkage and the compression, and learns whether nvcc links.
fit_nvcc_options() {
  for word; do
    case $previous in -cudart | --cudart | -compress-mode | --compress-mode)
      word=$previous=$word
      ;;
    esac
    previous=$word
    case $word in
      -cudart | --cudart | -compress-mode | --compress-mode) continue ;;
      -cudart=none | --cudart=none) runtime_named=yes ;;
      -cudart=* | --cudart=*) runtime_named=yes word=-cudart=${cudart:-${word#*=}} ;;
      -compress-mode=none | --compress-mode=none) ;;
      -compress-mode=* | --compress-mode=*) word=--compress-mode=${compression:-${word#*=}} ;;
      -dc | -dw | -dlink | -lib | -ptx | -cubin | -fatbin | -cuda | -optix-ir | -ltoir | \
        --device-[cw] | --device-link | --lib | --ptx | --cubin | --fatbin | --cuda | --compile | \
        --preprocess | --optix-ir | --ltoir | --generate-*dependencies)
        links=no
        ;;
    esac
    keep "$word"
  done
  [ "$links" != yes ] || [ -n "$runtime_named" ] || [ -z "$cudart" ] || keep "-cudart=$cudart"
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
    stop toolkit-mismatch \
      "the project runs nvcc $release by its full path, but cuda.version is $toolkit_version." \
      "Make the project's variable for nvcc say plain nvcc, as in: make NVCC=nvcc."
  fi
}

if [ "$tool" = nvcc ]; then
  if [ -z "$nvcc" ] && [ -n "$toolkit_wanted" ] && [ -n "$sources" ]; then
    stop toolkit-mismatch \
      "the project runs $seen_nvcc, but no nvcc of CUDA $toolkit_wanted was found." \
      "Name the toolkit's folder with cuda.root."
  fi
  # Where the profile promises no toolkit, the project may name its own.
  case $toolkit_promised:$seen_nvcc in :*/*) nvcc=$seen_nvcc ;; esac
  nvcc=${nvcc:-$seen_nvcc}
  without "$PATH" guarded-nvcc
  export PATH="$others" BUILDCFG_NVCC_IS_GUARDED=1
  runtime_named=''
  pass fit_nvcc_options
  [ -z "$sources$output" ] || keep_list "$nvcc_flags"
elif [ -n "$under_nvcc" ] && [ -z "$BUILDCFG_NVCC_IS_GUARDED" ]; then
  release=''
  pass check_unguarded_nvcc
fi
pass fit_toolkit
case $tool:$sources$output in nvcc:?* | clang:?*)
  [ -z "$real_gpus$ptx_gpus" ] || . "$folder/gpus.sh"
  note_use gpu "GPU code${gpus:+ for $gpus}"
  case $output in *.fatbin) record_output ;; esac
  ;;
esac
