#include "rstack/own_process.h"

#include "platform/pages.h"
#include "platform/safe_read.h"

#if defined(__linux__) && defined(__LP64__)

#include "platform/faults.h"
#include "platform/import_hook.h"
#include "rstack/contexts.h"

#include <dlfcn.h>
#include <link.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_FLAGS = 4096, SEARCH_READS = 1 << 20 };

typedef address_range range;

static struct {
  r_process process;
  range data; /* R's own variables */
  r_address heap_start;
  range heap, stack, protections; /* what may be read directly just now */
  int (*is_collecting)(void);
  r_address flags[MOST_FLAGS]; /* the integers that were 1 */
  int n_flags;
  const void *garbage;
} self;

static bool holds(range in, r_address at, size_t size) {
  return at >= in.start && at < in.end && size <= in.end - at;
}

/* The sanitizers would object to reading around other functions' variables. */
__attribute__((no_sanitize_address)) static bool
read_own(void *unused, r_address at, void *copy, size_t size) {
  (void)unused;
  if (holds(self.heap, at, size) || holds(self.data, at, size) ||
      holds(self.protections, at, size))
    memcpy(copy, (const void *)at, size);
  else if (holds(self.stack, at, size) && (at | size) % 8 == 0)
    for (size_t i = 0; i < size; i += 8) {
      const uint64_t word = *(const volatile uint64_t *)(at + i);
      memcpy((char *)copy + i, &word, sizeof word);
    }
  else
    return safe_read(at, copy, size);
  return true;
}

/* The C library learns of a smaller heap only after the kernel has made it so,
 * and under Valgrind the kernel tells of another heap. */
void own_process_begin(r_address stack_pointer) {
  const range stack = {self.process.stack_start, self.process.stack_end};
  if (holds(stack, stack_pointer, 1))
    self.stack = (range){stack_pointer, stack.end};
  r_address first = 0;
  int32_t n = 0;
  if (read_own(NULL, self.process.protections, &first, sizeof first) &&
      read_own(NULL, self.process.n_protections, &n, sizeof n))
    self.protections = (range){first, first + 8 * (uint64_t)n};
  if (stack_pointer == 0 || self.heap_start == 0)
    return;
  const r_address ends[] = {(r_address)sbrk(0), (r_address)syscall(SYS_brk, 0)};
  const r_address end = ends[ends[1] < ends[0]];
  if (end > self.heap_start) {
    self.heap = (range){self.heap_start, end};
    faults_forgive(self.heap.start, self.heap.end);
  }
}

void own_process_end(void) {
  self.heap = self.stack = (range){0};
  faults_stop_forgiving();
}

static r_address exported(const char *name) {
  return (r_address)dlsym(RTLD_DEFAULT, name);
}

uint64_t own_r_code(void) {
  return exported("Rf_eval");
}

static r_address exported_object(const char *name) {
  const r_address *const variable = dlsym(RTLD_DEFAULT, name);
  return variable == NULL ? 0 : *variable;
}

static int find_data(struct dl_phdr_info *info, size_t size, void *unused) {
  (void)size;
  (void)unused;
  for (int i = 0; i < info->dlpi_phnum; i++) {
    const ElfW(Phdr) *const segment = &info->dlpi_phdr[i];
    const r_address start = info->dlpi_addr + segment->p_vaddr;
    const range found = {(start + 7) / 8 * 8, start + segment->p_memsz};
    if (segment->p_type == PT_LOAD && holds(found, self.process.context, 8))
      self.data = found;
  }
  return self.data.end != 0;
}

/* NULL is the first object that R makes, at the end of a page of 8 kB. */
static void find_heap(void) {
  const r_address page = (r_address)sysconf(_SC_PAGESIZE);
  const r_address start = (exported_object("R_NilValue") - 8000) / page * page;
  const r_address end = (r_address)sbrk(0);
  if (start < end && msync((void *)start, end - start, MS_ASYNC) == 0)
    self.heap_start = start;
}

static void find_flags(void) {
  self.n_flags = 0;
  for (r_address at = self.data.start;
       holds(self.data, at, 4) && self.n_flags < MOST_FLAGS; at += 4)
    if (*(const volatile int *)at == 1)
      self.flags[self.n_flags++] = at;
}

/* Of the flags that have been cleared since, the nearest to a variable that is
 * declared beside it. */
static r_address cleared_flag(r_address near, r_address unwanted) {
  r_address best = 0;
  for (int i = 0; i < self.n_flags; i++) {
    const r_address at = self.flags[i];
    if (*(const volatile int *)at == 0 && at != unwanted &&
        llabs((int64_t)(at - near)) < llabs((int64_t)(best - near)))
      best = at;
  }
  return best;
}

static void find_variables(r_heap *heap, const r_context *running) {
  r_process *const r = &self.process;
  const r_address code = r_fetch(heap, running->function).body;
  const range stack = {r->stack_start, r->stack_end};
  for (r_address at = self.data.start; holds(self.data, at, 8); at += 8) {
    const r_address value = *(const volatile r_address *)at;
    if (value == code)
      r->bytecode = at;
    else if (value == running->promises && value != 0)
      r->promises = at;
    else if (holds(stack, value, 8) &&
             is_pc_in(heap, r_word(heap, value), code))
      r->pc = at;
  }
}

static r_process *describe(bool contexts_keep_pc) {
  memset(&self, 0, sizeof self);
  *(void **)&self.is_collecting = dlsym(RTLD_DEFAULT, "R_gc_running");
  r_process *const r = &self.process;
  *r = (r_process){.read = read_own,
                   .jump_buffer_size = sizeof(sigjmp_buf),
                   .contexts_keep_pc = contexts_keep_pc,
                   .global_env = exported_object("R_GlobalEnv"),
                   .base_namespace = exported_object("R_BaseNamespace"),
                   .namespaces = exported_object("R_NamespaceRegistry"),
                   .context = exported("R_GlobalContext"),
                   .protections = exported("R_PPStack"),
                   .n_protections = exported("R_PPStackTop")};
  own_stack(&r->stack_start, &r->stack_end);
  (void)dl_iterate_phdr(find_data, NULL);
  find_heap();
  return r;
}

r_secrets own_process_secrets(void) {
  const r_process *const r = &self.process;
  return (r_secrets){
      (int64_t)(r->promises - r->context), (int64_t)(r->bytecode - r->context),
      (int64_t)(r->pc - r->context), (int64_t)(r->in_bytecode - r->context),
      r->collecting == 0 ? 0 : (int64_t)(r->collecting - r->context)};
}

void own_process_adopt(bool contexts_keep_pc, const r_secrets *secrets) {
  apply_secrets(describe(contexts_keep_pc), secrets);
}

bool own_process_search(bool contexts_keep_pc) {
  const r_process *const r = describe(contexts_keep_pc);
  struct {
    r_heap heap;
    r_snapshot snapshot;
  } *const work = pages_open(sizeof *work);
  if (work == NULL)
    return false;
  work->heap.process = *r;
  work->heap.reads_left = SEARCH_READS;
  if (snapshot_take(&work->heap, &work->snapshot) && work->snapshot.n > 2)
    find_variables(&work->heap, &work->snapshot.contexts[work->snapshot.n - 2]);
  pages_close(work, sizeof *work);
  find_flags();
  return r->bytecode != 0 && r->promises != 0 && r->pc != 0;
}

bool own_process_search_uncompiled(void) {
  if (self.process.pc != 0)
    self.process.in_bytecode = cleared_flag(self.process.pc, 0);
  return self.process.in_bytecode != 0;
}

bool own_process_knows_collector(bool from_outside) {
  return self.process.collecting != 0 ||
         (self.is_collecting != NULL && !from_outside);
}

static void noting_free(void *memory) {
  if (memory == self.garbage && self.n_flags == 0)
    find_flags();
  free(memory);
}

bool own_process_search_collector(void (*collect)(void), const void *garbage) {
  import_hook hook;
  self.garbage = garbage;
  self.n_flags = 0;
  if (!import_hook_find(&hook, "Rf_allocVector3", "free") ||
      !import_hook_point(&hook, (uintptr_t)noting_free))
    return self.is_collecting != NULL;
  collect();
  (void)import_hook_point(&hook, hook.original);
  self.process.collecting = cleared_flag(self.process.n_protections,
                                         exported("R_interrupts_suspended"));
  return own_process_knows_collector(false);
}

const r_process *own_process(void) {
  return self.process.in_bytecode != 0 ? &self.process : NULL;
}

address_range own_process_data(void) {
  return self.data;
}

address_range own_process_heap(void) {
  return self.heap;
}

bool own_process_is_collecting(void) {
  return self.is_collecting != NULL
             ? self.is_collecting()
             : self.process.collecting != 0 &&
                   *(const volatile int *)self.process.collecting;
}

#else

uint64_t own_r_code(void) {
  return 0;
}

r_secrets own_process_secrets(void) {
  return (r_secrets){0};
}

void own_process_adopt(bool contexts_keep_pc, const r_secrets *secrets) {
  (void)contexts_keep_pc;
  (void)secrets;
}

bool own_process_search(bool contexts_keep_pc) {
  (void)contexts_keep_pc;
  return false;
}

bool own_process_search_uncompiled(void) {
  return false;
}

bool own_process_knows_collector(bool from_outside) {
  (void)from_outside;
  return false;
}

bool own_process_search_collector(void (*collect)(void), const void *garbage) {
  (void)collect;
  (void)garbage;
  return false;
}

const r_process *own_process(void) {
  return NULL;
}

bool own_process_is_collecting(void) {
  return false;
}

void own_process_begin(r_address stack_pointer) {
  (void)stack_pointer;
}

void own_process_end(void) {}

#endif
