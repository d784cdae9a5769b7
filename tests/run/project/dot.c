/* A dot product through CBLAS, with a result that shows whether the integer width is right. */
#include <cblas.h>

int wrong_numbers(void) {
  double x[] = {1, 2, 3};
  return cblas_ddot(3, x, 1, x, 1) != 14;
}
