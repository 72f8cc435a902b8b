/* Reads a process's memory through the kernel, so that a wrong address is
 * an answer and not a fault. Reading is safe in a signal handler. */
#ifndef PBDPAPI_SAFE_READ_H
#define PBDPAPI_SAFE_READ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
  pid_t process;
  int file; /* its file of memory, where the system call is refused; or -1 */
} memory_source;

/* `known` is an address that is mapped there. False, with errno set, if the
 * system offers no way. */
bool memory_open(memory_source *self, pid_t process, uint64_t known);
void memory_close(memory_source *self);
/* NULL is this process, once safe_read_open() has been called. */
bool memory_read(const memory_source *from, uint64_t address, void *copy,
                 size_t size);

/* The same for this process. Each opening needs a closing. */
bool safe_read_open(void);
void safe_read_close(void);

bool safe_read(uint64_t address, void *copy, size_t size);

/* Where the calling thread's stack may lie. */
void own_stack(uint64_t *start, uint64_t *end);

/* Saves system calls where reads lie close together. Begin with `held` and
 * `failed` false. */
enum { PEEPHOLE_SIZE = 1024 };
typedef struct {
  const memory_source *from;
  uint64_t plain_start, plain_end; /* own memory that is sure to be there */
  bool held;
  bool failed; /* stays set once a read has failed */
  uint64_t start;
  uint8_t bytes[PEEPHOLE_SIZE];
} peephole;

/* The little-endian number of `size` bytes, up to 8; 0 on failure. */
uint64_t peep(peephole *self, uint64_t address, int size);

#endif
