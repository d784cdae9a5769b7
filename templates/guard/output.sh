# Runs a link, and checks what it made. Read by link.sh.

# One assembly file without a stack note gives the result an executable stack, which glibc 2.41
# refuses to load. Code that asks for one, as nested functions may, would crash without it.
protect_stack() {
  is_waived exec-stack "$output" && return
  case $(LC_ALL=C readelf -lW "$output" 2>/dev/null) in *GNU_STACK*' RWE '*) ;; *) return 0 ;; esac
  if (action='readelf -SW' && pass keep_inputs && pass unbundle) 2>/dev/null |
    grep -q 'note.GNU-stack.* X '; then
    say stack "$output keeps its executable stack, because its code asks for one."
    return 0
  fi
  say stack "$output is linked with -z noexecstack, because one of its inputs has no stack note."
  if [ "$tool" = ld ]; then "$@" -z noexecstack; else "$@" -Xlinker -z -Xlinker noexecstack; fi
}

keep_inputs() {
  for word; do
    case $word in -*) ;; *.o | *.a | buildcfg-bundle-*) keep "$word" ;; esac
  done
}

# A shared library links even if it calls functions that went away with a swapped library.
refuse_imports() { # PATTERN RULE CAUSE WAY-OUT
  is_waived "$2" "$output" && return
  # nm takes many times as long, since it loads the compilers' plugins.
  symbol=$(LC_ALL=C readelf --dyn-syms -W "$output" 2>/dev/null | grep -Em1 " GLOBAL .* UND $1")
  [ -n "$symbol" ] || return 0
  rm -f -- "$output"
  stop "$2" "$output calls ${symbol##* UND }, which $3." "$4"
}

# A file that fails is removed, so that the next build fails too.
verify_output() {
  set -- "$verifier" verify --profile "$folder/profile.toml" --build-tree -- "$output"
  if report=$("$@" 2>&1); then
    case $report in *warning*) printf '%s\n' "$report" >&2 ;; esac
  else
    printf '%s\n' "$report" >&2
    rm -f -- "$output"
    exit 1
  fi
}

link() {
  [ -z "$BUILDCFG_DRY_RUN" ] || run "$@"
  "$@" || exit
  output=${output:-a.out} words=$command_words
  [ -f "$output" ] && [ -z "$BUILDCFG_TRIAL" ] || exit 0
  [ -n "$stack_asked" ] || protect_stack "$@" || exit
  [ -z "$other_runtime" ] || refuse_imports '(__kmpc|kmpc?)_' openmp-runtime \
    "only $other_runtime has, but openmp.runtime gives it GNU's" \
    "Choose the compiler's own OpenMP in the project's options, or use --openmp intel or llvm."
  [ "$openmp" != none ] || refuse_imports '(GOMP|__kmpc|omp)_' openmp-runtime \
    "needs an OpenMP runtime, but openmp.runtime is none" \
    "Turn the project's OpenMP off, or name a runtime."
  case $swapped in *buildcfg_blas*)
    refuse_imports "$other_blas_functions" blas-vendor \
      "belongs to another BLAS than that of blas.vendor" \
      "Choose the profile's BLAS in the project's options, or change blas.vendor."
    ;;
  esac
  case $doubts_width:$blas_width_known:$swapped in yes:yes:* | yes:*buildcfg_blas*)
    check_width
    ;;
  esac
  record_output
  [ "$mode" != verify ] || verify_output
}
