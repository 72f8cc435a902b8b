#include "rstack/values.h"

#include "platform/hash.h"

enum { TYPE_BITS = 31, ALTREP_BIT = 1 << 7, ACTIVE_BIT = 1 << 23 };
enum { DEEPEST_VALUE = 16, DEEPEST_SCOPE = 32, MOST_BINDINGS = 512 };

static const r_object UNKNOWN = {.type = R_UNREADABLE};

static r_object unboxed_value(const r_object *holder) {
  return (r_object){.type = holder->unboxed, .length = 1, .first = holder->car};
}

/* The header of a vector that R's methods expand. */
typedef struct {
  uint64_t flags;
  r_address attributes, links[2], state, expanded, methods;
} altrep_header;

static bool has_class(r_heap *heap, const altrep_header *of, const char *stem) {
  const r_object info = r_fetch(heap, r_fetch(heap, of->methods).attributes);
  const r_object name = r_fetch(heap, info.car);
  const size_t size = strlen(stem);
  return r_text(heap, &name, 0) >= (int)size &&
         memcmp(heap->text, stem, size) == 0;
}

static r_object compact_value(r_heap *heap, const altrep_header *of) {
  double length = 0;
  return r_read(heap, of->state + VECTOR_DATA, &length, sizeof length) &&
                 length >= 0 && length < 0x1p52
             ? (r_object){.type = R_INTEGER, .length = (int64_t)length}
             : UNKNOWN;
}

r_object value_at(r_heap *heap, r_address at) {
  altrep_header outermost = {0};
  r_object found = UNKNOWN;
  for (int i = 0; i < DEEPEST_VALUE; i++) {
    found = r_fetch(heap, at);
    altrep_header header;
    if (found.type == R_PROMISE && found.unboxed)
      return unboxed_value(&found);
    if (found.type == R_PROMISE) {
      at = found.value;
      continue;
    }
    if (found.type != R_UNREADABLE || at % 8 != 0 ||
        !r_read(heap, at, &header, sizeof header) ||
        !(header.flags & ALTREP_BIT))
      break;
    if (outermost.flags == 0)
      outermost = header;
    if (has_class(heap, &header, "compact_")) {
      found = compact_value(heap, &header);
      break;
    }
    if (has_class(heap, &header, "wrap_")) {
      at = header.state;
    } else if (has_class(heap, &header, "deferred_string")) {
      const r_object state = r_fetch(heap, header.state);
      at = state.type == R_PAIRLIST ? state.car : header.expanded;
    } else {
      break;
    }
  }
  /* A symbol stands in for a value that is missing or still to come. */
  if (found.type == R_SYMBOL || found.type == R_PROMISE ||
      found.type == R_UNREADABLE)
    return UNKNOWN;
  if (outermost.flags != 0) {
    const int type = (int)(outermost.flags & TYPE_BITS);
    found.address = type == found.type ? found.address : 0;
    found.type = type;
    found.attributes = outermost.attributes;
  }
  return found;
}

static r_object bound_value(r_heap *heap, const r_object *cell) {
  if (r_word(heap, cell->address) & ACTIVE_BIT)
    return UNKNOWN;
  return cell->unboxed ? unboxed_value(cell) : value_at(heap, cell->car);
}

/* A symbol's name keeps its hash where a vector has its capacity. */
static r_object first_cell(r_heap *heap, const r_object *env, uint64_t hash) {
  const r_object table = r_fetch(heap, env->table);
  return table.type == R_LIST && table.length > 0
             ? r_element(heap, &table, (int64_t)(hash % (uint64_t)table.length))
             : r_fetch(heap, env->bindings);
}

r_object value_of(r_heap *heap, r_address env, r_address symbol) {
  const uint64_t hash =
      (uint64_t)r_fetch(heap, r_fetch(heap, symbol).car).capacity;
  for (int depth = 0; depth < DEEPEST_SCOPE; depth++) {
    const r_object scope = r_fetch(heap, env);
    if (scope.type != R_ENVIRONMENT)
      break;
    r_object cell = first_cell(heap, &scope, hash);
    for (int i = 0; cell.type == R_PAIRLIST; i++) {
      if (cell.tag == symbol)
        return bound_value(heap, &cell);
      if (i == MOST_BINDINGS)
        return UNKNOWN;
      cell = r_fetch(heap, cell.cdr);
    }
    if (env == heap->process.global_env)
      return (r_object){.type = R_NULL};
    env = scope.enclosure;
  }
  return UNKNOWN;
}

r_object local_value(r_heap *heap, r_address env, const char *name) {
  const r_object scope = r_fetch(heap, env);
  if (scope.type != R_ENVIRONMENT)
    return UNKNOWN;
  if (r_fetch(heap, scope.table).type == R_LIST)
    return r_variable(heap, env, name);
  const uint64_t hash = name_hash(name);
  r_object cell = r_fetch(heap, scope.bindings);
  for (int i = 0; cell.type == R_PAIRLIST && i < MOST_BINDINGS; i++) {
    if (r_symbol_at(heap, cell.tag).hash == hash)
      return bound_value(heap, &cell);
    cell = r_fetch(heap, cell.cdr);
  }
  return UNKNOWN;
}

static size_t element_size(int type) {
  switch (type) {
  case R_RAW:
    return 1;
  case R_LOGICAL:
  case R_INTEGER:
    return 4;
  case R_DOUBLE:
  case R_STRING:
  case R_LIST:
  case R_EXPRESSION:
    return 8;
  case R_COMPLEX:
    return 16;
  default:
    return 0;
  }
}

int64_t value_length(const r_object *value) {
  return element_size(value->type) > 0 && value->length >= 0 ? value->length
                                                             : -1;
}

int64_t value_rows(r_heap *heap, const r_object *value) {
  const uint64_t dim = name_hash("dim");
  const uint64_t row_names = name_hash("row.names");
  r_object cell = r_fetch(heap, value->attributes);
  for (int i = 0; cell.type == R_PAIRLIST && i < DEEPEST_VALUE; i++) {
    const uint64_t name = r_symbol_at(heap, cell.tag).hash;
    if (name == dim || name == row_names) {
      const r_object sizes = value_at(heap, cell.car);
      int32_t pair[2];
      memcpy(pair, &sizes.first, sizeof pair);
      if (name == dim)
        return sizes.type == R_INTEGER && sizes.address != 0 ? pair[0] : -1;
      /* Automatic row names are NA and their number. */
      if (sizes.type == R_INTEGER && sizes.length == 2 && pair[0] == INT32_MIN)
        return pair[1] < 0 ? -(int64_t)pair[1] : pair[1];
      return value_length(&sizes);
    }
    cell = r_fetch(heap, cell.cdr);
  }
  return -1;
}

static uint64_t element_at(r_heap *heap, const r_object *vector,
                           uint64_t position) {
  const size_t size = element_size(vector->type);
  uint64_t bits = 0;
  return r_read(heap, vector->address + VECTOR_DATA + size * position, &bits,
                size < sizeof bits ? size : sizeof bits)
             ? bits
             : 0;
}

uint64_t value_identity(r_heap *heap, const r_object *value) {
  enum { N_PROBES = 4 };
  const int64_t length = value_length(value);
  if (length == 1 && element_size(value->type) >= 4)
    return hash_word(1, element_size(value->type) == 4 ? (uint32_t)value->first
                                                       : value->first);
  uint64_t hash = hash_word(value->address, (uint64_t)length);
  for (uint64_t i = 0; i < N_PROBES && length > 0 && value->address != 0; i++)
    hash = hash_word(
        hash,
        element_at(heap, value, (uint64_t)(length - 1) * i / (N_PROBES - 1)));
  return hash;
}

/* Chao's estimator, from how many of the elements drawn came once and twice.
 * With too few of the second kind it would only be a guess. */
double distinct_elements(r_heap *heap, const r_object *value) {
  enum { N_DRAWS = 1024, N_SLOTS = 2048, LEAST_LENGTH = 10000, FEW = 8 };
  if (value->address == 0 || value_length(value) < LEAST_LENGTH ||
      (value->type != R_STRING && value->type != R_DOUBLE &&
       value->type != R_INTEGER))
    return -1;
  uint32_t seen[N_SLOTS] = {0}; /* a hash, and a count up to 3 in two bits */
  int with_count[4] = {0};
  for (uint64_t i = 0; i < N_DRAWS; i++) {
    const uint64_t position =
        (hash_word(hash_word(1, i), 1) >> 8) % (uint64_t)value->length;
    const uint64_t hash =
        hash_word(hash_word(1, element_at(heap, value, position)), 1);
    const uint32_t mark = (uint32_t)(hash >> 32) & ~3U;
    size_t slot = (mark >> 2) % N_SLOTS;
    while (seen[slot] != 0 && (seen[slot] & ~3U) != mark)
      slot = (slot + 1) % N_SLOTS;
    const uint32_t count = seen[slot] & 3U;
    if (count < 3) {
      seen[slot] = mark | (count + 1);
      with_count[count]--;
      with_count[count + 1]++;
    }
  }
  const double once = with_count[1];
  const double twice = with_count[2];
  if (heap->reads_left <= 0 || (twice < FEW && once > FEW))
    return -1;
  return once + twice + with_count[3] + once * (once - 1) / (2 * (twice + 1));
}
