#include "rstack/units.h"

#include "platform/hash.h"

enum { CHECKED_CELLS = 4, LONGEST_CHAIN = 4096, LINES_AT_ONCE = 1024 };
enum { UNIT_FIELDS = 11 };

/* A function may be called by any name, so it is known by an argument. The
 * rest are variables of its frame, or NULL. */
struct file_reader {
  const char *package, *argument, *file, *statement, *chunk;
};

static const file_reader file_readers[] = {
    {"base", "prompt.echo", "ofile", "i", NULL}, /* source() */
    {"base", "toplevel.env", "file", "i", NULL}, /* sys.source() */
    {"knitr", "tangle", "input", NULL, NULL},    /* knit() */
    {"knitr", "block", NULL, NULL, "label"},     /* call_block() */
    {"rmarkdown", "knit_root_dir", "original_input", NULL, NULL}, /* render() */
};

void units_open(unit_store *self, const r_process *process, recording *out) {
  self->heap.process = *process;
  self->tree.heap = &self->heap;
  self->tree.nodes = self->nodes;
  self->tree.capacity = MOST_NODES;
  self->out = out;
}

bool units_make_room(unit_store *self) {
  if (self->tree.n < MOST_NODES / 4 * 3 && self->n_units < MOST_UNITS / 2)
    return false;
  self->tree.n = self->n_units = 0;
  memset(self->roots, 0, sizeof self->roots);
  return true;
}

#define ENTRY_FOR(cache, address)                                              \
  (&(cache)[hash_word(0, address) % (sizeof(cache) / sizeof *(cache))])

static record_id text_of(unit_store *self, const r_object *object) {
  const int size = r_text(&self->heap, object, 0);
  return size < 0 ? 0 : record_text(self->out, self->heap.text, (size_t)size);
}

static record_id text_variable(unit_store *self, r_address env,
                               const char *name) {
  const r_object value = r_variable(&self->heap, env, name);
  return value.type == R_STRING ? text_of(self, &value) : 0;
}

/* A namespace's parent holds its imports, has a name, and is a child of base's
 * namespace. testthat runs the user's tests in a copy that is not registered.
 */
record_id package_of(unit_store *self, r_address env) {
  r_heap *const heap = &self->heap;
  r_object inner = {0};
  r_object outer = {0};
  for (int i = 0; env != heap->process.base_namespace; i++) {
    inner = outer;
    outer = r_fetch(heap, env);
    if (env == heap->process.global_env)
      return 0;
    if (outer.type != R_ENVIRONMENT || i == LONGEST_CHAIN)
      return record_text(self->out, "", 0);
    env = outer.enclosure;
  }
  if (r_fetch(heap, outer.attributes).type != R_PAIRLIST)
    return record_text(self->out, "base", 4);
  cache_entry *const known = ENTRY_FOR(self->namespaces, inner.address);
  if (known->address != inner.address || known->check != outer.address) {
    const r_object name =
        r_fetch(heap, r_name_of(heap, heap->process.namespaces, inner.address));
    *known =
        (cache_entry){inner.address, outer.address, {text_of(self, &name)}};
  }
  return known->values[0];
}

/* An address may have been freed and used again, but hardly with all these. */
static cache_entry identity_of(unit_store *self, const r_object *code,
                               const file_place *within) {
  const bool is_closure = code->type == R_CLOSURE;
  r_object cell = is_closure ? uncompiled(&self->heap, code->body) : *code;
  cache_entry entry = {cell.address,
                       is_closure ? code->formals
                                  : hash_bytes(within, sizeof *within),
                       {0}};
  for (int i = 0;
       i < CHECKED_CELLS && (cell.type == R_CALL || cell.type == R_PAIRLIST);
       i++) {
    entry.check = hash_word(hash_word(entry.check, cell.car), cell.cdr);
    cell = r_fetch(&self->heap, cell.cdr);
  }
  return entry;
}

int known_unit(unit_store *self, const r_object *code,
               const file_place *within) {
  const cache_entry wanted = identity_of(self, code, within);
  const cache_entry *const known = ENTRY_FOR(self->roots, wanted.address);
  return wanted.address != 0 && known->address == wanted.address &&
                 known->check == wanted.check
             ? (int)known->values[0]
             : NO_NODE;
}

static record_id record_lines(unit_store *self, const r_object *lines) {
  double *const fields = self->tree.tokens;
  const record_id id = as_record_id(hash_word(
      hash_word(lines->address, lines->first), (uint64_t)lines->length));
  for (int64_t first = 0; first < lines->length && self->heap.reads_left > 0;
       first += LINES_AT_ONCE) {
    size_t n = 0;
    fields[n++] = (double)id;
    fields[n++] = (double)first;
    for (int64_t i = first; i < lines->length && i < first + LINES_AT_ONCE;
         i++) {
      const r_object line = r_element(&self->heap, lines, i);
      fields[n++] = (double)text_of(self, &line);
    }
    record(self->out, RECORD_lines, fields, n);
  }
  return id;
}

/* The `file`, `directory` and `lines` of a srcfile. That of an installed
 * package stands for an original, and is none of the user's. */
static const uint64_t *describe_srcfile(unit_store *self, r_address srcfile) {
  const r_object lines = r_variable(&self->heap, srcfile, "lines");
  const uint64_t check = hash_word(lines.address, lines.first);
  cache_entry *const known = ENTRY_FOR(self->srcfiles, srcfile);
  if (known->address == srcfile && known->check == check && lines.address != 0)
    return known->values;
  *known = (cache_entry){srcfile, check, {0}};
  if (lines.type == R_STRING ||
      r_variable(&self->heap, srcfile, "original").type == R_UNREADABLE) {
    known->values[0] = text_variable(self, srcfile, "filename");
    known->values[1] = text_variable(self, srcfile, "wd");
    known->values[2] = lines.type == R_STRING ? record_lines(self, &lines) : 0;
  }
  return known->values;
}

static const file_reader *as_file_reader(unit_store *self, r_address formals,
                                         record_id package) {
  for (size_t i = 0; i < sizeof file_readers / sizeof *file_readers; i++) {
    const file_reader *const one = &file_readers[i];
    if (package != as_record_id(name_hash(one->package)))
      continue;
    for (r_object cell = r_fetch(&self->heap, formals); cell.type == R_PAIRLIST;
         cell = r_fetch(&self->heap, cell.cdr))
      if (r_symbol_at(&self->heap, cell.tag).hash == name_hash(one->argument))
        return one;
  }
  return NULL;
}

/* Without a source file, the function will be shown as R prints it. */
static void record_tokens(unit_store *self, const r_object *closure,
                          record_id key) {
  call_tree *const tree = &self->tree;
  if (!recording_lacks(self->out, RECORD_code, key))
    return;
  const int end = tree->n;
  tree->spelled = self->out;
  if (tree_add(tree, closure) != NO_NODE && !tree->holds_values) {
    tree->tokens[0] = (double)key;
    record(self->out, RECORD_code, tree->tokens,
           1 + 2 * (size_t)tree->n_tokens);
  }
  tree->spelled = NULL;
  tree->n = end;
}

/* Of a package's code the key will do, as the package holds the rest. */
static void record_unit(unit_store *self, const uint64_t *fields, int root,
                        bool with_calls) {
  double *const all = self->tree.tokens;
  size_t n = 0;
  for (; n < UNIT_FIELDS; n++)
    all[n] = (double)fields[n];
  for (int i = root;
       with_calls && i < self->tree.n && n < 2 * (size_t)MOST_TOKENS; i++) {
    all[n++] = (double)self->nodes[i].key;
    all[n++] = self->nodes[i].size;
  }
  record(self->out, RECORD_unit, all, n);
}

int keep_unit(unit_store *self, int root, const r_object *code, unit_kind kind,
              record_id package, record_id name, const file_place *within) {
  if (root == NO_NODE || self->n_units == MOST_UNITS)
    return NO_NODE;
  r_heap *const heap = &self->heap;
  const bool is_closure = code->type == R_CLOSURE;
  const bool is_writable = is_closure && !self->tree.holds_values;
  const r_object srcref = r_attribute(heap, code, "srcref");
  const bool has_srcref = srcref.type == R_INTEGER && srcref.length > 0;
  const uint64_t *const source = describe_srcfile(
      self, has_srcref ? r_attribute(heap, &srcref, "srcfile").address
                       : self->tree.srcfile);
  const bool is_users =
      package == 0 || source[0] != 0 || package == as_record_id(name_hash(""));
  const file_place place = is_closure || !is_users ? (file_place){0} : *within;
  uint64_t fields[UNIT_FIELDS] = {0,
                                  kind,
                                  self->nodes[root].key,
                                  package,
                                  is_users ? name : 0,
                                  source[0] != 0 ? source[0] : place.file,
                                  source[1],
                                  source[2],
                                  has_srcref ? (uint32_t)srcref.first : 0,
                                  place.statement,
                                  place.chunk};
  const record_id id = fields[0] =
      as_record_id(hash_bytes(fields, sizeof fields));
  fields[4] = name;
  if (recording_lacks(self->out, RECORD_unit, id))
    record_unit(self, fields, root, is_users);
  if (is_writable && package == 0)
    record_tokens(self, code, self->nodes[root].key);

  for (int i = root; i < self->tree.n; i++)
    self->nodes[i].unit = self->n_units;
  self->units[self->n_units++] = (code_unit){
      id,
      package,
      kind,
      root,
      is_closure ? as_file_reader(self, code->formals, package) : NULL,
      0};
  cache_entry entry = identity_of(self, code, within);
  entry.values[0] = (uint64_t)root;
  *ENTRY_FOR(self->roots, entry.address) = entry;
  return root;
}

void follow_reading(unit_store *self, const file_reader *reader, r_address env,
                    file_place *within) {
  if (reader->chunk != NULL) {
    within->chunk = text_variable(self, env, reader->chunk);
    return;
  }
  *within = (file_place){.file = text_variable(self, env, reader->file)};
  const double path = (double)within->file;
  if (within->file != 0 &&
      recording_lacks(self->out, RECORD_path, within->file))
    record(self->out, RECORD_path, &path, 1);
  if (reader->statement != NULL && within->file != 0) {
    const r_object number = r_variable(&self->heap, env, reader->statement);
    within->statement = number.type == R_INTEGER ? (uint32_t)number.first : 0;
  }
}
