#include "platform/safe_read.h"

#ifdef __linux__

#include "platform/process_facts.h"

#include <pthread.h>
#include <sys/uio.h>
#include <unistd.h>

static memory_source own = {.file = -1};
static int n_users;

bool memory_read(const memory_source *from, uint64_t address, void *copy,
                 size_t size) {
  if (from == NULL)
    from = &own;
  if (from->file >= 0)
    return pread(from->file, copy, size, (off_t)address) == (ssize_t)size;
  const struct iovec to = {copy, size};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const struct iovec part = {(void *)(uintptr_t)address, size};
  return process_vm_readv(from->process, &to, 1, &part, 1, 0) == (ssize_t)size;
}

bool safe_read(uint64_t address, void *copy, size_t size) {
  return memory_read(&own, address, copy, size);
}

/* Many containers forbid process_vm_readv(), and a program with capabilities
 * may not open its own memory. */
bool memory_open(memory_source *self, pid_t process, uint64_t known) {
  char copy;
  *self = (memory_source){process, -1};
  if (memory_read(self, known, &copy, 1))
    return true;
  self->file = open_proc(process, 0, "mem");
  return self->file >= 0 && memory_read(self, known, &copy, 1);
}

void memory_close(memory_source *self) {
  if (self->file >= 0)
    close(self->file);
  *self = (memory_source){.file = -1};
}

bool safe_read_open(void) {
  char copy;
  n_users++;
  if (own.process == getpid())
    return safe_read((uintptr_t)&own, &copy, 1);
  memory_close(&own);
  return memory_open(&own, getpid(), (uintptr_t)&own);
}

void safe_read_close(void) {
  if (--n_users == 0)
    memory_close(&own);
}

/* The kernel maps nothing else this near to the top of the first stack. Asking
 * for that one means reading the whole map of the process. */
void own_stack(uint64_t *start, uint64_t *end) {
  static const uint64_t REACH = UINT64_C(64) << 20;
  static void *low;
  static size_t size;
  pthread_attr_t attributes;
  if ((uintptr_t)__builtin_frame_address(0) - (uintptr_t)low >= size &&
      pthread_getattr_np(pthread_self(), &attributes) == 0) {
    (void)pthread_attr_getstack(&attributes, &low, &size);
    (void)pthread_attr_destroy(&attributes);
  }
  *end = (uintptr_t)low + size;
  *start = *end - (size < REACH ? size : REACH);
}

/* An aligned piece never reaches into another page. */
__attribute__((no_sanitize_address)) static uint8_t
peep_byte(peephole *self, uint64_t address) {
  if (address >= self->plain_start && address < self->plain_end)
    return *(const uint8_t *)address; // NOLINT(performance-no-int-to-ptr)
  const uint64_t start = address - address % PEEPHOLE_SIZE;
  if (!self->held || start != self->start) {
    self->start = start;
    self->held = memory_read(self->from, start, self->bytes, PEEPHOLE_SIZE);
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

void own_stack(uint64_t *start, uint64_t *end) {
  *start = *end = 0;
}

#endif
