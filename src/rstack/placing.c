#include "rstack/placing.h"

#include <limits.h>

enum { MOST_BUILTINS = 64, MOST_ARGUMENTS = 64, MOST_TWINS = 1024 };

/* The package of code whose environment is not known. */
static const record_id ANY_PACKAGE = 2;

static call_node *nodes_of(placer *self) {
  return self->store.nodes;
}

static code_unit *unit_of(placer *self, int node) {
  return &self->store.units[nodes_of(self)[node].unit];
}

/* The calls that the frames up to `at` are running, innermost first. A stray
 * call comes after its frame's own, of which it may be a copy. */
static int running_call(const placer *self, int at, int position) {
  const placed_frame *const frame = &self->frames[at - position / 2];
  return position % 2 == 0 ? frame->site : frame->stray;
}

static int equal_node(placer *self, int outer, record_id key) {
  const call_node *const nodes = nodes_of(self);
  for (int i = outer; node_holds(nodes, outer, i); i++)
    if (nodes[i].key == key)
      return i;
  return NO_NODE;
}

static int find_in_unit(placer *self, int member, r_address call) {
  if (member == NO_NODE || unit_of(self, member)->searched == self->n_searches)
    return NO_NODE;
  code_unit *const within = unit_of(self, member);
  within->searched = self->n_searches;
  const call_node *const nodes = nodes_of(self);
  for (int i = within->root; node_holds(nodes, within->root, i); i++)
    if (nodes[i].address == call)
      return i;
  return NO_NODE;
}

/* The compiler keeps one of a function's equal arguments for all of them, so
 * one within a running call is better than the very same one elsewhere. */
static int find_same(placer *self, int at, r_address call) {
  self->n_searches++;
  int node = NO_NODE;
  int outer = at;
  for (; outer >= 0 && node == NO_NODE; outer--) {
    const placed_frame *const frame = &self->frames[outer];
    const int members[] = {frame->scope, frame->site, frame->stray};
    for (int i = 0; i < 3 && node == NO_NODE; i++)
      node = find_in_unit(self, members[i], call);
  }
  if (node == NO_NODE || ++outer == at)
    return node;
  const int site = self->frames[outer].site;
  if (node_holds(nodes_of(self), site, node) ||
      node_holds(nodes_of(self), self->frames[at].scope, node))
    return node;
  const int equal = equal_node(self, site, nodes_of(self)[node].key);
  return equal != NO_NODE ? equal : node;
}

static bool is_running(const placer *self, int at, int node) {
  for (int outer = 0; outer < at; outer++)
    if (self->frames[outer].site == node)
      return true;
  return false;
}

/* How like `copy` a call of the same function is. A stage such as `x %>% sum`
 * is no call as it is written, so the operator stands for it. */
static int likeness(placer *self, const call_node *node,
                    const call_node *copy) {
  if (node->head == copy->head)
    return 2 * __builtin_popcountll(node->arguments & copy->arguments) -
           __builtin_popcountll(node->arguments ^ copy->arguments);
  return node->last == copy->head &&
                 r_symbol_at(&self->store.heap, node->symbol).initial == '%'
             ? -2
             : INT_MIN;
}

/* Of equal stages of a pipe, the last is called first. */
static int most_alike(placer *self, int at, int site, const call_node *copy) {
  const call_node *const nodes = nodes_of(self);
  int best = NO_NODE;
  int most = INT_MIN + 1;
  for (int i = site; node_holds(nodes, site, i); i++) {
    const int score = likeness(self, &nodes[i], copy);
    const bool is_pipe = nodes[i].head != copy->head;
    if (score >= most + is_pipe &&
        (!is_running(self, at, i) || (is_pipe && i == site))) {
      best = i;
      most = score;
    }
  }
  return best;
}

/* A call may be built that only looks like one which was written nearby. So
 * likeness is sought in the innermost running call alone. A promise, such as an
 * earlier stage of a pipe, may come from further out in the user's function. */
static int find_copy(placer *self, int at, int copy, record_id package,
                     bool is_promised) {
  const call_node *const nodes = nodes_of(self);
  int alike = NO_NODE;
  bool may_be_alike = package != ANY_PACKAGE;
  for (int i = 0, last = NO_NODE; i < 2 * (at + 1); i++) {
    const placed_frame *const frame = &self->frames[at - i / 2];
    const int site = running_call(self, at, i);
    if (site == NO_NODE || site == last)
      continue;
    last = site;
    const record_id owner = unit_of(self, site)->package;
    const int equal = owner == 0 || owner == package
                          ? equal_node(self, site, nodes[copy].key)
                          : NO_NODE;
    if (equal != NO_NODE)
      return equal;
    if (may_be_alike && owner == package) {
      alike = most_alike(self, at, site, &nodes[copy]);
      may_be_alike = is_promised && alike == NO_NODE;
    }
    if (owner == 0 && frame->package == 0 &&
        node_holds(nodes, frame->scope, site))
      may_be_alike = false;
  }
  return alike;
}

/* A package may evaluate an argument that it has changed, as data.table does.
 * The calls within that are still those which were written. */
static int original_of(placer *self, int at, int node) {
  const code_unit *const own = unit_of(self, node);
  for (int outer = at; outer >= 0 && own->kind != UNIT_function; outer--) {
    const int site = self->frames[outer].site;
    if (site == NO_NODE || unit_of(self, site)->package != 0)
      continue;
    const int equal = unit_of(self, site)->root < own->root ||
                              unit_of(self, site)->kind == UNIT_function
                          ? equal_node(self, site, nodes_of(self)[node].key)
                          : NO_NODE;
    if (equal != NO_NODE)
      return equal;
  }
  return node;
}

static const file_place *reading_at(const placer *self, int at) {
  return &self->frames[at].within;
}

/* The node of a call that frame `at` evaluates in `env`, which may be 0. The
 * user's code that is in no running unit becomes one of that `kind`. */
static int locate(placer *self, int at, const r_object *call, r_address env,
                  unit_kind kind) {
  if (call->type != R_CALL)
    return NO_NODE;
  unit_store *const store = &self->store;
  int node = find_same(self, at, call->address);
  if (node == NO_NODE)
    node = known_unit(store, call, reading_at(self, at));
  if (node != NO_NODE)
    return original_of(self, at, node);
  const int copy = tree_add(&store->tree, call);
  if (copy == NO_NODE)
    return NO_NODE;
  const record_id package = env == 0 ? ANY_PACKAGE : package_of(store, env);
  node =
      find_copy(self, at, copy, package,
                call->address == self->snapshot.contexts[at + 1].promise_code);
  if (node == NO_NODE && package == 0)
    return keep_unit(store, copy, call, kind, 0, 0, reading_at(self, at));
  store->tree.n = copy;
  return node == NO_NODE ? node : original_of(self, at, node);
}

/* A function that was made by a running one is part of its unit. */
static int function_scope(placer *self, int at, const r_object *closure) {
  unit_store *const store = &self->store;
  const r_object body = uncompiled(&store->heap, closure->body);
  if (body.type != R_CALL)
    return NO_NODE;
  const int known = known_unit(store, closure, reading_at(self, at));
  if (known != NO_NODE)
    return known;
  const int nested = find_same(self, at, body.address);
  if (nested != NO_NODE)
    return nested;
  const placed_frame *const frame = &self->frames[at];
  return keep_unit(store, tree_add(&store->tree, closure), closure,
                   UNIT_function, frame->package, frame->name,
                   reading_at(self, at));
}

static r_object protected_object(placer *self, int position) {
  const r_snapshot *const snapshot = &self->snapshot;
  const int n = snapshot->contexts[snapshot->n - 1].n_protections;
  return r_fetch(
      &self->store.heap,
      position >= snapshot->first_protection && position < n
          ? snapshot->protections[position - snapshot->first_protection]
          : 0);
}

/* The top level protects its statement first. eval() has a context of its own,
 * whose function is the primitive. */
static void place_function(placer *self, int at) {
  r_heap *const heap = &self->store.heap;
  const r_context *const context = &self->snapshot.contexts[at];
  placed_frame *const frame = &self->frames[at];
  if (at == 0) {
    const r_object statement = protected_object(self, 0);
    frame->prints = statement.type == R_SYMBOL;
    frame->scope =
        locate(self, at, &statement, heap->process.global_env, UNIT_statement);
    return;
  }
  const int size = call_name(heap, context->call);
  frame->name =
      size < 0 ? 0 : record_text(self->store.out, heap->text, (size_t)size);
  const r_object function = r_fetch(heap, context->function);
  if (function.type != R_CLOSURE) {
    r_object code = r_fetch(heap, r_fetch(heap, context->arguments).car);
    if (code.type == R_EXPRESSION && code.length == 1)
      code = r_element(heap, &code, 0);
    frame->package = package_of(&self->store, heap->process.base_namespace);
    frame->scope = locate(self, at, &code, context->env, UNIT_statement);
    return;
  }
  frame->package = package_of(&self->store, function.env);
  frame->scope = function_scope(self, at, &function);
  if (frame->scope != NO_NODE &&
      unit_of(self, frame->scope)->root == frame->scope)
    frame->reads = unit_of(self, frame->scope)->reads;
  if (frame->reads != NULL)
    follow_reading(&self->store, frame->reads, context->env, &frame->within);
}

/* Code that is not compiled has no context for a primitive, but protects it: a
 * special with its call, and a builtin with the arguments that it has so far.
 */
typedef struct {
  int special; /* the node of the innermost one that is known */
  int n;       /* of the builtins within that, outermost first */
  struct {
    r_address function;
    int n_arguments;
  } builtins[MOST_BUILTINS];
  r_address foreign_call;
} primitives;

static int count_cells(r_heap *heap, r_object cell) {
  int n = 0;
  for (; cell.type == R_PAIRLIST && n < MOST_ARGUMENTS; n++)
    cell = r_fetch(heap, cell.cdr);
  return n;
}

static void find_primitives(placer *self, int at, r_address env,
                            primitives *found) {
  const r_context *const contexts = self->snapshot.contexts;
  const int end = contexts[at + 1].n_protections;
  const int first = contexts[at].n_protections > self->snapshot.first_protection
                        ? contexts[at].n_protections
                        : self->snapshot.first_protection;
  placed_frame *const frame = &self->frames[at];
  for (int i = first; i < end && i - first < MOST_PROTECTIONS; i++) {
    const r_object function = protected_object(self, i);
    if (function.type != R_SPECIAL && function.type != R_BUILTIN)
      continue;
    const r_object next = protected_object(self, i + 1 < end ? i + 1 : -1);
    if (function.type == R_BUILTIN) {
      found->n %= MOST_BUILTINS;
      found->builtins[found->n].function = function.address;
      found->builtins[found->n++].n_arguments =
          count_cells(&self->store.heap, next);
      continue;
    }
    const int node = locate(self, at, &next, env, UNIT_stray);
    if (node != NO_NODE) {
      frame->site = found->special = node;
      found->n = 0;
    }
  }
}

/* The call within `outer` that ends the longest chain of those builtins. With
 * `directly`, nothing but builtins may lie between the two. Where several do
 * equally well, all that is known is the call around them. */
static int find_builtin(placer *self, int outer, const primitives *running,
                        bool directly) {
  const call_node *const nodes = nodes_of(self);
  r_heap *const heap = &self->store.heap;
  int best = NO_NODE;
  int most = 0;
  for (int i = outer; running->n > 0 && node_holds(nodes, outer, i); i++) {
    int score = nodes[i].address == running->foreign_call;
    int node = i;
    int position = 0;
    for (int link = running->n - 1;
         link >= 0 && node_holds(nodes, outer, node) &&
         r_symbol_at(heap, nodes[node].symbol).primitive ==
             running->builtins[link].function;
         link--) {
      score += 2 + (position == running->builtins[link].n_arguments + 1);
      position = nodes[node].position;
      node = nodes[node].parent;
    }
    if (node == i || score < most || (directly && node > outer))
      continue;
    best = score > most ? i : best;
    most = score;
    while (!node_holds(nodes, best, i))
      best = nodes[best].parent;
  }
  return best;
}

/* A package may evaluate an argument of the user's innermost call, or one that
 * the user's function was given. Calls between those only wait for a value,
 * like the later stages of a pipe. */
static int place_builtins(placer *self, int at, int anchor,
                          const primitives *running) {
  const int scope = self->frames[at].scope;
  int node = find_builtin(self, anchor != NO_NODE ? anchor : scope, running,
                          anchor != NO_NODE);
  const placed_frame *innermost = NULL;
  for (int i = 2; i < 2 * (at + 1) && node == NO_NODE && running->n > 0; i++) {
    const placed_frame *const frame = &self->frames[at - i / 2];
    const int site = running_call(self, at, i);
    if (site != NO_NODE && unit_of(self, site)->package == 0 &&
        (innermost == NULL || innermost == frame)) {
      innermost = frame;
      node = find_builtin(self, site, running, false);
    }
    if (i % 2 == 1 && frame->package == 0 && frame->scope != NO_NODE)
      innermost = NULL;
  }
  return node != NO_NODE ? node : anchor;
}

/* How many arguments of a running call come before the promise that frame `at`
 * is forcing, and have its very code. */
static int twins_before(placer *self, int at) {
  r_heap *const heap = &self->store.heap;
  const r_context *const contexts = self->snapshot.contexts;
  const r_context *const now = &contexts[at + 1];
  for (int outer = at; outer > 0; outer--) {
    r_object cell =
        r_fetch(heap, contexts[outer].calling_env == now->promise_env
                          ? contexts[outer].arguments
                          : 0);
    for (int i = 0, n = 0; cell.type == R_PAIRLIST && i < MOST_TWINS; i++) {
      if (cell.car == now->promise)
        return n;
      const r_object one = r_fetch(heap, cell.car);
      n += one.type == R_PROMISE && one.code == now->promise_code;
      cell = r_fetch(heap, cell.cdr);
    }
  }
  return 0;
}

/* The next argument of the same call that equals `node`, or NO_NODE. */
static int next_twin(const call_node *nodes, int node) {
  const int call = nodes[node].parent;
  for (int i = node + nodes[node].size; node_holds(nodes, call, i);
       i += nodes[i].size)
    if (nodes[i].key == nodes[node].key)
      return i;
  return NO_NODE;
}

/* A call's equal arguments are compiled to one piece of code, which is that of
 * the `first`. Only their promises differ. */
static int forced_twin(placer *self, int at, int first) {
  int node = first;
  if (next_twin(nodes_of(self), first) != NO_NODE)
    for (int n = twins_before(self, at); n > 0 && node != NO_NODE; n--)
      node = next_twin(nodes_of(self), node);
  return node == NO_NODE ? first : node;
}

static int place_bytecode(placer *self, int at, r_address env) {
  const r_context *const now = &self->snapshot.contexts[at + 1];
  const r_object code = uncompiled(&self->store.heap, now->bytecode.code);
  int root = locate(self, at, &code, env, UNIT_stray);
  if (root != NO_NODE && now->promise_code == now->bytecode.code)
    root = forced_twin(self, at, root);
  return running_node(&self->store.tree, &now->bytecode, root);
}

static void place_uncompiled(placer *self, int at, r_address env,
                             bool has_promise) {
  r_heap *const heap = &self->store.heap;
  const call_node *const nodes = nodes_of(self);
  const r_context *const entry = &self->snapshot.contexts[at];
  const r_context *const now = entry + 1;
  placed_frame *const frame = &self->frames[at];
  const int compiled = now->bytecode.code != entry->bytecode.code ||
                               now->pc_holder != entry->pc_holder
                           ? place_bytecode(self, at, env)
                           : NO_NODE;
  const r_object code = r_fetch(heap, has_promise ? now->promise_code : 0);
  const int promise = code.type == R_BYTECODE
                          ? compiled
                          : locate(self, at, &code, env, UNIT_stray);
  frame->site = promise;
  primitives running = {.special = NO_NODE, .foreign_call = now->foreign_call};
  find_primitives(self, at, env, &running);
  int anchor = running.special;
  if (anchor == NO_NODE || node_holds(nodes, anchor, compiled))
    anchor = compiled;
  if (promise != NO_NODE && !node_holds(nodes, promise, anchor))
    anchor = promise;
  frame->site = place_builtins(self, at, anchor, &running);

  const r_object call = r_fetch(heap, now->call);
  const int called = locate(self, at, &call, now->calling_env, UNIT_stray);
  if (called == NO_NODE)
    return;
  const bool is_new_stray = unit_of(self, called)->root == called &&
                            unit_of(self, called)->kind == UNIT_stray &&
                            called != frame->site;
  *(is_new_stray ? &frame->stray : &frame->site) = called;
}

void place_frame(placer *self, int at) {
  const r_context *const entry = &self->snapshot.contexts[at];
  const r_context *const now = entry + 1;
  placed_frame *const frame = &self->frames[at];
  *frame = (placed_frame){
      .scope = NO_NODE,
      .site = NO_NODE,
      .stray = NO_NODE,
      .within = at > 0 ? frame[-1].within
                       : (file_place){.statement = self->statement}};
  if (at == 0 && self->snapshot.is_cut)
    return;
  place_function(self, at);
  const bool has_promise = now->promises != entry->promises;
  const bool evaluates =
      at == 0 || r_fetch(&self->store.heap, entry->function).type != R_CLOSURE;
  const r_address env = has_promise ? now->promise_env
                        : evaluates ? entry->env
                                    : 0;
  if (now->in_bytecode)
    frame->site = place_bytecode(self, at, env);
  else
    place_uncompiled(self, at, env, has_promise);
  if (frame->site == NO_NODE && evaluates)
    frame->site = frame->scope;
}
