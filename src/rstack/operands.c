#include "rstack/operands.h"

#include "platform/hash.h"
#include "rstack/values.h"

#include <math.h>

#define ROLE_MEMBER(name) OPERAND_##name,
typedef enum { OPERAND_ROLES(ROLE_MEMBER) } operand_role;

enum {
  MOST_SITES = 12,    /* the innermost */
  MOST_OPERANDS = 20, /* of one site */
  MOST_VARIABLES = 10,
  MOST_ARGUMENTS = 3,
  MOST_DRIVERS = 3,
  MOST_ESTIMATES = 2,
  MOST_PROBES = 16,
  LARGEST_CALL = 32,
  MOST_READS = 1 << 14,
  LOOKS_TO_THIN = 256,
  SITE_LOOKS_TO_THIN = 48,
  LOOP_BODY = 3
};

/* The items of a record. What is not known is NaN. */
typedef struct {
  double role, position, name, type, class_name, length, rows, distinct;
  double changed; /* 0 or 1 */
  double step;    /* the sign of a change of size, or the turns since then */
} operand;

typedef struct {
  operand_log *log;
  placer *placing;
  r_heap *heap;
  int site, n, n_variables;
  r_address variables[MOST_VARIABLES];
  operand spare;
  struct {
    double unit, node;
    operand operands[MOST_OPERANDS];
  } record;
} site_look;

/* Where these keep what they go through, and the number of the turn. */
static const struct {
  const char *function, *elements, *turn;
  enum { ITSELF, ITS_FIRST, IN_PRIVATE } place;
} DRIVERS[] = {{"lapply", "X", "i", ITSELF},
               {"vapply", "X", "i", ITSELF},
               {"apply", "ans", "i", ITSELF},
               {"mapply", "dots", NULL, ITS_FIRST},
               {"Reduce", "x", NULL, ITSELF},
               {"map_", ".x", "i", ITSELF},
               {"map2_", ".x", "i", ITSELF},
               {"pmap_", ".l", "i", ITS_FIRST},
               {"[.data.table", "f__", NULL, ITSELF},
               {"do.grouped_df", "index", NULL, ITSELF},
               {"mask$eval_all", "rows", NULL, IN_PRIVATE},
               {"mask$eval_all_filter", "rows", NULL, IN_PRIVATE},
               {"mask$eval_all_mutate", "rows", NULL, IN_PRIVATE},
               {"mask$eval_all_summarise", "rows", NULL, IN_PRIVATE}};

static double known(int64_t size) {
  return size < 0 ? NAN : (double)size;
}

static double text_of(site_look *self, const r_object *object) {
  const int size = r_text(self->heap, object, 0);
  return size < 0 ? 0
                  : (double)record_text(self->placing->store.out,
                                        self->heap->text, (size_t)size);
}

/* NULL if the table is too full. To forget would pass a change for none. */
static operand_memory *memory_for(operand_log *log, uint64_t key) {
  for (uint64_t i = 0; i < MOST_PROBES; i++) {
    operand_memory *const slot = &log->last[(key + i) % N_REMEMBERED];
    if (slot->key == key || slot->key == 0)
      return slot;
  }
  return NULL;
}

/* Adds an operand that has that `identity` and `size` now, which is -1 if it is
 * not known. Without room, it gives one that is not recorded. */
static operand *add(site_look *self, operand_role role, uint64_t key,
                    uint64_t identity, int64_t size) {
  operand_memory *const last = memory_for(self->log, key);
  if (last == NULL || self->n == MOST_OPERANDS)
    return &self->spare;
  if (last->key != key)
    *last = (operand_memory){.key = key, .identity = identity, .size = size};
  operand *const added = &self->record.operands[self->n++];
  *added = (operand){.role = role,
                     .length = NAN,
                     .rows = NAN,
                     .distinct = NAN,
                     .changed = identity != last->identity};
  if (size >= 0 && last->size >= 0)
    added->step = (double)(size - last->size);
  last->identity = identity;
  last->size = size;
  return added;
}

static uint64_t key_of(int node, operand_role role, uint64_t which) {
  return hash_word(hash_word(hash_word(1, (uint64_t)node), role), which);
}

static operand *add_value(site_look *self, operand_role role, uint64_t which,
                          const r_object *value) {
  r_heap *const heap = self->heap;
  const uint64_t key = key_of(self->site, role, which);
  const int64_t length = value_length(value);
  const int64_t rows = value_rows(heap, value);
  operand *const added =
      add(self, role, key, value_identity(heap, value),
          rows >= 0 && value->type == R_LIST ? rows : length);
  const r_object class_name = r_attribute(heap, value, "class");
  added->step = (added->step > 0) - (added->step < 0);
  added->type = value->type;
  added->class_name = text_of(self, &class_name);
  added->length = known(length);
  added->rows = known(rows);
  operand_memory *const last = memory_for(self->log, key);
  if (role == OPERAND_argument && added != &self->spare && last != NULL &&
      last->n_estimates < MOST_ESTIMATES) {
    last->n_estimates++;
    added->distinct = known((int64_t)distinct_elements(heap, value));
  }
  return added;
}

static void add_variable(site_look *self, r_address env,
                         const r_object *symbol) {
  for (int i = 0; i < self->n_variables; i++)
    if (self->variables[i] == symbol->address)
      return;
  if (self->n_variables == MOST_VARIABLES ||
      r_symbol_at(self->heap, symbol->address).initial == 0)
    return;
  self->variables[self->n_variables++] = symbol->address;
  const r_object value = value_of(self->heap, env, symbol->address);
  if (value.type != R_UNREADABLE)
    add_value(self, OPERAND_variable, symbol->address, &value)->name =
        text_of(self, symbol);
}

static bool calls(site_look *self, const call_node *node, const char *name) {
  return r_symbol_at(self->heap, node->symbol).hash == name_hash(name);
}

/* The variables of a function that is written in the call are not yet bound. */
static void add_variables(site_look *self, r_address env, int call) {
  r_heap *const heap = self->heap;
  const call_node *const nodes = self->placing->store.nodes;
  for (int i = call; node_holds(nodes, call, i);
       i += calls(self, &nodes[i], "function") ? nodes[i].size : 1) {
    const bool takes_name =
        calls(self, &nodes[i], "$") || calls(self, &nodes[i], "@");
    r_object cell = r_fetch(heap, r_fetch(heap, nodes[i].address).cdr);
    for (int at = 0;
         cell.type == R_PAIRLIST && at < (takes_name ? 1 : LARGEST_CALL);
         at++) {
      const r_object part = r_fetch(heap, cell.car);
      if (part.type == R_SYMBOL)
        add_variable(self, env, &part);
      cell = r_fetch(heap, cell.cdr);
    }
  }
}

static void add_arguments(site_look *self, r_address arguments) {
  r_object cell = r_fetch(self->heap, arguments);
  for (int at = 1; cell.type == R_PAIRLIST && at <= MOST_ARGUMENTS; at++) {
    const r_object value = value_at(self->heap, cell.car);
    if (value.type != R_UNREADABLE)
      add_value(self, OPERAND_argument, (uint64_t)at, &value)->position = at;
    cell = r_fetch(self->heap, cell.cdr);
  }
}

static int64_t whole_number(const r_object *value) {
  return value->type == R_INTEGER && value->length == 1 ? (int32_t)value->first
                                                        : -1;
}

/* Where a sequence in steps of one begins, or NaN if its code does not tell. */
static double start_of(r_heap *heap, const r_object *sequence) {
  if (sequence->type != R_CALL)
    return NAN;
  const uint64_t head = r_symbol_at(heap, sequence->car).hash;
  if (head == name_hash("seq_len") || head == name_hash("seq_along"))
    return 1;
  const r_object from = r_fetch(heap, r_fetch(heap, sequence->cdr).car);
  double start = (double)whole_number(&from);
  if (from.type == R_DOUBLE)
    memcpy(&start, &from.first, sizeof start);
  return head == name_hash(":") && start >= 0 && start <= INT32_MAX ? start
                                                                    : NAN;
}

/* The number of the turn at which the `variable` of a loop stands, or -1. */
static int64_t turn_of(r_heap *heap, const r_object *sequence,
                       const r_object *variable) {
  const double start = start_of(heap, sequence);
  const int64_t now = whole_number(variable);
  return isnan(start) || now < 0 ? -1 : (int64_t)fabs((double)now - start) + 1;
}

/* A count that has begun again has made at least one turn. */
static operand *add_turns(site_look *self, operand_role role, uint64_t key,
                          uint64_t identity, int64_t turn) {
  operand *const added = add(self, role, key, identity, turn);
  added->step = added->step > 0 ? added->step : added->changed;
  added->rows = known(turn);
  return added;
}

/* Gives a hash of where all the loops around the site stand. */
static uint64_t add_loops(site_look *self, r_address env) {
  r_heap *const heap = self->heap;
  const call_node *const nodes = self->placing->store.nodes;
  uint64_t hash = 0;
  for (int inner = self->site, loop = nodes[inner].parent;
       loop != NO_NODE && !calls(self, &nodes[loop], "function");
       inner = loop, loop = nodes[loop].parent) {
    if (nodes[inner].position != LOOP_BODY || !calls(self, &nodes[loop], "for"))
      continue;
    const r_object cell = r_fetch(heap, r_fetch(heap, nodes[loop].address).cdr);
    const r_object sequence = r_fetch(heap, r_fetch(heap, cell.cdr).car);
    const r_object variable = value_of(heap, env, cell.car);
    if (variable.type == R_UNREADABLE || variable.type == R_NULL)
      continue;
    const uint64_t identity = value_identity(heap, &variable);
    hash = hash_word(hash, identity);
    operand *const added =
        add_turns(self, OPERAND_loop, key_of(loop, OPERAND_loop, 0), identity,
                  turn_of(heap, &sequence, &variable));
    added->position = loop - self->site;
    if (sequence.type == R_SYMBOL) {
      const r_object elements = value_of(heap, env, sequence.address);
      added->length = known(value_length(&elements));
    }
  }
  return hash;
}

static bool add_driver(site_look *self, int at, int position) {
  r_heap *const heap = self->heap;
  const record_id name = self->placing->frames[at].name;
  const r_address env = self->placing->snapshot.contexts[at].env;
  for (size_t i = 0; i < sizeof DRIVERS / sizeof *DRIVERS; i++) {
    if (name !=
        record_text(NULL, DRIVERS[i].function, strlen(DRIVERS[i].function)))
      continue;
    const r_address holder =
        DRIVERS[i].place == IN_PRIVATE
            ? local_value(heap, r_fetch(heap, env).enclosure, "private").address
            : env;
    r_object elements = local_value(heap, holder, DRIVERS[i].elements);
    if (DRIVERS[i].place == ITS_FIRST && elements.type == R_LIST)
      elements = value_at(heap, elements.length > 0 ? elements.first : 0);
    if (value_length(&elements) < 0)
      return false;
    const r_object counter = DRIVERS[i].turn == NULL
                                 ? (r_object){0}
                                 : local_value(heap, env, DRIVERS[i].turn);
    const int64_t turn = whole_number(&counter);
    operand *const added = add_turns(
        self, OPERAND_driver,
        key_of(self->site, OPERAND_driver, hash_word(name, (uint64_t)position)),
        hash_word(env, (uint64_t)turn), turn);
    added->name = (double)name;
    added->position = position;
    added->length = (double)elements.length;
    return true;
  }
  return false;
}

/* The user's call that a frame is running, unless the next frame has it too. */
static int users_site(const placer *placing, int at) {
  const unit_store *const store = &placing->store;
  const int site = placing->frames[at].site;
  return site != NO_NODE &&
                 store->units[store->nodes[site].unit].package == 0 &&
                 (at + 2 == placing->snapshot.n ||
                  placing->frames[at + 1].site != site)
             ? site
             : NO_NODE;
}

static bool has_entered(site_look *self, const r_context *next) {
  const call_node *const node = &self->placing->store.nodes[self->site];
  const r_object call = r_fetch(self->heap, next->call);
  return call.type == R_CALL &&
         (call.address == node->address ||
          call.car == r_fetch(self->heap, node->address).car);
}

/* 0 if it is not known, as where a package's C code evaluates a primitive. */
static r_address site_env(site_look *self, int at, bool entered) {
  const r_context *const entry = &self->placing->snapshot.contexts[at];
  const r_context *const next = entry + 1;
  const r_address env = entered                             ? next->calling_env
                        : next->promises != entry->promises ? next->promise_env
                        : at == 0 ? self->heap->process.global_env
                                  : entry->env;
  return env != 0 && package_of(&self->placing->store, env) == 0 ? env : 0;
}

/* The frames up to `end` work for the site of frame `at`. */
static void record_site(site_look *self, int at, int end) {
  const unit_store *const store = &self->placing->store;
  const r_context *const next = &self->placing->snapshot.contexts[at + 1];
  const bool entered = has_entered(self, next);
  const r_address env = site_env(self, at, entered);
  const uint64_t loops = env == 0 ? 0 : add_loops(self, env);
  (void)add(self, OPERAND_call, key_of(self->site, OPERAND_call, 0),
            hash_word(hash_word(loops, next[-1].env), entered ? next->env : 0),
            -1);
  for (int inner = at + 1, n = 0; inner <= end && n < MOST_DRIVERS; inner++)
    n += add_driver(self, inner, n + 1);
  if (entered)
    add_arguments(self, next->arguments);
  if (env != 0 && store->nodes[self->site].size <= LARGEST_CALL)
    add_variables(self, env, self->site);
  /* A product's neighbour tells whether another order would be cheaper. */
  const int parent = store->nodes[self->site].parent;
  if (env != 0 && parent != NO_NODE &&
      store->nodes[parent].size <= LARGEST_CALL &&
      calls(self, &store->nodes[parent], "%*%"))
    add_variables(self, env, parent);
  const code_unit *const unit = &store->units[store->nodes[self->site].unit];
  self->record.unit = (double)unit->id;
  self->record.node = self->site - unit->root;
  record_bytes(store->out, RECORD_operands, &self->record,
               2 * sizeof(double) + (size_t)self->n * sizeof(operand));
}

static bool is_due(look_pace *pace, uint32_t looks_to_thin) {
  if (pace->n_chances++ < pace->next_look)
    return false;
  pace->next_look = pace->n_chances + pace->n_chances / looks_to_thin;
  return true;
}

static bool site_is_due(operand_log *log, int site) {
  operand_memory *const last = memory_for(log, key_of(site, OPERAND_call, 0));
  return last == NULL || is_due(&last->pace, SITE_LOOKS_TO_THIN);
}

void record_operands(operand_log *self, placer *placing) {
  if (!is_due(&self->pace, LOOKS_TO_THIN))
    return;
  r_heap *const heap = &placing->store.heap;
  heap->reads_left = MOST_READS;
  int end = placing->snapshot.n - 2;
  for (int at = end, n = 0; at >= 0 && n < MOST_SITES; at--) {
    const int site = users_site(placing, at);
    if (site == NO_NODE)
      continue;
    /* A recursion is at the same calls many times over. */
    bool is_new = true;
    for (int inner = at + 1; inner < placing->snapshot.n - 1 && is_new; inner++)
      is_new = placing->frames[inner].site != site;
    if (is_new && site_is_due(self, site)) {
      site_look look = {
          .log = self, .placing = placing, .heap = heap, .site = site};
      record_site(&look, at, end);
    }
    n++;
    end = at;
  }
}
