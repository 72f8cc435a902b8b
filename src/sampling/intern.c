#include "sampling/intern.h"

#include "platform/hash.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { N_BUCKETS = 1 << 13, MOST_STRINGS = 1 << 20, ALIGNMENT = 8 };

typedef struct {
  uint32_t start, size;
  int next; /* in its bucket */
} entry;

struct intern_table {
  _Atomic int n;
  _Atomic size_t used;
  size_t room;
  _Atomic int buckets[N_BUCKETS];
  entry entries[MOST_STRINGS + 1];
  _Alignas(ALIGNMENT) char bytes[];
};

intern_table *intern_open(size_t room) {
  intern_table *const self = malloc(sizeof *self + room);
  if (self != NULL) {
    memset(self, 0, offsetof(intern_table, entries));
    self->room = room;
  }
  return self;
}

void intern_close(intern_table *self) {
  free(self);
}

int intern(intern_table *self, const void *bytes, size_t size) {
  _Atomic int *const bucket =
      &self->buckets[hash_bytes(bytes, size) % N_BUCKETS];
  for (int number = *bucket; number != 0; number = self->entries[number].next) {
    const entry *const one = &self->entries[number];
    if (one->size == size && memcmp(self->bytes + one->start, bytes, size) == 0)
      return number;
  }
  const size_t start =
      atomic_fetch_add(&self->used, size + ALIGNMENT - size % ALIGNMENT);
  if (start + size > self->room || self->n >= MOST_STRINGS)
    return 0;
  const int number = ++self->n;
  if (number > MOST_STRINGS)
    return 0;
  memcpy(self->bytes + start, bytes, size);
  entry *const added = &self->entries[number];
  *added = (entry){(uint32_t)start, (uint32_t)size, *bucket};
  for (int first = added->next;
       !atomic_compare_exchange_weak(bucket, &first, number);)
    added->next = first;
  return number;
}

int intern_count(const intern_table *self) {
  return self == NULL ? 0 : self->n < MOST_STRINGS ? self->n : MOST_STRINGS;
}

const void *interned(const intern_table *self, int number, size_t *size) {
  *size = self->entries[number].size;
  return self->bytes + self->entries[number].start;
}
