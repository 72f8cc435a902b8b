#include "platform/safe_read.h"

#ifdef __linux__

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

static pid_t process;
static int memory_file = -1;

bool safe_read(uint64_t address, void *copy, size_t size) {
  if (memory_file >= 0)
    return pread(memory_file, copy, size, (off_t)address) == (ssize_t)size;
  const struct iovec to = {copy, size};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const struct iovec from = {(void *)(uintptr_t)address, size};
  return process_vm_readv(process, &to, 1, &from, 1, 0) == (ssize_t)size;
}

/* Many containers forbid process_vm_readv(), and a program with capabilities
 * may not open its own memory. */
bool safe_read_open(void) {
  pid_t copy;
  safe_read_close();
  process = getpid();
  if (!safe_read((uintptr_t)&process, &copy, sizeof copy))
    memory_file = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
  return safe_read((uintptr_t)&process, &copy, sizeof copy);
}

void safe_read_close(void) {
  if (memory_file >= 0)
    close(memory_file);
  memory_file = -1;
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

#endif
