int cuInit(unsigned flags);
int nvmlInit_v2(void);

int answer(void) { return 1000 * cuInit(0) + nvmlInit_v2(); }
