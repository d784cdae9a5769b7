/* Loads each library in turn, and prints the answer of the first after each. */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

int main(int count, char **paths) {
  int (*answer)(void) = 0;
  alarm(20);
  for (int i = 1; i < count; i++) {
    void *library = dlopen(paths[i], RTLD_NOW);
    if (!library) return puts(dlerror()), 1;
    if (!answer) answer = dlsym(library, "answer");
    printf("%d\n", answer());
  }
  return 0;
}
