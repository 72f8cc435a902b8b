#include "platform/safe_read.h"

#ifdef __linux__

#include <fcntl.h>
#include <pthread.h>
#include <sys/uio.h>
#include <unistd.h>

static pid_t process;
static int memory_file = -1;
static int n_users;

bool safe_read(uint64_t address, void *copy, size_t size) {
  if (memory_file >= 0)
    return pread(memory_file, copy, size, (off_t)address) == (ssize_t)size;
  const struct iovec to = {copy, size};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const struct iovec from = {(void *)(uintptr_t)address, size};
  return process_vm_readv(process, &to, 1, &from, 1, 0) == (ssize_t)size;
}

static void close_memory_file(void) {
  if (memory_file >= 0)
    close(memory_file);
  memory_file = -1;
}

/* Many containers forbid process_vm_readv(), and a program with capabilities
 * may not open its own memory. */
bool safe_read_open(void) {
  pid_t copy;
  if (process != getpid())
    close_memory_file();
  process = getpid();
  n_users++;
  if (memory_file < 0 && !safe_read((uintptr_t)&process, &copy, sizeof copy))
    memory_file = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
  return safe_read((uintptr_t)&process, &copy, sizeof copy);
}

void safe_read_close(void) {
  if (--n_users == 0)
    close_memory_file();
}

/* The kernel maps nothing else this near to the top of the first stack. */
void own_stack(uint64_t *start, uint64_t *end) {
  static const uint64_t REACH = UINT64_C(64) << 20;
  pthread_attr_t attributes;
  void *low = NULL;
  size_t size = 0;
  if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
    (void)pthread_attr_getstack(&attributes, &low, &size);
    (void)pthread_attr_destroy(&attributes);
  }
  *end = (uintptr_t)low + size;
  *start = *end - (size < REACH ? size : REACH);
}

/* An aligned piece never reaches into another page. */
static uint8_t peep_byte(peephole *self, uint64_t address) {
  const uint64_t start = address - address % PEEPHOLE_SIZE;
  if (!self->held || start != self->start) {
    self->start = start;
    self->held = safe_read(start, self->bytes, PEEPHOLE_SIZE);
    self->failed = !self->held;
  }
  return self->held ? self->bytes[address - start] : 0;
}

uint64_t peep(peephole *self, uint64_t address, int size) {
  uint64_t value = 0;
  for (int i = 0; i < size && !self->failed; i++)
    value |= (uint64_t)peep_byte(self, address + (uint64_t)i) << (8 * i);
  return self->failed ? 0 : value;
}

#else

bool safe_read_open(void) {
  return false;
}

void safe_read_close(void) {}

#endif
