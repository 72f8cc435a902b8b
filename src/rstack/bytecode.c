#include "rstack/bytecode.h"

#include "platform/hash.h"

enum { LAST_CONSTANTS = 4, LOOK_AHEAD = 512, CHUNK = 128 };

typedef struct {
  r_heap *heap;
  r_object constants;
  /* For each word of the code, which constant is the expression that it is
   * part of. */
  r_address expressions;
  r_address words;
  int64_t n;
} compiled;

static bool open_code(compiled *self, r_address address) {
  r_heap *const heap = self->heap;
  const r_object code = r_fetch(heap, address);
  const r_object instructions = r_fetch(heap, code.instructions);
  self->constants = r_fetch(heap, code.constants);
  if (code.type != R_BYTECODE || instructions.type != R_INTEGER ||
      self->constants.type != R_LIST || self->constants.length < 0)
    return false;
  self->words = instructions.address + VECTOR_DATA;
  self->n = instructions.length / 2;
  for (int i = 1; i <= LAST_CONSTANTS; i++) {
    const r_object index =
        r_element(heap, &self->constants, self->constants.length - i);
    if (index.type != R_INTEGER || index.length != self->n)
      continue;
    const r_object class = r_attribute(heap, &index, "class");
    const int size = r_text(heap, &class, 0);
    self->expressions = index.address + VECTOR_DATA;
    if (size > 0 &&
        hash_bytes(heap->text, (size_t)size) == name_hash("expressionsIndex"))
      return true;
  }
  return false;
}

bool is_pc_in(r_heap *heap, r_address pc, r_address code) {
  const r_object object = r_fetch(heap, code);
  const r_object words = r_fetch(heap, object.instructions);
  return object.type == R_BYTECODE && words.type == R_INTEGER &&
         pc - (words.address + VECTOR_DATA) < 4 * (uint64_t)words.length;
}

static int32_t constant_of(const compiled *self, int64_t word) {
  int32_t constant;
  return r_read(self->heap, self->expressions + 4 * (uint64_t)word, &constant,
                sizeof constant)
             ? constant
             : -1;
}

/* A package that is loaded has some calls apart from its functions' bodies. */
static int node_of(call_tree *tree, const r_object *call, int root) {
  const int end = root + tree->nodes[root].size;
  for (int i = root; i < end; i++)
    if (tree->nodes[i].address == call->address)
      return i;
  const int copy = tree_add(tree, call);
  if (copy == NO_NODE)
    return NO_NODE;
  tree->n = copy;
  for (int i = root; i < end; i++)
    if (tree->nodes[i].key == tree->nodes[copy].key)
      return i;
  return NO_NODE;
}

static bool has_part(r_heap *heap, r_object cell, const r_object *part) {
  for (; cell.type == R_CALL || cell.type == R_PAIRLIST;
       cell = r_fetch(heap, cell.cdr))
    if (cell.car == part->address)
      return true;
  return false;
}

static bool is_assignment(r_heap *heap, const r_object *call) {
  const uint64_t name = r_symbol_at(heap, call->car).hash;
  return name == name_hash("<-") || name == name_hash("=") ||
         name == name_hash("<<-");
}

/* Fetching a variable is part of the next call that names it. The compiler
 * makes up calls such as `[<-`(`*tmp*`, i), which are part of the assignment
 * that ends next. Moves `word` on to that call. */
static int written_call(call_tree *tree, const compiled *code, int64_t *word,
                        int root) {
  r_heap *const heap = code->heap;
  int32_t constant = constant_of(code, *word);
  const r_object first = r_element(heap, &code->constants, constant);
  int node = first.type == R_CALL ? node_of(tree, &first, root) : NO_NODE;
  /* That is what it makes of local(). */
  if (first.type == R_CALL && r_fetch(heap, first.car).type == R_CALL &&
      r_symbol_at(heap, r_fetch(heap, first.car).car).hash ==
          name_hash("function"))
    return node;
  for (int i = 0; node == NO_NODE && i < LOOK_AHEAD && *word + 1 < code->n;
       i++) {
    const int32_t before = constant;
    constant = constant_of(code, ++*word);
    if (constant == before)
      continue;
    const r_object next = r_element(heap, &code->constants, constant);
    if (next.type == R_CALL &&
        (first.type == R_CALL ? is_assignment(heap, &next)
         : first.type == R_SYMBOL
             ? has_part(heap, next, &first) || is_assignment(heap, &next)
             : true))
      node = node_of(tree, &next, root);
  }
  return node;
}

/* The arguments of a closure, and a function's body, are compiled apart. */
static bool is_compiled_with(call_tree *tree, int node, int root) {
  while (node != root) {
    node = tree->nodes[node].parent;
    if (r_symbol_at(tree->heap, tree->nodes[node].symbol).primitive == 0 ||
        tree->nodes[node].head == name_hash("function"))
      return false;
  }
  return true;
}

/* The `wanted`th of the calls that equal `node`, from 0, or else their number.
 */
static int nth_equal(call_tree *tree, int node, int root, int64_t wanted) {
  int n = 0;
  for (int i = root; i < root + tree->nodes[root].size; i++)
    if (tree->nodes[i].key == tree->nodes[node].key &&
        is_compiled_with(tree, i, root) && n++ == wanted)
      return i;
  return n;
}

/* Equal calls share one constant, and are compiled to equal instructions in
 * the order in which they were written. */
static int among_equals(call_tree *tree, const compiled *code, int64_t word,
                        int node, int root) {
  const int n_equal = nth_equal(tree, node, root, -1);
  if (n_equal < 2)
    return n_equal == 1 ? nth_equal(tree, node, root, 0) : node;
  const int32_t constant = constant_of(code, word);
  const uint64_t operation =
      r_word(code->heap, code->words + 8 * (uint64_t)word);
  int64_t before = 0;
  int64_t total = 0;
  int32_t constants[CHUNK];
  for (int64_t start = 0; start < code->n; start += CHUNK) {
    const int64_t n = code->n - start < CHUNK ? code->n - start : CHUNK;
    if (!r_read(code->heap, code->expressions + 4 * (uint64_t)start, constants,
                4 * (size_t)n))
      return node;
    for (int64_t i = start; i < start + n; i++)
      if (constants[i - start] == constant &&
          r_word(code->heap, code->words + 8 * (uint64_t)i) == operation) {
        total++;
        before += i < word;
      }
  }
  return before >= total || total % n_equal != 0
             ? node
             : nth_equal(tree, node, root, before * n_equal / total);
}

int running_node(call_tree *tree, const bytecode_place *at, int root) {
  compiled code = {.heap = tree->heap};
  if (root == NO_NODE || !open_code(&code, at->code))
    return NO_NODE;
  int64_t word = at->pc != 0 ? (int64_t)((at->pc - code.words) / 8) : at->index;
  if (word <= 0 || word >= code.n)
    return NO_NODE;
  const int node = written_call(tree, &code, &word, root);
  return node == NO_NODE ? root : among_equals(tree, &code, word, node, root);
}
