int cuInit(unsigned flags);

int start(void) { return cuInit(0); }
