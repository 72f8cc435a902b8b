#include "rstack/objects.h"

#include "platform/hash.h"

enum { TYPE_BITS = 31, ALTREP_BIT = 128, UNBOXED_SHIFT = 48 };

static const r_object NO_OBJECT = {.type = R_UNREADABLE};

void apply_secrets(r_process *process, const r_secrets *secrets) {
  const r_address base = process->context;
  process->promises = base + (uint64_t)secrets->promises;
  process->bytecode = base + (uint64_t)secrets->bytecode;
  process->pc = base + (uint64_t)secrets->pc;
  process->in_bytecode = base + (uint64_t)secrets->in_bytecode;
  process->collecting =
      secrets->collecting == 0 ? 0 : base + (uint64_t)secrets->collecting;
}

bool r_read(r_heap *heap, r_address at, void *copy, size_t size) {
  return heap->reads_left-- > 0 && at != 0 &&
         heap->process.read(heap->process.memory, at, copy, size);
}

uint64_t r_word(r_heap *heap, r_address at) {
  uint64_t word;
  return r_read(heap, at, &word, sizeof word) ? word : 0;
}

r_object r_fetch(r_heap *heap, r_address at) {
  uint64_t words[7];
  if (at % 8 != 0 || !r_read(heap, at, words, sizeof words) ||
      (words[0] & ALTREP_BIT))
    return NO_OBJECT;
  return (r_object){.type = (int)(words[0] & TYPE_BITS),
                    .unboxed = (int)(words[0] >> UNBOXED_SHIFT),
                    .address = at,
                    .attributes = words[1],
                    .car = words[4],
                    .cdr = words[5],
                    .tag = words[6]};
}

r_object r_element(r_heap *heap, const r_object *vector, int64_t position) {
  if ((vector->type != R_LIST && vector->type != R_EXPRESSION &&
       vector->type != R_STRING) ||
      position < 0 || position >= vector->length)
    return NO_OBJECT;
  return r_fetch(heap, position == 0
                           ? vector->first
                           : r_word(heap, vector->address + VECTOR_DATA +
                                              8 * (uint64_t)position));
}

int r_text(r_heap *heap, const r_object *object, int offset) {
  const r_object chars = object->type == R_SYMBOL   ? r_fetch(heap, object->car)
                         : object->type == R_STRING ? r_element(heap, object, 0)
                                                    : *object;
  if (chars.type != R_CHARS || offset < 0 || chars.length < 0 ||
      chars.length > LONGEST_TEXT - offset ||
      (chars.length > 0 && !r_read(heap, chars.address + VECTOR_DATA,
                                   heap->text + offset, (size_t)chars.length)))
    return -1;
  return offset + (int)chars.length;
}

uint64_t name_hash(const char *name) {
  return hash_bytes(name, strlen(name));
}

r_symbol r_symbol_at(r_heap *heap, r_address at) {
  r_symbol *const known = &heap->symbols[hash_word(0, at) % N_CACHED_SYMBOLS];
  if (known->address == at)
    return *known;
  const r_object symbol = r_fetch(heap, at);
  const int size = symbol.type == R_SYMBOL ? r_text(heap, &symbol, 0) : -1;
  if (size < 0)
    return (r_symbol){0};
  const int type = r_fetch(heap, symbol.cdr).type;
  *known = (r_symbol){at, hash_bytes(heap->text, (size_t)size),
                      type == R_SPECIAL || type == R_BUILTIN ? symbol.cdr : 0,
                      type == R_BUILTIN, (char)(size > 0 ? heap->text[0] : 0)};
  return *known;
}

/* The first cell with that name, or else (if the hash is 0) with that value. */
static r_object find_cell(r_heap *heap, r_object cell, uint64_t hash,
                          r_address value) {
  for (; cell.type == R_PAIRLIST; cell = r_fetch(heap, cell.cdr))
    if (hash != 0 ? r_symbol_at(heap, cell.tag).hash == hash
                  : cell.car == value)
      return cell;
  return NO_OBJECT;
}

static r_object find_binding(r_heap *heap, r_address at, uint64_t hash,
                             r_address value) {
  const r_object env = r_fetch(heap, at);
  if (env.type != R_ENVIRONMENT)
    return NO_OBJECT;
  const r_object table = r_fetch(heap, env.table);
  r_object cell = find_cell(heap, r_fetch(heap, env.bindings), hash, value);
  for (int64_t i = 0; table.type == R_LIST && i < table.length &&
                      cell.type != R_PAIRLIST && heap->reads_left > 0;
       i++)
    cell = find_cell(heap, r_element(heap, &table, i), hash, value);
  return cell;
}

r_object r_attribute(r_heap *heap, const r_object *object, const char *name) {
  const r_object first = r_fetch(heap, object->attributes);
  return r_fetch(heap, find_cell(heap, first, name_hash(name), 0).car);
}

r_object r_variable(r_heap *heap, r_address env, const char *name) {
  const r_object cell = find_binding(heap, env, name_hash(name), 0);
  if (cell.unboxed == R_INTEGER)
    return (r_object){.type = R_INTEGER, .length = 1, .first = cell.car};
  const r_object value = cell.unboxed ? NO_OBJECT : r_fetch(heap, cell.car);
  if (value.type != R_PROMISE)
    return value;
  /* One that has no value yet holds a symbol in its place. */
  const r_object forced =
      value.unboxed ? NO_OBJECT : r_fetch(heap, value.value);
  return forced.type == R_SYMBOL ? NO_OBJECT : forced;
}

bool r_is_forced(r_heap *heap, r_address env, const char *name) {
  const r_object cell = find_binding(heap, env, name_hash(name), 0);
  const r_object value = cell.unboxed ? NO_OBJECT : r_fetch(heap, cell.car);
  return value.type == R_PROMISE &&
         (value.unboxed || r_fetch(heap, value.value).type != R_SYMBOL);
}

r_address r_name_of(r_heap *heap, r_address env, r_address value) {
  return find_binding(heap, env, 0, value).tag;
}
