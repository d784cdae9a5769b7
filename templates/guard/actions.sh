# The actions that table.sh names for a library. Read by link.sh.
#
# `argument` is what the project wrote. An action sets `replaced` if that must not stay.

refuse() { # RULE CAUSE WAY-OUT
  is_waived "$1" "$output" && return
  # A trial build that failed would only make CMake say that it found no BLAS.
  [ -n "$BUILDCFG_TRIAL" ] && [ "$1" = blas-integers ] && return
  stop "$1" "${output:-a.out} links $argument, but $2." "$3, or add a waiver of $1 for this file."
}

swap() { # NAME KEY
  case " $static_libraries " in *" $1 "*) linkage=static ;; *)
    linkage=shared
    if [ -n "$all_static" ]; then
      argument="$argument with -static"
      refuse static-choice "$2 gives it a shared library" \
        "Turn the project's static link off, change the profile"
      return
    fi
    ;;
  esac
  case $1 in
    buildcfg_blas)
      title=$buildcfg_blas_title
      [ -z "$by_gfortran" ] || title=${buildcfg_blas_gfortran_title:-$title}
      ;;
    cuda) title=$libcuda_title ;;
    nvidia-ml) title=$nvml_title ;;
    gomp) title="GNU's OpenMP runtime" ;;
    omp) title="LLVM's OpenMP runtime" ;;
    iomp5) title="Intel's OpenMP runtime" ;;
    *) title="the $linkage lib$1" ;;
  esac
  note_use "${1#buildcfg_}" "$title"
  case ";$own_files;-l$1;" in *";$argument;"*) ;; *)
    [ "$argument" -ef "$folder/findable/${argument##*/}" ] ||
      say "link-$1" "$argument becomes $title, because of $2."
    ;;
  esac
  replaced=yes
  [ "$last_swap" = "$1" ] && return
  last_swap=$1 swapped="$swapped $1 "
  case $1 in buildcfg_blas) [ -z "$by_gfortran" ] || set -- "$1$gfortran_suffix" ;; esac
  case $all_static:$tool:$1 in
    yes:*) put "-l:lib$1.so" ;;
    *:nvcc:*) put "-l$1" ;;
    # No layer of MKL names the others, so --as-needed would let some linkers drop them.
    *:buildcfg_blas*) put_in_state "-l$1" "$blas_is_layered" ;;
    *) put_in_state "-l$1" '' ;;
  esac
}

put_in_state() { # LIBRARY ALWAYS-NEEDED
  [ -z "$2$static_now" ] || put_options --push-state -Bdynamic ${2:+--no-as-needed}
  put "$1"
  [ -z "$2$static_now" ] || put_options --pop-state
}

swap_blas() {
  swap buildcfg_blas blas.vendor
  blas_width_known=yes
}

# A name such as -lblas usually means 32-bit integers.
swap_blas_if_wide() {
  narrow_blas=$argument
  [ -z "$blas_name" ] || swap buildcfg_blas blas.vendor
}

keep_wide_blas() {
  blas_width_known=yes
}

rename() { # NAME KEY
  say "link-$library" "$argument becomes lib$1, because of $2."
  put "${argument%"$library"*}$1${argument##*"$library"}"
  replaced=yes
}

drop() { # KEY
  say "link-$library" "$argument is left out, because of $1."
  replaced=yes
}

refuse_if_all_static() { # RULE CAUSE WAY-OUT
  [ -z "$all_static" ] || refuse "$@"
}

# GNU's runtime cannot serve code that was compiled for LLVM's or Intel's.
swap_for_libgomp() { # KEY
  other_runtime=$argument
  swap gomp "$1"
}

swap_runtime_of_mkl() {
  case $openmp_library in
    */libgomp*) swap_for_libgomp blas.vendor ;;
    */libomp*) swap omp blas.vendor ;;
  esac
}
