/* A C program that links the recorder alone. It prints whether its range was recorded. */
#include <stdio.h>

#include "glassine/recorder.h"

int main(void) {
  const uint32_t outer = glassine_range_start("load", "io");
  const uint32_t crossing = glassine_range_start("decode", NULL);
  glassine_mark("half way", "io");
  glassine_range_end(outer);
  glassine_range_end(crossing);
  glassine_mark(NULL, NULL);
  glassine_end_step();
  printf("%d\n", outer != 0);
  return 0;
}
