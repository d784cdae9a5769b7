# Read this file into a shell to guard the builds that it starts, whatever their build system.

case $PATH in "$buildcfg_folder"/guarded-*) ;; *)
  PATH=$buildcfg_folder/guarded-nvcc:$PATH
  # In a cross build, these commands may also make tools for the builder itself.
  if [ -z "$buildcfg_is_cross_build" ]; then
    export PATH="$buildcfg_folder/guarded-compilers:$PATH"
    export COMPILER_PATH="$buildcfg_folder/guarded-linkers${COMPILER_PATH:+:$COMPILER_PATH}"
    export CMAKE_TOOLCHAIN_FILE="$buildcfg_folder/child.cmake"
  fi
  ;;
esac

# Runs one of CMake's custom commands, which may call nvcc by its full path.
buildcfg_command() {
  case $1 in
    */nvcc) /bin/sh "$buildcfg_folder/guard.sh" cc "$@" ;;
    *=*) env "$@" ;;
    env | */env | *ccache | */cmake)
      case " $* " in
        *' -E env '*'/nvcc '* | *env' '*=*'/nvcc '* | *ccache' '*'/nvcc '*)
          /bin/sh "$buildcfg_folder/guard.sh" cc "$@"
          ;;
        *) "$@" ;;
      esac
      ;;
    *) "$@" ;;
  esac
}
