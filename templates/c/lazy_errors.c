/* What a call returns where the driver, or the function, is missing. */

static int no_driver(void) { return @no_driver@; }
static int no_function(void) { return @no_function@; }

static const char *describe(int error) {
  return error == 0               ? "no error"
         : error == @no_driver@   ? "no NVIDIA driver: @soname@ could not be loaded"
         : error == @no_function@ ? "the NVIDIA driver is too old or too new for this function"
                                  : "unknown error";
}

static int cuda_error_string(int error, const char **text) {
  *text = describe(error);
  return 0;
}

static int cuda_error_name(int error, const char **name) {
  *name = error == 0               ? "CUDA_SUCCESS"
          : error == @no_driver@   ? "CUDA_ERROR_NO_DEVICE"
          : error == @no_function@ ? "CUDA_ERROR_NOT_FOUND"
                                   : "CUDA_ERROR_UNKNOWN";
  return 0;
}

static void *stand_in(const char *name, int has_driver) {
  if (strcmp(name, "nvmlErrorString") == 0) return (void *)describe;
  if (strcmp(name, "cuGetErrorString") == 0) return (void *)cuda_error_string;
  if (strcmp(name, "cuGetErrorName") == 0) return (void *)cuda_error_name;
  return has_driver ? (void *)no_function : (void *)no_driver;
}
