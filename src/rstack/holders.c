#include "rstack/holders.h"

#include "platform/hash.h"

#include <ctype.h>
#include <math.h>

enum { TYPE_BITS = 31, ALTREP_BIT = 128, UNBOXED_SHIFT = 48, NODE_SIZE = 56 };
enum { REGION_BITS = 19, GRAIN_BITS = 5, N_BUCKETS = 1 << 14, CHUNK = 128 };
enum {
  MOST_PATHS = 1 << 14,
  DEEPEST_PATH = 24,
  MOST_NAMED = 40,
  LARGEST_SMALL = 176
};
enum { REGION_WORDS = 1 << (REGION_BITS - GRAIN_BITS - 6), LONGEST_NAME = 40 };
enum { WINDOW_WORDS = 8192, AHEAD = 12 };
enum { MOST_WAITING = 4096, N_OWNED = 4096, OWNED_EACH = 256 };
static const double NOTABLE_BYTES = 65536;

/* No two objects begin in one grain. */
typedef struct region {
  uint64_t number;
  struct region *next;
  struct {
    uint64_t seen, wanted;
  } bits[REGION_WORDS];
} region;

typedef enum { ELEMENT, NAMED, ATTRIBUTE, BINDING, ENCLOSURE } step_kind;

/* All objects that are reached by the same steps. `label` is a string or
 * symbol.
 */
typedef struct {
  int parent, depth, first_child, sibling;
  step_kind kind;
  r_address label;
  double bytes;
} path;

typedef enum {
  OBJECT,
  ELEMENTS,
  BUCKETS,
  BINDINGS,
  ATTRIBUTES,
  END_OF_CODE
} task_kind;

/* An object, `n` more words at an address, or the rest of a chain of cells. */
typedef struct {
  r_address at, names;
  int64_t n;
  int path;
  task_kind kind;
} task;

typedef struct {
  uint64_t info;
  r_address attributes, links[2], car, cdr, tag;
} raw_object;

/* An object that is much of a variable. `bytes` are NaN if it holds others. */
typedef struct {
  r_address at;
  int variable;
  double bytes;
} owned_object;

typedef struct {
  unit_store *store;
  r_heap *heap;
  const census_request *wanted;
  region *buckets[N_BUCKETS], *free_region;
  task *top, *bottom; /* they grow down from the end of the room */
  int n_paths, first_waiting, n_waiting;
  int variable, n_owned, n_owned_before;
  r_address nil, names_symbol;
  bool in_package, in_code, in_roots, is_cut;
  double lesser_bytes, native_bytes;
  census_result result;
  owned_object owned[N_OWNED];
  address_range windowed;
  /* These need not begin as zeros. Environments wait their turn, so that each
   * is reached by a short path. */
  task waiting[MOST_WAITING];
  path paths[MOST_PATHS];
  uint64_t window[WINDOW_WORDS];
} census;

static region *find_region(census *self, uint64_t number) {
  region **link = &self->buckets[number % N_BUCKETS];
  while (*link != NULL && (*link)->number != number)
    link = &(*link)->next;
  if (*link == NULL && (char *)(self->free_region + 1) <= (char *)self->top) {
    *link = memset(self->free_region++, 0, sizeof(region));
    (*link)->number = number;
  }
  self->is_cut |= *link == NULL;
  return *link;
}

static inline region *region_of(census *self, r_address at) {
  const uint64_t number = at >> REGION_BITS;
  region *const first = self->buckets[number % N_BUCKETS];
  return first != NULL && first->number == number ? first
                                                  : find_region(self, number);
}

#define BITS_OF(in, at)                                                        \
  (&(in)->bits[(at) >> (GRAIN_BITS + 6) & (REGION_WORDS - 1)])
#define BIT_OF(at) (UINT64_C(1) << ((at) >> GRAIN_BITS & 63))

static void mark_wanted(void *self, r_address at) {
  region *const in = region_of(self, at);
  if (in != NULL)
    BITS_OF(in, at)->wanted |= BIT_OF(at);
}

static owned_object *owned_at(census *self, r_address at) {
  size_t i = hash_word(0, at) % N_OWNED;
  while (self->owned[i].at != 0 && self->owned[i].at != at)
    i = (i + 1) % N_OWNED;
  return &self->owned[i];
}

static void note_owner(census *self, r_address at, double bytes) {
  if (self->wanted->listener == NULL || self->in_package ||
      self->n_owned >= N_OWNED / 2 ||
      self->n_owned - self->n_owned_before >= OWNED_EACH)
    return;
  *owned_at(self, at) = (owned_object){at, self->variable, bytes};
  self->n_owned++;
  mark_wanted(self, at);
}

static void note_sharing(census *self, r_address at) {
  owned_object *const one = owned_at(self, at);
  if (one->variable == 0 || one->variable == self->variable || self->in_roots)
    return;
  const double fields[] = {self->wanted->number, one->variable, one->bytes};
  record(self->store->out, RECORD_sharing, fields,
         sizeof fields / sizeof *fields);
  one->variable = 0;
}

/* Marks it as seen. */
static inline bool is_new(census *self, r_address at) {
  region *const in =
      at == self->nil || at == 0 || at % 8 != 0 ? NULL : region_of(self, at);
  if (in == NULL)
    return false;
  const bool was_seen = BITS_OF(in, at)->seen & BIT_OF(at);
  BITS_OF(in, at)->seen |= BIT_OF(at);
  if ((BITS_OF(in, at)->wanted & BIT_OF(at)) && was_seen)
    note_sharing(self, at);
  else if ((BITS_OF(in, at)->wanted & BIT_OF(at)) &&
           self->wanted->listener != NULL)
    self->wanted->listener->reached(at, self->in_code);
  return !was_seen;
}

static bool is_new_block(void *self, r_address at) {
  return is_new(self, at);
}

/* Waiting for memory is most of a census. */
static inline void prefetch(r_address object) {
  __builtin_prefetch((const void *)object);
  __builtin_prefetch((const void *)(object + VECTOR_DATA));
}

static inline void push(census *self, task one) {
  if ((char *)(self->top - 1) < (char *)self->free_region)
    self->is_cut = true;
  else
    *--self->top = one;
}

static inline void push_cells(census *self, r_address at, int within,
                              task_kind kind, int64_t n) {
  if (!is_new(self, at))
    return;
  prefetch(at);
  push(self, (task){.at = at, .n = n, .path = within, .kind = kind});
}

static void push_object(census *self, r_address at, int within) {
  push_cells(self, at, within, OBJECT, 0);
}

static inline int step_from(census *self, int parent, step_kind kind,
                            r_address label) {
  path *const from = &self->paths[parent];
  int n_children = 0;
  for (int i = from->first_child; i != 0; i = self->paths[i].sibling) {
    if (self->paths[i].label == label && self->paths[i].kind == kind)
      return i;
    n_children++;
  }
  if (from->depth == DEEPEST_PATH || self->n_paths == MOST_PATHS ||
      n_children > MOST_NAMED)
    return parent;
  self->paths[self->n_paths] = (path){.parent = parent,
                                      .depth = from->depth + 1,
                                      .sibling = from->first_child,
                                      .kind = kind,
                                      .label = label};
  return from->first_child = self->n_paths++;
}

static int type_of(const raw_object *object) {
  return (int)(object->info & TYPE_BITS);
}

static inline bool read_bytes(census *self, r_address at, void *copy,
                              size_t size) {
  const address_range direct = self->wanted->direct;
  if (at == 0 || at < direct.start || at >= direct.end ||
      size > direct.end - at)
    return r_read(self->heap, at, copy, size);
  memcpy(copy, (const void *)at, size);
  return true;
}

static inline bool fetch(census *self, r_address at, raw_object *object) {
  return read_bytes(self, at, object, sizeof *object);
}

/* 0 for what is no vector, or is one that R computes. */
static int element_size(const raw_object *object) {
  static const int sizes[TYPE_BITS + 1] = {
      [R_CHARS] = 1,  [R_LOGICAL] = 4,    [R_INTEGER] = 4,
      [R_DOUBLE] = 8, [R_COMPLEX] = 16,   [R_STRING] = 8,
      [R_LIST] = 8,   [R_EXPRESSION] = 8, [R_RAW] = 1};
  return object->info & ALTREP_BIT ? 0 : sizes[type_of(object)];
}

/* R keeps small vectors in cells of a few sizes. */
static inline double size_of(const raw_object *object) {
  const int each = element_size(object);
  if (each == 0 || object->car >> 48 != 0)
    return NODE_SIZE;
  const uint64_t n = object->car + (type_of(object) == R_CHARS);
  const uint64_t data = (n * (uint64_t)each + 7) / 8 * 8;
  return VECTOR_DATA + (double)(data <= 16 || data > 128 ? data
                                : data > 64              ? 128
                                            : (data + 15) / 16 * 16);
}

static inline double count(census *self, const raw_object *object, int within) {
  const double bytes = size_of(object);
  const double small = bytes <= LARGEST_SMALL ? bytes : 0;
  if (self->in_code) {
    self->result.code_bytes += bytes;
    self->result.small_code_bytes += small;
  } else {
    self->paths[within].bytes += bytes;
    self->result.small_bytes += small;
    self->lesser_bytes += bytes < self->wanted->large_bytes ? bytes : 0;
  }
  return bytes;
}

/* The address of the first name, if the elements are few enough to be told. */
static r_address names_of(census *self, const raw_object *list) {
  if (list->car > MOST_NAMED || list->attributes == self->nil)
    return 0;
  raw_object cell = {.cdr = list->attributes};
  raw_object names;
  for (int i = 0; i < MOST_NAMED && cell.cdr != self->nil &&
                  fetch(self, cell.cdr, &cell) && type_of(&cell) == R_PAIRLIST;
       i++) {
    if (self->names_symbol == 0 &&
        r_symbol_at(self->heap, cell.tag).hash == name_hash("names"))
      self->names_symbol = cell.tag;
    if (cell.tag == self->names_symbol)
      return fetch(self, cell.car, &names) && type_of(&names) == R_STRING &&
                     element_size(&names) > 0 && names.car == list->car
                 ? cell.car + VECTOR_DATA
                 : 0;
  }
  return 0;
}

static void open_environment(census *self, r_address at, int within) {
  raw_object object;
  raw_object table;
  const raw_object *const env = &object;
  if (!fetch(self, at, &object))
    return;
  push_object(self, env->cdr, step_from(self, within, ENCLOSURE, 0));
  push_cells(self, env->car, within, BINDINGS, 0);
  if (is_new(self, env->tag) && fetch(self, env->tag, &table) &&
      type_of(&table) == R_LIST) {
    (void)count(self, &table, within);
    push(self, (task){env->tag + VECTOR_DATA, table.car / 4 > MOST_NAMED,
                      (int64_t)table.car, within, BUCKETS});
  }
}

static void open_code(census *self, r_address first, r_address second,
                      int within) {
  if (self->in_package && !self->wanted->with_code)
    return;
  if (self->in_package && !self->in_code) {
    push(self, (task){.kind = END_OF_CODE});
    self->in_code = true;
  }
  push_object(self, first, within);
  push_object(self, second, within);
}

static void open_object(census *self, r_address at, int within) {
  raw_object object;
  if (!fetch(self, at, &object))
    return;
  const int type = object.info & ALTREP_BIT ? R_PAIRLIST : type_of(&object);
  if (type == R_NULL || type == R_SPECIAL || type == R_BUILTIN)
    return;
  const double bytes = count(self, &object, within);
  if (type == R_CHARS || type == R_SYMBOL)
    return;
  const bool holds_others = type == R_LIST || type == R_ENVIRONMENT;
  if (bytes >= NOTABLE_BYTES ||
      (holds_others && self->paths[within].depth < 2 &&
       self->paths[within].kind != ATTRIBUTE))
    note_owner(self, at, holds_others || within == 0 ? NAN : bytes);
  push_cells(self, object.attributes, within, ATTRIBUTES, 0);
  const census_listener *const listener = self->wanted->listener;
  if (bytes >= self->wanted->large_bytes && listener != NULL &&
      listener->met_large != NULL && !self->in_code)
    listener->met_large(at, bytes);
  switch (type) {
  case R_LIST:
    push(self, (task){at + VECTOR_DATA, names_of(self, &object),
                      (int64_t)object.car, within, ELEMENTS});
    break;
  case R_STRING:
  case R_EXPRESSION:
    push(self,
         (task){at + VECTOR_DATA, 1, (int64_t)object.car, within, ELEMENTS});
    break;
  case R_ENVIRONMENT:
    if (self->n_waiting < MOST_WAITING && !self->in_code)
      self->waiting[(self->first_waiting + self->n_waiting++) % MOST_WAITING] =
          (task){.at = at, .path = within};
    else
      open_environment(self, at, within);
    break;
  case R_CLOSURE:
    push_object(self, object.tag, step_from(self, within, ENCLOSURE, 0));
    open_code(self, object.car, object.cdr, within);
    break;
  case R_PROMISE:
    push_object(self, object.info >> UNBOXED_SHIFT ? 0 : object.car, within);
    push_object(self, object.tag, step_from(self, within, ENCLOSURE, 0));
    open_code(self, object.cdr, 0, within);
    break;
  case R_POINTER:
    if (listener != NULL && !self->in_code) {
      const double native = listener->points_to(object.car, is_new_block, self);
      self->paths[within].bytes += native;
      self->native_bytes += native;
    }
    object.car = 0; // fall through
  case R_PAIRLIST:
  case R_CALL:
  case R_DOTS:
  case R_BYTECODE:
    push_object(self, object.cdr, within);
    push_object(self, object.tag, within);
    push_object(self, object.info >> UNBOXED_SHIFT ? 0 : object.car, within);
    break;
  default:
    break;
  }
}

/* Most objects are small and plain, and need no task. */
static inline void take_element(census *self, r_address at, int within) {
  enum { PLAIN = 1 << R_LOGICAL | 1 << R_INTEGER | 1 << R_DOUBLE | 1 << R_RAW };
  raw_object object;
  if (!is_new(self, at) || !fetch(self, at, &object))
    return;
  const int type = type_of(&object);
  uint64_t first[4];
  if (type == R_LIST && at < self->wanted->direct.end &&
      read_bytes(self, at + VECTOR_DATA, first, sizeof first))
    for (uint64_t i = 0; i < 4 && i < object.car; i++)
      prefetch(first[i]);
  __builtin_prefetch((const void *)object.attributes);
  const bool is_bare = object.attributes == self->nil &&
                       !(object.info & ALTREP_BIT) && object.car < MOST_NAMED;
  if (type == R_CHARS || (is_bare && (PLAIN >> type & 1))) {
    (void)count(self, &object, within);
  } else if (is_bare && type == R_LIST &&
             self->n_owned - self->n_owned_before >= OWNED_EACH) {
    (void)count(self, &object, within);
    push(self,
         (task){at + VECTOR_DATA, 0, (int64_t)object.car, within, ELEMENTS});
  } else {
    push(self, (task){.at = at, .path = within, .kind = OBJECT});
  }
}

/* The first CHUNK of the `n` words of a long vector. One that must be read
 * through the kernel takes few calls. */
static bool read_chunk(census *self, r_address at, int64_t n, uint64_t *words) {
  const size_t size = CHUNK * sizeof *words;
  if (at >= self->wanted->direct.start && at < self->wanted->direct.end)
    return read_bytes(self, at, words, size);
  if (at < self->windowed.start || at >= self->windowed.end ||
      size > self->windowed.end - at) {
    const size_t most = 8 * (size_t)(n < WINDOW_WORDS ? n : WINDOW_WORDS);
    const bool was_read = r_read(self->heap, at, self->window, most);
    self->windowed = (address_range){at, was_read ? at + most : at};
    if (!was_read)
      return false;
  }
  memcpy(words, (const char *)self->window + (at - self->windowed.start), size);
  return self->heap->reads_left-- > 0;
}

/* `names` is 1 where the elements take no step of their own. */
static inline void open_words(census *self, const task *next) {
  const r_address at = next->at;
  const r_address named = next->names;
  const int64_t n_left = next->n;
  const int within = next->path;
  const task_kind kind = next->kind;
  uint64_t words[CHUNK];
  uint64_t names[MOST_NAMED];
  const int64_t n = n_left < CHUNK ? n_left : CHUNK;
  /* A copy of a fixed size is far quicker. */
  if (n <= 0 || !((n <= 4 && read_bytes(self, at, words, 32)) ||
                  (n == CHUNK ? read_chunk(self, at, n_left, words)
                              : read_bytes(self, at, words, 8 * (size_t)n))))
    return;
  const bool is_named = kind == ELEMENTS && named > 1 && n <= MOST_NAMED &&
                        read_bytes(self, named, names, 8 * (size_t)n);
  if (n_left > n)
    push(self, (task){at + sizeof words, named, n_left - n, within, kind});
  const int common = kind == ELEMENTS && named == 0
                         ? step_from(self, within, ELEMENT, 0)
                         : within;
  for (int64_t i = 0; i < n && i < AHEAD; i++)
    prefetch(words[i]);
  for (int64_t i = 0; i < n; i++) {
    if (i + AHEAD < n)
      prefetch(words[i + AHEAD]);
    if (kind == BUCKETS)
      push_cells(self, words[i], common, BINDINGS, (int64_t)named);
    else
      take_element(self, words[i],
                   is_named ? step_from(self, common, NAMED, names[i])
                            : common);
  }
}

/* `n` is 1 in an environment of too many entries to tell apart. Their names are
 * then data too. */
static void open_cell(census *self, r_address at, int within, task_kind kind,
                      int64_t n) {
  raw_object cell;
  if (!fetch(self, at, &cell) || type_of(&cell) != R_PAIRLIST)
    return;
  (void)count(self, &cell, within);
  push_cells(self, cell.cdr, within, kind, n);
  push_object(self, cell.tag, within);
  if (cell.info >> UNBOXED_SHIFT == 0)
    push_object(self, cell.car,
                kind == ATTRIBUTES
                    ? step_from(self, within, ATTRIBUTE, cell.tag)
                : n ? step_from(self, within, ELEMENT, 0)
                    : step_from(self, within, BINDING, cell.tag));
}

static void drain(census *self) {
  while (self->top < self->bottom) {
    /* To copy a task whole just after it was written would stall the CPU. */
    const task *const next = self->top++;
    if (next->kind == OBJECT)
      open_object(self, next->at, next->path);
    else if (next->kind == ELEMENTS || next->kind == BUCKETS)
      open_words(self, next);
    else if (next->kind == END_OF_CODE)
      self->in_code = false;
    else
      open_cell(self, next->at, next->path, next->kind, next->n);
  }
  self->in_code = false;
}

/* A name that no program would spell is data, and is left out. */
static int add_step(r_heap *heap, int end, const path *step) {
  static const char *const marks[] = {"[[i]]", "$", "@", " > ",
                                      " > environment"};
  const r_object label = r_fetch(heap, step->label);
  const int start =
      (int)(stpcpy(heap->text + end, marks[step->kind]) - heap->text);
  const int stop = step->label == 0 ? start : r_text(heap, &label, start);
  bool is_plain =
      stop - start < LONGEST_NAME && (stop > start || step->label == 0);
  for (int i = start; is_plain && i < stop; i++)
    is_plain = isalnum((unsigned char)heap->text[i]) || heap->text[i] == '.' ||
               heap->text[i] == '_';
  return is_plain
             ? stop
             : (int)(stpcpy(heap->text + end, marks[ELEMENT]) - heap->text);
}

/* Follows the steps that keep more than half of the bytes. */
static record_id main_path(census *self) {
  const path *const paths = self->paths;
  int end = 0;
  for (int at = paths[0].first_child; at != 0;)
    if (paths[at].bytes > paths[0].bytes / 2) {
      end = add_step(self->heap, end, &paths[at]);
      at = paths[at].first_child;
    } else {
      at = paths[at].sibling;
    }
  return record_text(self->store->out, self->heap->text, (size_t)end);
}

typedef struct {
  record_id within, package;
  int depth; /* of a running function, from 1 */
} home;

/* The name is that of the `symbol`, or else `name`. Its tasks have been pushed.
 */
static void end_variable(census *self, r_address symbol, const char *name,
                         r_address value, home of) {
  drain(self);
  while (self->n_waiting > 0) {
    const task next = self->waiting[self->first_waiting];
    self->first_waiting = (self->first_waiting + 1) % MOST_WAITING;
    self->n_waiting--;
    open_environment(self, next.at, next.path);
    drain(self);
  }
  for (int i = self->n_paths - 1; i > 0; i--)
    self->paths[self->paths[i].parent].bytes += self->paths[i].bytes;
  const double bytes = self->paths[0].bytes;
  const bool is_notable = bytes >= self->wanted->least_bytes;
  raw_object object = {0};
  if (is_notable) {
    const r_object label = r_fetch(self->heap, symbol);
    const int size = symbol != 0 ? r_text(self->heap, &label, 0) : -1;
    const record_id id =
        size >= 0
            ? record_text(self->store->out, self->heap->text, (size_t)size)
            : record_text(self->store->out, name, strlen(name));
    if (fetch(self, value, &object) && type_of(&object) == R_PROMISE)
      (void)fetch(self, object.car, &object);
    const double fields[] = {self->wanted->number,
                             (double)id,
                             (double)of.within,
                             (double)of.package,
                             type_of(&object),
                             element_size(&object) ? (double)object.car : -1,
                             bytes,
                             (double)main_path(self),
                             !self->is_cut && self->heap->reads_left > 0,
                             self->variable,
                             self->lesser_bytes,
                             self->native_bytes,
                             of.depth};
    record(self->store->out, RECORD_variable, fields,
           sizeof fields / sizeof *fields);
  }
  if (self->wanted->listener != NULL)
    self->wanted->listener->variable_ended(is_notable ? self->variable : 0);
  self->result.bytes += bytes - self->native_bytes;
  self->n_owned_before = self->n_owned;
  self->variable++;
  self->paths[0] = (path){0};
  self->n_paths = 1;
  self->lesser_bytes = self->native_bytes = 0;
}

typedef void binding_visitor(census *self, const r_object *cell, home of);

static void each_binding(census *self, r_address at, binding_visitor *visit,
                         home of) {
  r_heap *const heap = self->heap;
  const r_object env = r_fetch(heap, at);
  const r_object table = r_fetch(heap, env.table);
  const int64_t n = table.type == R_LIST ? table.length : 0;
  for (int64_t i = -1;
       env.type == R_ENVIRONMENT && i < n && heap->reads_left > 0; i++)
    for (r_object cell = i < 0 ? r_fetch(heap, env.bindings)
                               : r_element(heap, &table, i);
         cell.type == R_PAIRLIST; cell = r_fetch(heap, cell.cdr))
      if (!cell.unboxed)
        visit(self, &cell, of);
}

/* While R assigns to a part of a variable, that has a second name. */
static void take_variable(census *self, const r_object *cell, home of) {
  if (!self->in_package &&
      r_symbol_at(self->heap, cell->tag).hash == name_hash("*tmp*"))
    return;
  push_object(self, cell->car, 0);
  end_variable(self, cell->tag, "", cell->car, of);
}

static void set_apart(census *self, const r_object *cell, home of) {
  (void)of;
  (void)is_new(self, cell->car);
}

static void take_namespace(census *self, const r_object *cell, home of) {
  of.package = package_of(self->store, cell->car);
  each_binding(self, cell->car, take_variable, of);
}

static void take_frame(census *self, const r_context *frame, int depth) {
  const r_object function = r_fetch(self->heap, frame->function);
  const int size = call_name(self->heap, frame->call);
  const record_id within =
      size < 0 ? record_text(self->store->out, "<Anonymous>", 11)
               : record_text(self->store->out, self->heap->text, (size_t)size);
  /* That of eval() may be a namespace, or the workspace. */
  if (frame->env != self->heap->process.global_env)
    each_binding(self, frame->env, take_variable,
                 (home){within,
                        function.type == R_CLOSURE
                            ? package_of(self->store, function.env)
                            : 0,
                        depth});
}

/* Those that no variable has led to. */
static void take_enclosures(census *self, const r_context *frame) {
  static const char NAME[] = "<closure>";
  for (r_address at = r_fetch(self->heap, frame->env).enclosure;
       is_new(self, at); at = r_fetch(self->heap, at).enclosure)
    each_binding(
        self, at, take_variable,
        (home){.within = record_text(self->store->out, NAME, sizeof NAME - 1)});
}

/* The values of symbols are the package base. */
static void take_symbols(census *self) {
  const double before = self->result.bytes;
  r_address buckets[CHUNK];
  for (int first = 0; first < N_SYMBOL_BUCKETS; first += CHUNK) {
    const int n =
        N_SYMBOL_BUCKETS - first < CHUNK ? N_SYMBOL_BUCKETS - first : CHUNK;
    if (!read_bytes(self, self->wanted->symbol_table + 8 * (uint64_t)first,
                    buckets, 8 * (size_t)n))
      break;
    for (int i = 0; i < n; i++) {
      raw_object cell = {.cdr = buckets[i]};
      raw_object symbol;
      while (is_new(self, cell.cdr) && fetch(self, cell.cdr, &cell) &&
             type_of(&cell) == R_PAIRLIST && fetch(self, cell.car, &symbol)) {
        (void)count(self, &cell, 0);
        push_object(self, cell.car, 0);
        push_object(self, symbol.car, 0);
        drain(self);
        open_code(self, symbol.cdr, 0, 0);
        drain(self);
      }
    }
  }
  end_variable(self, 0, "<symbols>", 0, (home){0});
  self->result.symbol_bytes = self->result.bytes - before;
}

#define EACH_ON_SEARCH_PATH(env)                                               \
  for (r_object env = r_fetch(heap, heap->process.global_env);                 \
       (env).type == R_ENVIRONMENT; (env) = r_fetch(heap, (env).enclosure))

census_result take_census(unit_store *store, const r_snapshot *snapshot,
                          const census_request *wanted) {
  r_heap *const heap = &store->heap;
  census *const self = memset(wanted->room, 0, offsetof(census, waiting));
  self->paths[0] = (path){0};
  self->variable = 1;
  self->store = store;
  self->heap = heap;
  self->wanted = wanted;
  self->n_paths = 1;
  self->free_region = (region *)(self + 1);
  self->top = self->bottom = (task *)((char *)wanted->room + wanted->room_size);
  heap->reads_left = wanted->most_reads;
  if (wanted->listener != NULL)
    wanted->listener->list(mark_wanted, self);
  /* The workspace has a table in the place of a list of bindings. */
  self->nil = r_fetch(heap, heap->process.global_env).bindings;
  if (r_fetch(heap, self->nil).type != R_NULL)
    self->nil = 0;
  const int n_frames = snapshot == NULL ? 0 : snapshot->n - 1;
  EACH_ON_SEARCH_PATH(env)(void) is_new(self, env.address);
  each_binding(self, heap->process.namespaces, set_apart, (home){0});
  for (int i = 1; i < n_frames; i++)
    (void)is_new(self, snapshot->contexts[i].env);

  each_binding(self, heap->process.global_env, take_variable, (home){0});
  for (int i = 1; i < n_frames; i++)
    take_frame(self, &snapshot->contexts[i], i);
  self->in_package = true;
  each_binding(self, heap->process.namespaces, take_namespace, (home){0});
  for (int i = 1; i < n_frames; i++)
    take_enclosures(self, &snapshot->contexts[i]);
  EACH_ON_SEARCH_PATH(env) {
    const r_object name = r_attribute(heap, &env, "name");
    const int size = r_text(heap, &name, 0);
    if (size > 0)
      each_binding(
          self, env.address, take_variable,
          (home){.within = record_text(store->out, heap->text, (size_t)size)});
  }
  self->in_roots = true;
  for (int i = 0; i < wanted->n_roots; i++) {
    const other_root *const root = &wanted->roots[i];
    push(self, (task){root->words, 1, root->n, 0, ELEMENTS});
    end_variable(self, 0, root->name, 0, (home){0});
  }
  if (wanted->symbol_table != 0)
    take_symbols(self);
  self->result.is_whole = !self->is_cut && heap->reads_left > 0;
  return self->result;
}
