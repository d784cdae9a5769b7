/* nvml.h renames this call to a version that an older driver lacks. */
#include <nvml.h>

int processes(void) {
  unsigned count = 0;
  return nvmlDeviceGetComputeRunningProcesses(0, &count, 0);
}
