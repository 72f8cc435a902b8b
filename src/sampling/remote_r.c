#include "sampling/remote_r.h"

#ifdef CAN_UNWIND

#include "platform/hash.h"
#include "platform/memory_map.h"
#include "rstack/bytecode.h"
#include "symbols/exports.h"

#include <errno.h>
#include <setjmp.h>
#include <stdlib.h>

static const uint64_t STACK_REACH = UINT64_C(64) << 20;

static bool read_remote(void *memory, r_address at, void *copy, size_t size) {
  remote_r *const self = memory;
  const uint64_t start = at - at % LINE_SIZE;
  if (at - start + size > LINE_SIZE)
    return memory_read(&self->memory, at, copy, size);
  const uint64_t place = hash_word(0, start) % N_LINES;
  if (self->lines[place].address != start ||
      self->lines[place].epoch != self->epoch) {
    self->lines[place].epoch = 0;
    if (!memory_read(&self->memory, start, self->lines[place].bytes, LINE_SIZE))
      return false;
    self->lines[place].address = start;
    self->lines[place].epoch = self->epoch;
  }
  memcpy(copy, self->lines[place].bytes + (at - start), size);
  return true;
}

void remote_r_refresh(remote_r *self) {
  self->epoch++;
}

static uint64_t word_at(remote_r *self, uint64_t at) {
  uint64_t word;
  return read_remote(self, at, &word, sizeof word) ? word : 0;
}

/* That primitive came with R 4.4, and so did the new contexts. */
static bool has_tail_calls(remote_r *self, uint64_t table) {
  enum { ENTRY_SIZE = 40, MOST_ENTRIES = 2000 };
  static const char wanted[] = "Tailcall";
  char name[sizeof wanted];
  for (uint64_t i = 0; i < MOST_ENTRIES &&
                       read_remote(self, word_at(self, table + i * ENTRY_SIZE),
                                   name, sizeof name);
       i++)
    if (memcmp(name, wanted, sizeof name) == 0)
      return true;
  return false;
}

static void chart(remote_r *self, const export_table *exports, uint64_t bias,
                  const orders *given) {
  static const char *const evaluators[] = {"Rf_eval", "Rf_applyClosure"};
  if (self->is_charted) {
    apply_secrets(&self->process, &given->secrets);
    self->process.contexts_keep_pc = given->contexts_keep_pc;
    self->known = given->spec.stacks.known;
    return;
  }
  self->process.contexts_keep_pc =
      has_tail_calls(self, bias + exported_address(exports, "R_FunTab"));
  self->known.common_flags = NATIVE_uncharted;
  for (; self->known.n < 2; self->known.n++) {
    self->known.starts[self->known.n] =
        (uint32_t)exported_address(exports, evaluators[self->known.n]);
    self->known.flags[self->known.n] = NATIVE_evaluates;
  }
}

static bool describe(remote_r *self, uint64_t code, const orders *given) {
  const mapping *const in = loaded_find(self->code, code);
  const object_file *const object =
      in == NULL ? NULL : loaded_object(self->code, in->object);
  if (object == NULL || file_fingerprint(object->file) != object->fingerprint)
    return false;
  export_table *const exports = exports_read(object->file);
  const bool is_r = exported_address(exports, "Rf_eval") != 0 &&
                    exported_address(exports, "R_GlobalContext") != 0;
  if (is_r) {
#define ADDRESS(name) (in->bias + exported_address(exports, name))
    self->r_code = code;
    self->is_charted = object->fingerprint == given->r_fingerprint;
    self->process =
        (r_process){.read = read_remote,
                    .memory = self,
                    .jump_buffer_size = sizeof(sigjmp_buf),
                    .global_env = word_at(self, ADDRESS("R_GlobalEnv")),
                    .base_namespace = word_at(self, ADDRESS("R_BaseNamespace")),
                    .namespaces = word_at(self, ADDRESS("R_NamespaceRegistry")),
                    .context = ADDRESS("R_GlobalContext"),
                    .protections = ADDRESS("R_PPStack"),
                    .n_protections = ADDRESS("R_PPStackTop")};
    const uint64_t folder = word_at(self, ADDRESS("R_TempDir"));
    for (size_t i = 0; i < LINE_SIZE - 1 &&
                       read_remote(self, folder + i, self->folder + i, 1) &&
                       self->folder[i] != '\0';
         i++)
      continue;
    chart(self, exports, in->bias, given);
  }
  exports_free(exports);
  return is_r;
}

static bool may_be_r(const map_region *region) {
  const char *const name = strrchr(region->path, '/');
  return region->executable && name != NULL &&
         (strcmp(name, "/R") == 0 || strncmp(name, "/libR.so", 8) == 0);
}

r_search remote_r_open(remote_r *self, pid_t process, const orders *given) {
  self->memory.file = -1;
  self->epoch = 1;
  map_reader *const reader = malloc(sizeof *reader);
  if (reader == NULL || !memory_map_open(reader, process)) {
    free(reader);
    return R_FORBIDDEN;
  }
  r_search found = R_ABSENT;
  r_process *const r = &self->process;
  for (map_region region; memory_map_next(reader, &region);) {
    if (found == R_ABSENT && may_be_r(&region)) {
      if (self->code == NULL &&
          memory_open(&self->memory, process, region.start))
        self->code = loaded_open(&self->memory);
      found = self->code == NULL                    ? R_FORBIDDEN
              : describe(self, region.start, given) ? R_FOUND
                                                    : R_ABSENT;
    }
    if (r->context - region.start < region.end - region.start) {
      self->data_start = region.start;
      self->data_end = region.end;
    }
    if (strcmp(region.path, "[stack]") == 0) {
      r->stack_start = region.end - STACK_REACH;
      r->stack_end = region.end;
    }
  }
  memory_map_close(reader);
  free(reader);
  return found;
}

void remote_r_close(remote_r *self) {
  loaded_close(self->code);
  memory_close(&self->memory);
}

/* They are declared together: one points to byte code, and the other into the C
 * stack, at a pointer into that code. */
void remote_r_search(const remote_r *self, r_heap *heap) {
  enum { NEAR = 64, REACH = 1 << 21 };
  r_process *const r = &heap->process;
  const uint64_t start = r->context - self->data_start < REACH
                             ? self->data_start
                             : r->context - REACH;
  heap->reads_left = INT32_MAX;
  for (uint64_t at = start; at < self->data_end && at < r->context + REACH;
       at += 8) {
    const uint64_t holder = r_word(heap, at);
    if (holder < r->stack_start || holder >= r->stack_end)
      continue;
    const uint64_t pc = r_word(heap, holder);
    for (uint64_t code = at - NEAR; code <= at + NEAR; code += 8)
      if (is_pc_in(heap, pc, r_word(heap, code))) {
        r->pc = at;
        r->bytecode = code;
        return;
      }
  }
}

#endif
