#include <nvml.h>
#include <stdio.h>

int main(void) {
  nvmlDevice_t gpu;
  unsigned int node;
  if (nvmlInit() != NVML_SUCCESS || nvmlDeviceGetHandleByIndex(0, &gpu) != NVML_SUCCESS) {
    puts("There is no GPU.");
  } else if (nvmlDeviceGetNumaNodeId(gpu, &node) != NVML_SUCCESS) {
    puts("GPU 0 is on an unknown NUMA node.");
  } else {
    printf("GPU 0 is on NUMA node %u.\n", node);
  }
  return 0;
}
