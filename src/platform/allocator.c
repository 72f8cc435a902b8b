#include "platform/allocator.h"

#include <math.h>
#include <stdlib.h>

void settle_allocator(void) {
  /* glibc files at most 10,000 blocks for each request. */
  for (int request = 0; request < 100; request++) {
    void *volatile block = malloc(100000);
    free(block);
  }
}

#if defined(__linux__) && defined(__GLIBC__)

#include <link.h>
#include <malloc.h>

static uint64_t code_start, code_size = UINT64_MAX;

double allocator_spare_bytes(void) {
#if __GLIBC_PREREQ(2, 33)
  return (double)mallinfo2().fordblks;
#else
  return NAN;
#endif
}

static int find_code(struct dl_phdr_info *info, size_t size, void *unused) {
  (void)size;
  (void)unused;
  for (int i = 0; i < info->dlpi_phnum; i++) {
    const uint64_t start = info->dlpi_addr + info->dlpi_phdr[i].p_vaddr;
    if (info->dlpi_phdr[i].p_type == PT_LOAD &&
        (uintptr_t)malloc_trim - start < info->dlpi_phdr[i].p_memsz) {
      code_start = start;
      code_size = info->dlpi_phdr[i].p_memsz;
    }
  }
  return 0;
}

void allocator_locate(void) {
  (void)dl_iterate_phdr(find_code, NULL);
}

bool allocator_may_be_at(uint64_t address) {
  return address == 0 || address - code_start < code_size;
}

#else

double allocator_spare_bytes(void) {
  return NAN;
}

void allocator_locate(void) {}

bool allocator_may_be_at(uint64_t address) {
  (void)address;
  return true;
}

#endif
