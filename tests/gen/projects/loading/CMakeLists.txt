# Driver calls made while a library loads, in targets that are hardened by their own options.
cmake_minimum_required(VERSION 3.16)
project(loading C)
add_library(joins SHARED joins.c)
target_link_libraries(joins PRIVATE cuda nvidia-ml pthread)
add_executable(host host.c)
target_link_libraries(host PRIVATE dl)

# The C library's start files carry no marks on many systems, so this library does without them.
add_library(hardened SHARED hardened.c)
target_compile_options(hardened PRIVATE ${HARDEN})
target_link_options(hardened PRIVATE -nostartfiles ${INSIST})
target_link_libraries(hardened PRIVATE cuda nvidia-ml)
install(TARGETS joins host hardened DESTINATION lib)
