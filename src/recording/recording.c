#include "recording/recording.h"

#include "platform/hash.h"
#include "platform/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum { N_REMEMBERED = 1 << 16, ALIGNMENT = 8, LARGEST_RECORD = 1 << 20 };
enum { BATCH_SIZE = 1 << 14 };
static const char MARK[3] = {'\x89', 'p', 'R'};

typedef struct {
  char mark[sizeof MARK];
  uint8_t type;
  uint32_t size;
  uint64_t check;
} heading;

struct recording {
  int file;
  /* A write beyond the limit on file sizes would kill the process. */
  rlim_t most_bytes;
  atomic_bool is_cut;
  _Atomic pthread_t batching; /* the thread whose records are held, or 0 */
  size_t n_held;
  char held[BATCH_SIZE];
  _Atomic uint64_t recent[N_REMEMBERED];
};

/* The path may be that of a descriptor which has come to mean something else.
 */
static int open_file(const char *path) {
#ifdef __linux__
  if (path == NULL) {
    const int file = memfd_create("pbdPAPI", MFD_CLOEXEC);
    (void)fchmod(file, S_IRUSR | S_IWUSR);
    return file;
  }
#endif
  struct stat about;
  char start[sizeof MARK];
  const int file =
      path != NULL && stat(path, &about) == 0 && S_ISREG(about.st_mode)
          ? open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
          : -1;
  if (file < 0 || about.st_size == 0 ||
      (pread(file, start, sizeof start, 0) == sizeof start &&
       memcmp(start, MARK, sizeof MARK) == 0))
    return file;
  close(file);
  errno = EINVAL;
  return -1;
}

/* Only the pages that are used cost anything. */
recording *recording_open(const char *path) {
  recording *const self = pages_open(sizeof *self);
  if (self == NULL)
    return NULL;
  struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  (void)getrlimit(RLIMIT_FSIZE, &limit);
  self->most_bytes = limit.rlim_cur;
  self->file = open_file(path);
  if (self->file >= 0 && fcntl(self->file, F_SETFL, O_APPEND) == 0)
    return self;
  const int error = errno;
  recording_close(self);
  errno = error;
  return NULL;
}

void recording_close(recording *self) {
  if (self == NULL)
    return;
  if (self->file >= 0)
    close(self->file);
  pages_close(self, sizeof *self);
}

int recording_descriptor(const recording *self) {
  return self->file;
}

/* All its writers share its mode, and a recording has no use for this bit. */
void recording_seal(const recording *self) {
  if (self != NULL)
    (void)fchmod(self->file, S_IRWXU);
}

bool recording_is_sealed(const recording *self) {
  struct stat about;
  return fstat(self->file, &about) != 0 || (about.st_mode & S_IRWXU) == S_IRWXU;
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

/* `id` is the first field, which need not lie beside the rest. */
static uint64_t check_of(const heading *head, const void *id,
                         const void *rest) {
  uint64_t first;
  memcpy(&first, id, sizeof first);
  return hash_word(hash_word(head->type, first),
                   hash_bytes(rest, head->size - sizeof first));
}

/* Others may be writing at this very moment. */
static bool has_room(const recording *self, size_t size) {
  struct stat about;
  return self->most_bytes == RLIM_INFINITY ||
         (fstat(self->file, &about) == 0 &&
          (rlim_t)about.st_size + size < self->most_bytes / 8 * 7);
}

static void write_parts(recording *self, const struct iovec parts[], int n,
                        size_t size) {
  if (!has_room(self, size) || writev(self->file, parts, n) != (ssize_t)size)
    self->is_cut = true;
}

static void write_held(recording *self) {
  if (self->n_held > 0 && !self->is_cut)
    write_parts(self, &(struct iovec){self->held, self->n_held}, 1,
                self->n_held);
  self->n_held = 0;
}

void recording_begin_batch(recording *self) {
  self->batching = pthread_self();
}

void recording_end_batch(recording *self) {
  write_held(self);
  self->batching = 0;
}

static void append(recording *self, record_type type, const void *id,
                   const void *rest, size_t rest_size) {
  static const char zeros[ALIGNMENT];
  if (self == NULL || self->is_cut)
    return;
  heading head = {.type = (uint8_t)type,
                  .size = (uint32_t)(sizeof(double) + rest_size)};
  memcpy(head.mark, MARK, sizeof MARK);
  head.check = check_of(&head, id, rest);
  const struct iovec parts[] = {{&head, sizeof head},
                                {(void *)id, sizeof(double)},
                                {(void *)rest, rest_size},
                                {(void *)zeros, padding_of(head.size)}};
  const size_t size = sizeof head + head.size + padding_of(head.size);
  const bool is_batching = pthread_equal(self->batching, pthread_self());
  if (is_batching && size > BATCH_SIZE - self->n_held)
    write_held(self);
  if (!is_batching || size > BATCH_SIZE) {
    write_parts(self, parts, 4, size);
    return;
  }
  for (int i = 0; i < 4; i++) {
    memcpy(self->held + self->n_held, parts[i].iov_base, parts[i].iov_len);
    self->n_held += parts[i].iov_len;
  }
}

void record_bytes(recording *self, record_type type, const void *bytes,
                  size_t size) {
  append(self, type, bytes, (const char *)bytes + sizeof(double),
         size - sizeof(double));
}

void record(recording *self, record_type type, const double *fields, size_t n) {
  record_bytes(self, type, fields, n * sizeof *fields);
}

static record_id record_once(recording *self, record_type type,
                             const void *bytes, size_t size) {
  const record_id id = as_record_id(hash_bytes(bytes, size));
  const double field = (double)id;
  if (recording_lacks(self, type, id))
    append(self, type, &field, bytes, size);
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

/* A writer that was killed may have left half a record amid those of others. */
static size_t whole_size(const char *bytes, size_t left, heading *head) {
  memcpy(head, bytes, sizeof *head);
  const char *const id = bytes + sizeof *head;
  return memcmp(head->mark, MARK, sizeof MARK) == 0 &&
                 head->size >= sizeof(double) && head->size <= LARGEST_RECORD &&
                 head->size <= left - sizeof *head &&
                 head->check == check_of(head, id, id + sizeof(double))
             ? sizeof *head + head->size + padding_of(head->size)
             : 0;
}

bool recording_visit(int file, int64_t size, record_visitor *visit,
                     void *data) {
  enum { REACH = LARGEST_RECORD + 64, ROOM = 2 * REACH, MOST_FALSE = 4096 };
  char *const bytes = malloc(ROOM);
  int n_false = 0;
  bool goes_on = bytes != NULL;
  for (int64_t start = 0; goes_on && start < size;) {
    const ssize_t got =
        pread(file, bytes, size - start < ROOM ? (size_t)(size - start) : ROOM,
              start);
    const size_t held = got > 0 ? (size_t)got : 0;
    const size_t end = held == ROOM ? REACH : held;
    size_t at = 0;
    while (goes_on && at < end && at + sizeof(heading) <= held) {
      heading head;
      const size_t whole = whole_size(bytes + at, held - at, &head);
      if (whole == 0)
        n_false += memcmp(head.mark, MARK, sizeof MARK) == 0;
      goes_on = n_false < MOST_FALSE &&
                (whole == 0 || head.type >= N_RECORD_TYPES ||
                 visit((record_type)head.type, bytes + at + sizeof head,
                       head.size, data));
      at += whole > 0 ? whole : 1;
    }
    start = held == ROOM ? start + (int64_t)at : size;
  }
  free(bytes);
  return bytes != NULL;
}
