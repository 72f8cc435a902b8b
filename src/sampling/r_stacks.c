#include "sampling/r_stacks.h"

#ifdef __linux__

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

/* One stack and the names of all files fit the pipe, so R never waits. */
enum { PIPE_SIZE = 1 << 18, TEXT_ROOM = 64 << 20, FILE_ROOM = 1 << 20 };

/* From 4.3 on, R writes nothing for a stack that is too long for its buffer. */
static const char TOO_DEEP[] = "\"<deep stack>\" ";

static struct {
  bool is_open;
  int pipe;
  char path[40];
  char *text;
  intern_table *texts, *files;
  FILE *stream;
  void (*write_stack)(int); /* R's handler of SIGPROF */
  struct sigaction old_action;
  bool displaced;
} self;

bool rprof_is_running(void) {
  struct itimerval timer;
  return getitimer(ITIMER_PROF, &timer) == 0 &&
         (timer.it_interval.tv_sec != 0 || timer.it_interval.tv_usec != 0);
}

bool r_stacks_displaced(void) {
  struct sigaction now;
  if (self.write_stack != NULL && !self.displaced)
    self.displaced = sigaction(SIGPROF, NULL, &now) != 0 ||
                     now.sa_handler != self.write_stack || rprof_is_running();
  return self.displaced;
}

const char *r_stacks_open(failure *why) {
  r_stacks_close();
  int ends[2];
  if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) {
    (void)fail_out_of_descriptors(why);
    return NULL;
  }
  close(ends[1]);
  self.is_open = true;
  self.pipe = ends[0];
  (void)snprintf(self.path, sizeof self.path, "/proc/self/fd/%d", self.pipe);
  (void)sigaction(SIGPROF, NULL, &self.old_action);
  self.text = malloc(PIPE_SIZE + 1);
  self.texts = intern_open(TEXT_ROOM);
  self.files = intern_open(FILE_ROOM);
  if (self.text == NULL || self.texts == NULL || self.files == NULL)
    (void)fail_out_of_memory(why);
  else if (fcntl(self.pipe, F_SETPIPE_SZ, PIPE_SIZE) < 0)
    (void)fail(why, STATUS_RESOURCE, NO_EVENT,
               "the kernel refused a pipe for its samples (%s)",
               strerror(errno));
  else
    return self.path;
  r_stacks_close();
  return NULL;
}

static bool is_our_pipe(int descriptor) {
  struct stat ours;
  struct stat theirs;
  return fstat(self.pipe, &ours) == 0 && fstat(descriptor, &theirs) == 0 &&
         ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

/* R 4.2 writes through a buffered stream, which must be flushed after each
 * stack. The C library chains each stream to the one opened before it. */
static FILE *find_stream(void) {
  FILE *found = NULL;
#ifdef __GLIBC__
  FILE *const newest = fopen("/dev/null", "re");
  if (newest == NULL)
    return NULL;
  for (FILE *one = newest->_chain; one != NULL && !found; one = one->_chain)
    if (is_our_pipe(fileno(one)))
      found = one;
  (void)fclose(newest);
#endif
  return found;
}

static ssize_t read_written(void) {
  if (self.stream != NULL)
    (void)fflush(self.stream);
  const ssize_t size = read(self.pipe, self.text, PIPE_SIZE);
  self.displaced |= size == 0; /* R has closed its end */
  self.text[size > 0 ? size : 0] = '\0';
  return size < 0 && errno == EAGAIN ? 0 : size > 0 ? size : -1;
}

status r_stacks_start(failure *why) {
  const struct itimerval never = {{0, 0}, {0, 0}};
  (void)setitimer(ITIMER_PROF, &never, NULL);
  struct sigaction profiler;
  (void)sigaction(SIGPROF, NULL, &profiler);
  if (profiler.sa_handler == SIG_DFL || profiler.sa_handler == SIG_IGN)
    return fail(why, STATUS_UNAVAILABLE, NO_EVENT, "Rprof() did not start");
  self.stream = find_stream();
  if (read_written() <= 0) /* the heading */
    return fail(why, STATUS_UNAVAILABLE, NO_EVENT,
                "Rprof() holds back what it writes; R 4.3 or later does not");
  self.write_stack = profiler.sa_handler;
  return STATUS_OK;
}

/* The figures on memory, as in ":1:2:3:4:", mark the start of a stack, even of
 * an empty one. Gives what follows them, or NULL. */
static const char *after_mark(const char *text) {
  for (int i = 0; i < 4; i++) {
    if (*text != ':')
      return NULL;
    text += 1 + strspn(text + 1, "0123456789");
  }
  return *text == ':' ? text + 1 : NULL;
}

/* Files that are new come first, as "#File 3: name". A name may hold a line
 * break. Each is kept with its number, which makes it distinct. */
static const char *take_files(const char *text) {
  while (strncmp(text, "#File ", 6) == 0) {
    const char *end = strchr(text, '\n');
    while (end != NULL && end[1] != '\0' && after_mark(end + 1) == NULL &&
           strncmp(end + 1, "#File ", 6) != 0)
      end = strchr(end + 1, '\n');
    if (end == NULL)
      break;
    (void)intern(self.files, text, (size_t)(end - text));
    text = end + 1;
  }
  return text;
}

int r_stacks_take(void) {
  if (self.write_stack == NULL || r_stacks_displaced())
    return 0;
  self.write_stack(SIGPROF);
  if (read_written() < 0)
    return 0;
  const char *const rest = take_files(self.text);
  if (*rest == '\0')
    return intern(self.texts, TOO_DEEP, strlen(TOO_DEEP));
  const char *const stack = after_mark(rest);
  const size_t size = stack == NULL ? 0 : strlen(stack);
  if (size == 0 || stack[size - 1] != '\n')
    return 0;
  return intern(self.texts, stack, size - 1);
}

static bool starts_entry(const char *text, size_t at) {
  return at == 0 || (text[at - 1] == ' ' &&
                     (text[at] == '"' || (at > 1 && text[at - 2] == '"')));
}

/* A text has the innermost call first, so the two share its end. */
int r_stacks_common(int first, int second, const char *leaf) {
  if (first == 0 || second == 0)
    return second;
  size_t size_a;
  size_t size_b;
  const char *const a = interned(self.texts, first, &size_a);
  const char *const b = interned(self.texts, second, &size_b);
  size_t shared = 0;
  for (size_t n = 1;
       n <= size_a && n <= size_b && a[size_a - n] == b[size_b - n]; n++)
    if (starts_entry(a, size_a - n) && starts_entry(b, size_b - n))
      shared = n;
  const size_t size = strlen(leaf);
  memcpy(self.text, leaf, size + 1);
  memcpy(self.text + size, a + size_a - shared, shared);
  return intern(self.texts, self.text, size + shared);
}

const intern_table *r_stacks_texts(void) {
  return self.texts;
}

const intern_table *r_stacks_files(void) {
  return self.files;
}

void r_stacks_close(void) {
  if (!self.is_open)
    return;
  if (!self.displaced)
    (void)sigaction(SIGPROF, &self.old_action, NULL);
  close(self.pipe);
  free(self.text);
  intern_close(self.texts);
  intern_close(self.files);
  memset(&self, 0, sizeof self);
}

#else

bool rprof_is_running(void) {
  return false;
}

const intern_table *r_stacks_texts(void) {
  return NULL;
}

const intern_table *r_stacks_files(void) {
  return NULL;
}

#endif
