# Builds for the profile's CPU, and adds the flags that each compile needs. Read by edit.sh.

# Whether a flag must go. Those that the project sets for single files stay, since it may choose
# among such files at run time. A flag for the whole project comes first on the command line.
is_unfit() {
  case $1 in -march=native* | -mcpu=native* | -x[Hh]ost) ;; *)
    rest=${project_cpu_flags#*";$1;"}
    if [ "$rest" = "$project_cpu_flags" ] || ! exceeds_cpu "$1"; then
      case $1 in -march=* | -mcpu=*) cpu_chosen=yes ;; esac
      return 1
    fi
    project_cpu_flags="${project_cpu_flags%%";$1;"*};$rest"
    ;;
  esac
  say "cpu$1" "$1 is left out, because system.cpu is $cpu."
}

fit_cpu() {
  for word; do
    case $previous$word in
      # nvcc takes several flags in one word, so an unfit one is replaced there.
      -Xcompiler* | --compiler-options* | *-Xcompiler=* | *--compiler-options=*)
        flags=${word#-Xcompiler=} IFS=$punctuation
        for flag in ${flags#--compiler-options=}; do
          case $flag in -m* | -x[Hh]ost)
            is_unfit "$flag" && word=${word%%"$flag"*}${cpu_flags%%;*}${word#*"$flag"}
            ;;
          esac
        done
        ;;
      *) case $word in -m* | -x[Hh]ost) is_unfit "$word" && continue ;; esac ;;
    esac
    case $word in -Xcompiler | --compiler-options) previous=$word ;; *) previous='' ;; esac
    keep "$word"
  done
}

keep_for_host() { # LIST
  IFS=';'
  for flag in $1; do
    if [ "$tool" = nvcc ]; then keep "-Xcompiler=$flag"; else keep "$flag"; fi
  done
}

cpu_chosen='' project_cpu_flags=";$project_cpu_flags;"
[ -z "$cpu_flags" ] || pass fit_cpu
case $mode in compile-*) sources=${sources:-yes} ;; esac
if [ -n "$sources" ]; then
  [ -n "$cpu_chosen" ] || keep_for_host "$cpu_flags"
  keep_for_host "$compile_flags"
  [ "$mode" != cc ] || keep_list "$blas_flags"
fi
