#include "rstack/calls.h"

#include "platform/hash.h"

enum { FUNCTION_BODY = 2, DEEPEST_NAME = 4 };

r_object uncompiled(r_heap *heap, r_address code) {
  const r_object found = r_fetch(heap, code);
  if (found.type != R_BYTECODE)
    return found;
  const r_object constants = r_fetch(heap, found.constants);
  return r_element(heap, &constants, 0);
}

static void add_token(call_tree *self, int token, double value) {
  if (self->spelled == NULL)
    return;
  self->holds_values |= self->n_tokens == MOST_TOKENS;
  if (self->n_tokens < MOST_TOKENS) {
    self->tokens[1 + 2 * self->n_tokens] = token;
    self->tokens[2 + 2 * self->n_tokens++] = value;
  }
}

static void add_text_token(call_tree *self, int token, r_address text) {
  if (self->spelled == NULL)
    return;
  const r_object object = r_fetch(self->heap, text);
  const int size = r_text(self->heap, &object, 0);
  if (size >= 0)
    add_token(
        self, token,
        (double)record_text(self->spelled, self->heap->text, (size_t)size));
}

/* The parser makes only symbols, NULL and single values without attributes. */
static uint64_t hash_leaf(call_tree *self, const r_object *leaf) {
  r_heap *const heap = self->heap;
  if (leaf->type == R_SYMBOL) {
    add_text_token(self, TOKEN_symbol, leaf->address);
    return r_symbol_at(heap, leaf->address).hash;
  }
  const bool is_single =
      leaf->length == 1 && r_fetch(heap, leaf->attributes).type == R_NULL;
  const int type =
      is_single || leaf->type == R_NULL ? leaf->type : R_UNREADABLE;
  const int size = type == R_STRING ? r_text(heap, leaf, 0) : -1;
  uint64_t content = leaf->first;
  double number;
  memcpy(&number, &content, sizeof number);
  if (type == R_NULL) {
    content = 0;
    add_token(self, TOKEN_null, 0);
  } else if (type == R_LOGICAL || type == R_INTEGER) {
    content = (uint32_t)content;
    add_token(self, type == R_LOGICAL ? TOKEN_logical : TOKEN_integer,
              (int32_t)content);
  } else if (type == R_DOUBLE) {
    add_token(self, TOKEN_double, number);
  } else if (size >= 0) {
    content = hash_bytes(heap->text, (size_t)size);
    add_text_token(self, TOKEN_string, leaf->address);
  } else {
    content = 0;
    self->holds_values = true;
  }
  return hash_word((uint64_t)type + 1, content);
}

/* A part of the innermost open call has been read. */
static void end_part(call_tree *self, uint64_t hash) {
  open_call *const in = &self->open[self->depth - 1];
  const r_symbol name = r_symbol_at(self->heap, in->tag);
  if (name.address != 0)
    add_text_token(self, TOKEN_name, name.address);
  const uint64_t named = hash_word(name.hash, hash);
  in->hash = hash_word(in->hash, named);
  call_node *const node = &self->nodes[in->node];
  if (!in->is_formals && in->position == 0) {
    node->head = hash;
    in->is_function = hash == name_hash("function");
  } else if (!in->is_formals) {
    node->last = hash;
    node->arguments |= UINT64_C(1) << named % 64 | UINT64_C(1)
                                                       << named / 64 % 64;
  }
  in->position++;
}

static bool open_node(call_tree *self, r_address address, r_address cell) {
  if (self->n == self->capacity || self->depth == DEEPEST_CODE)
    return false;
  const open_call *const in =
      self->depth > 0 ? &self->open[self->depth - 1] : NULL;
  self->nodes[self->n] = (call_node){.address = address,
                                     .parent = in ? in->node : NO_NODE,
                                     .position = in ? in->position : 0};
  self->open[self->depth++] = (open_call){.cell = cell, .node = self->n++};
  return true;
}

static void close_call(call_tree *self) {
  const open_call *const in = &self->open[--self->depth];
  add_token(self, in->is_formals ? TOKEN_pairlist : TOKEN_call, in->position);
  const record_id key = as_record_id(hash_word(in->hash, in->is_formals));
  if (!in->is_formals) {
    self->nodes[in->node].key = key;
    self->nodes[in->node].size = self->n - in->node;
  }
  if (self->depth > 0)
    end_part(self, key);
}

static void begin_part(call_tree *self, const r_object *part) {
  const open_call *const in = &self->open[self->depth - 1];
  if (part->type == R_SYMBOL && in->position == 0 && !in->is_formals)
    self->nodes[in->node].symbol = part->address;
  if (part->type == R_CALL && open_node(self, part->address, part->address)) {
    if (self->srcfile == 0)
      self->srcfile = r_attribute(self->heap, part, "srcfile").address;
  } else if (part->type == R_PAIRLIST && in->is_function &&
             self->depth < DEEPEST_CODE) {
    self->open[self->depth++] = (open_call){
        .cell = part->address, .node = in->node, .is_formals = true};
  } else {
    end_part(self, hash_leaf(self, part));
  }
}

/* Reads on until only `depth` calls are open. It does not recurse, as a signal
 * handler has little stack. */
static void read_open_calls(call_tree *self, int depth) {
  while (self->depth > depth) {
    open_call *const in = &self->open[self->depth - 1];
    const r_object cell = r_fetch(self->heap, in->cell);
    if ((cell.type != R_CALL && cell.type != R_PAIRLIST) ||
        (in->is_function && in->position > FUNCTION_BODY)) {
      close_call(self);
      continue;
    }
    in->cell = cell.cdr;
    in->tag = cell.tag;
    const r_object part = r_fetch(self->heap, cell.car);
    begin_part(self, &part);
  }
}

int tree_add(call_tree *self, const r_object *code) {
  const int first = self->n;
  const bool is_closure = code->type == R_CLOSURE;
  self->depth = self->n_tokens = 0;
  self->holds_values = false;
  self->srcfile = 0;
  if ((!is_closure && code->type != R_CALL) ||
      !open_node(self, is_closure ? 0 : code->address,
                 is_closure ? 0 : code->address))
    return NO_NODE;
  if (is_closure) {
    add_token(self, TOKEN_symbol,
              (double)record_text(self->spelled, "function", 8));
    end_part(self, name_hash("function"));
    const r_object parts[] = {r_fetch(self->heap, code->formals),
                              uncompiled(self->heap, code->body)};
    for (int i = 0; i < 2; i++) {
      begin_part(self, &parts[i]);
      read_open_calls(self, 1);
    }
  } else {
    self->srcfile = r_attribute(self->heap, code, "srcfile").address;
  }
  read_open_calls(self, 0);
  return first;
}

static int add_to_text(r_heap *heap, int end, const char *more) {
  const int size = (int)strlen(more);
  if (end < 0 || size > LONGEST_TEXT - end)
    return -1;
  memcpy(heap->text + end, more, (size_t)size);
  return end + size;
}

/* Only symbols are spelled: a string or a number there may be a value. */
int call_name(r_heap *heap, r_address call) {
  static const char *const operators[] = {"::", ":::", "$", "@", "[["};
  enum { N_OPERATORS = 5, INDEXING = 4 };
  struct {
    int joint;
    r_object name;
  } steps[DEEPEST_NAME];
  int n = 0;
  r_object head = r_fetch(heap, r_fetch(heap, call).car);
  for (; head.type == R_CALL && n < DEEPEST_NAME; n++) {
    const uint64_t hash = r_symbol_at(heap, head.car).hash;
    int which = 0;
    while (which < N_OPERATORS && hash != name_hash(operators[which]))
      which++;
    const r_object first = r_fetch(heap, head.cdr);
    steps[n].joint = which;
    steps[n].name = r_fetch(heap, r_fetch(heap, first.cdr).car);
    if (which == N_OPERATORS ||
        (steps[n].name.type != R_SYMBOL && which != INDEXING))
      return -1;
    head = r_fetch(heap, first.car);
  }
  int end = head.type == R_SYMBOL ? r_text(heap, &head, 0) : -1;
  while (n-- > 0) {
    end = add_to_text(heap, end, operators[steps[n].joint]);
    end = steps[n].name.type == R_SYMBOL ? r_text(heap, &steps[n].name, end)
                                         : add_to_text(heap, end, "...");
    if (steps[n].joint == INDEXING)
      end = add_to_text(heap, end, "]]");
  }
  return end;
}
