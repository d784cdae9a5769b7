cmake_minimum_required(VERSION 3.17)
project(gpuinfo C)

find_package(CUDAToolkit REQUIRED)

add_executable(gpuinfo gpuinfo.c)
target_link_libraries(gpuinfo PRIVATE CUDA::nvml)
# Resolve every call at start-up, as Python does for the libraries that it imports.
target_link_options(gpuinfo PRIVATE LINKER:-z,now)
install(TARGETS gpuinfo)
