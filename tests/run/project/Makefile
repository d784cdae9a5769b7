# The ways in which hand-written Makefiles find a toolkit and a BLAS.
CUDAPATH ?= /usr/local/cuda
SHARED = -shared -fPIC

libstart.so: start.c
	$(CC) $(SHARED) $< -o $@ -lcuda $(MORE)

libprobe.so: probe.c
	$(CC) $(SHARED) -I$(CUDAPATH)/include $< -o $@ -L$(CUDAPATH)/lib64/stubs -lnvidia-ml

libkernel.so: kernel.cu
	$(CUDAPATH)/bin/nvcc -shared -Xcompiler -fPIC -arch=sm_75 $< -o $@

libdot.so: dot.c
	$(CC) $(SHARED) `pkg-config --cflags cblas` $< -o $@ `pkg-config --libs cblas`
