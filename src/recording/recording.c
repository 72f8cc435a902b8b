#include "recording/recording.h"

#include "platform/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

enum { N_REMEMBERED = 1 << 16, ALIGNMENT = 8 };

typedef struct {
  uint32_t type, size;
} heading;

struct recording {
  int file;
  /* A write beyond the limit on file sizes would kill the process. */
  uint64_t most_bytes;
  _Atomic uint64_t bytes;
  atomic_bool is_cut;
  _Atomic uint64_t recent[N_REMEMBERED];
};

recording *recording_open(void) {
#ifdef __linux__
  recording *const self = calloc(1, sizeof *self);
  if (self == NULL)
    return NULL;
  struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  (void)getrlimit(RLIMIT_FSIZE, &limit);
  self->most_bytes = limit.rlim_cur;
  self->file = memfd_create("pbdPAPI", MFD_CLOEXEC);
  if (self->file >= 0 && fcntl(self->file, F_SETFL, O_APPEND) == 0)
    return self;
  free(self);
#else
  errno = ENOSYS;
#endif
  return NULL;
}

void recording_close(recording *self) {
  if (self != NULL)
    close(self->file);
  free(self);
}

bool recording_lacks(recording *self, record_type type, record_id id) {
  const uint64_t key = hash_word(type, id);
  return self != NULL &&
         atomic_exchange_explicit(&self->recent[key % N_REMEMBERED], key,
                                  memory_order_relaxed) != key;
}

static size_t padding_of(size_t size) {
  return -size % ALIGNMENT;
}

static void append(recording *self, record_type type, const void *first,
                   size_t first_size, const void *rest, size_t rest_size) {
  static const char zeros[ALIGNMENT];
  if (self == NULL || self->is_cut)
    return;
  const heading head = {type, (uint32_t)(first_size + rest_size)};
  const struct iovec parts[] = {{(void *)&head, sizeof head},
                                {(void *)first, first_size},
                                {(void *)rest, rest_size},
                                {(void *)zeros, padding_of(head.size)}};
  const size_t size = sizeof head + head.size + padding_of(head.size);
  if (atomic_fetch_add(&self->bytes, size) + size > self->most_bytes ||
      writev(self->file, parts, 4) != (ssize_t)size)
    self->is_cut = true;
}

void record(recording *self, record_type type, const double *fields, size_t n) {
  append(self, type, fields, n * sizeof *fields, "", 0);
}

static record_id record_once(recording *self, record_type type,
                             const void *bytes, size_t size) {
  const record_id id = as_record_id(hash_bytes(bytes, size));
  const double field = (double)id;
  if (recording_lacks(self, type, id))
    append(self, type, &field, sizeof field, bytes, size);
  return id;
}

record_id record_items(recording *self, record_type type, const double *items,
                       size_t n) {
  return n == 0 ? 0 : record_once(self, type, items, n * sizeof *items);
}

record_id record_text(recording *self, const char *text, size_t size) {
  return record_once(self, RECORD_text, text, size);
}

bool recording_is_cut(const recording *self) {
  return self->is_cut;
}

bool recording_visit(const recording *self, record_visitor *visit, void *data) {
  const off_t end = lseek(self->file, 0, SEEK_END);
  if (end <= 0)
    return end == 0;
  const size_t size = (size_t)end;
  char *const bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, self->file, 0);
  if (bytes == MAP_FAILED)
    return false;
  for (size_t at = 0; at + sizeof(heading) <= size;) {
    heading head;
    memcpy(&head, bytes + at, sizeof head);
    at += sizeof head;
    if (head.size > size - at || head.type >= N_RECORD_TYPES)
      break;
    visit((record_type)head.type, bytes + at, head.size, data);
    at += head.size + padding_of(head.size);
  }
  (void)munmap(bytes, size);
  return true;
}
