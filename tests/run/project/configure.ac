dnl Like hwloc, this drops NVML and says little if its link test fails.
AC_INIT([probe], [1])
AC_PROG_CC
AC_CHECK_LIB([nvidia-ml], [nvmlInit_v2])
AC_CHECK_LIB([cuda], [cuInit])
AC_CONFIG_FILES([configured.mk])
AC_OUTPUT
