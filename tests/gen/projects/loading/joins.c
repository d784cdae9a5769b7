/* A constructor that waits for a thread, which makes the library's first driver calls. */
#include <pthread.h>

int cuInit(unsigned flags);
int nvmlInit_v2(void);

static int result;

static void *start(void *unused) {
  result = 1000 * cuInit(0) + nvmlInit_v2();
  return 0;
}

__attribute__((constructor(101))) static void start_and_join(void) {
  pthread_t thread;
  pthread_create(&thread, 0, start, 0);
  pthread_join(thread, 0);
}

int answer(void) { return result; }
