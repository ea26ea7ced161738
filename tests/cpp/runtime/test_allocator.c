// An allocator library as a user would write one, and some that misbehave.
#include <stdlib.h>

size_t calls = 0, held_bytes = 0;

void* counting_alloc(size_t size, int device, void* stream) {
  (void)device, (void)stream;
  ++calls;
  held_bytes += size;
  return malloc(size);
}

void counting_free(void* pointer, size_t size, void* stream) {
  (void)stream;
  held_bytes -= size;
  free(pointer);
}

void* null_alloc(size_t size, int device, void* stream) {
  (void)size, (void)device, (void)stream;
  return NULL;
}

void* odd_alloc(size_t size, int device, void* stream) {
  return (char*)counting_alloc(size + 4, device, stream) + 4;
}

void odd_free(void* pointer, size_t size, void* stream) {
  counting_free((char*)pointer - 4, size + 4, stream);
}
