#include "symbols/names.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* ISO C has no cast from dlsym's result to a function pointer. */
static bool find_function(void *library, const char *name, void *pointer) {
  void *const address = library == NULL ? NULL : dlsym(library, name);
  memcpy(pointer, &address, sizeof address);
  return address != NULL;
}

char *demangled(const char *symbol) {
  static char *(*demangle)(const char *, char *, size_t *, int *);
  if (strncmp(symbol, "_Z", 2) != 0 ||
      (demangle == NULL && !find_function(dlopen("libstdc++.so.6", RTLD_LAZY),
                                          "__cxa_demangle", (void *)&demangle)))
    return NULL;
  int outcome;
  return demangle(symbol, NULL, NULL, &outcome);
}

void free_places(place_list *list) {
  for (size_t i = 0; i < list->n; i++) {
    free(list->places[i].name);
    free(list->places[i].file);
  }
  free(list->places);
  *list = (place_list){0};
}

#ifdef HAVE_LIBDW

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <stdio.h>

#define LIBDW_FUNCTIONS(X)                                                     \
  X(dwfl_begin)                                                                \
  X(dwfl_end)                                                                  \
  X(dwfl_report_elf)                                                           \
  X(dwfl_report_end)                                                           \
  X(dwfl_build_id_find_debuginfo)                                              \
  X(dwfl_offline_section_address)                                              \
  X(dwfl_module_getsymtab)                                                     \
  X(dwfl_module_getsym_info)                                                   \
  X(dwfl_module_nextcu)                                                        \
  X(dwarf_attr)                                                                \
  X(dwarf_attr_integrate)                                                      \
  X(dwarf_child)                                                               \
  X(dwarf_filesrc)                                                             \
  X(dwarf_formstring)                                                          \
  X(dwarf_formudata)                                                           \
  X(dwarf_getsrc_die)                                                          \
  X(dwarf_getsrcfiles)                                                         \
  X(dwarf_lineno)                                                              \
  X(dwarf_linesrc)                                                             \
  X(dwarf_ranges)                                                              \
  X(dwarf_siblingof)                                                           \
  X(dwarf_tag)

/* Loaded on first use: linking it would slow every library(pbdPAPI). */
static struct {
#define DECLARE(name) __typeof__(name) *(name);
  LIBDW_FUNCTIONS(DECLARE)
} dw;

bool names_are_available(void) {
  static bool loaded;
  if (loaded)
    return true;
  void *const library = dlopen("libdw.so.1", RTLD_LAZY);
  loaded = true;
#define FIND(name) loaded &= find_function(library, #name, (void *)&dw.name);
  LIBDW_FUNCTIONS(FIND)
  return loaded;
}

enum { DEEPEST_SCOPE = 200 };

/* Places of one address are chained, since they are found out of order. */
typedef struct {
  const char *name, *file, *folder;
  int line;
  size_t inner; /* the position of the next, or 0 */
} scope_link;

typedef struct {
  const uint64_t *addresses;
  size_t n;
  scope_link *links; /* the first `n` are the outermost */
  size_t n_links, room;
  size_t *innermost;
  bool *has_scope;
  bool out_of_memory;
  Dwarf_Die *unit;
  Dwarf_Addr bias;
  const char *folder;
} search;

static size_t first_from(const search *self, uint64_t address) {
  size_t low = 0;
  for (size_t high = self->n; low < high;) {
    const size_t middle = (low + high) / 2;
    if (self->addresses[middle] < address)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

/* A symbol names only the addresses within its size. Of its aliases, the one
 * with the fewest leading underscores is the one that people know. */
static void read_symbols(search *self, Dwfl_Module *module) {
  const int n_symbols = dw.dwfl_module_getsymtab(module);
  for (int s = 1; s < n_symbols; s++) {
    GElf_Sym symbol;
    GElf_Addr start;
    const char *const name = dw.dwfl_module_getsym_info(
        module, s, &symbol, &start, NULL, NULL, NULL);
    if (name == NULL || GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
      continue;
    for (size_t i = first_from(self, start);
         i < self->n && self->addresses[i] - start < symbol.st_size; i++) {
      const char *const rival = self->links[i].name;
      if (rival == NULL || strspn(name, "_") <= strspn(rival, "_"))
        self->links[i].name = name;
    }
  }
}

static const char *text_of(Dwarf_Die *scope, unsigned attribute) {
  Dwarf_Attribute value;
  return dw.dwarf_formstring(dw.dwarf_attr_integrate(scope, attribute, &value));
}

static Dwarf_Word number_of(Dwarf_Die *scope, unsigned attribute) {
  Dwarf_Attribute value;
  Dwarf_Word number = 0;
  (void)dw.dwarf_formudata(dw.dwarf_attr(scope, attribute, &value), &number);
  return number;
}

static bool is_mangled(const char *name) {
  return name != NULL && strncmp(name, "_Z", 2) == 0;
}

/* Only a mangled name has the class and namespace. */
static const char *name_of(Dwarf_Die *scope, const char *symbol) {
  const char *const linked = text_of(scope, DW_AT_linkage_name);
  const char *const plain = text_of(scope, DW_AT_name);
  if (is_mangled(linked))
    return linked;
  return is_mangled(symbol) || plain == NULL ? symbol : plain;
}

static void enter_inlined(search *self, size_t at, Dwarf_Die *scope) {
  if (self->n_links == self->room) {
    scope_link *const grown =
        realloc(self->links, 2 * self->room * sizeof *grown);
    if (grown == NULL) {
      self->out_of_memory = true;
      return;
    }
    self->links = grown;
    self->room *= 2;
  }
  scope_link *const caller = &self->links[self->innermost[at]];
  scope_link *const added = &self->links[self->n_links];
  *added = *caller;
  added->name = name_of(scope, NULL);
  Dwarf_Files *files = NULL;
  (void)dw.dwarf_getsrcfiles(self->unit, &files, NULL);
  caller->file =
      dw.dwarf_filesrc(files, number_of(scope, DW_AT_call_file), NULL, NULL);
  caller->line = (int)number_of(scope, DW_AT_call_line);
  caller->inner = self->innermost[at] = self->n_links++;
}

static void enter_function(search *self, size_t at, Dwarf_Die *scope) {
  scope_link *const outermost = &self->links[at];
  Dwarf_Line *const line =
      dw.dwarf_getsrc_die(self->unit, self->addresses[at] - self->bias);
  *outermost = (scope_link){.name = name_of(scope, outermost->name),
                            .file = dw.dwarf_linesrc(line, NULL, NULL),
                            .folder = self->folder};
  (void)dw.dwarf_lineno(line, &outermost->line);
  self->innermost[at] = at;
  self->has_scope[at] = true;
}

/* Enters a scope for the addresses in it, and tells if there are any. The
 * linker leaves the scopes of code that it has dropped at address 0. */
static bool enter(search *self, Dwarf_Die *scope, int tag) {
  bool any = false;
  Dwarf_Addr base;
  Dwarf_Addr low;
  Dwarf_Addr high;
  for (ptrdiff_t next = 0;
       (next = dw.dwarf_ranges(scope, next, &base, &low, &high)) > 0;) {
    for (size_t at = first_from(self, low + self->bias);
         low > 0 && at < self->n && self->addresses[at] < high + self->bias;
         at++) {
      any = true;
      if (tag == DW_TAG_subprogram)
        enter_function(self, at, scope);
      else if (tag == DW_TAG_inlined_subroutine && self->has_scope[at])
        enter_inlined(self, at, scope);
    }
  }
  return any;
}

/* One pass over a unit serves all addresses; asking libdw for the scopes of
 * each would go through it again and again. A function that holds none of them
 * may still hold one that does, such as an OpenMP region. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than DEEPEST_SCOPE
static void search_scopes(search *self, Dwarf_Die *parent, int depth) {
  Dwarf_Die scope;
  if (depth > DEEPEST_SCOPE || dw.dwarf_child(parent, &scope) != 0)
    return;
  do {
    const int tag = dw.dwarf_tag(&scope);
    const bool is_inlined = tag == DW_TAG_inlined_subroutine;
    const bool entered =
        (is_inlined || tag == DW_TAG_subprogram) && enter(self, &scope, tag);
    if (entered || !is_inlined)
      search_scopes(self, &scope, depth + 1);
  } while (dw.dwarf_siblingof(&scope, &scope) == 0);
}

static void read_scopes(search *self, Dwfl_Module *module) {
  while ((self->unit =
              dw.dwfl_module_nextcu(module, self->unit, &self->bias)) != NULL) {
    self->folder = text_of(self->unit, DW_AT_comp_dir);
    if (enter(self, self->unit, DW_TAG_compile_unit))
      search_scopes(self, self->unit, 0);
  }
}

static place copy_place(size_t at, const scope_link *from) {
  place copy = {.at = at};
  if (from->name != NULL) {
    copy.name = demangled(from->name);
    if (copy.name == NULL)
      copy.name = strdup(from->name);
  }
  if (from->file == NULL || from->line <= 0)
    return copy;
  const bool whole =
      from->file[0] == '/' || from->folder == NULL || from->folder[0] != '/';
  if (asprintf(&copy.file, "%s%s%s", whole ? "" : from->folder,
               whole ? "" : "/", from->file) < 0)
    copy.file = NULL;
  copy.line = from->line;
  return copy;
}

static bool copy_places(const search *self, place_list *found) {
  found->places = malloc((self->n_links + 1) * sizeof *found->places);
  if (found->places == NULL || self->out_of_memory)
    return false;
  for (size_t at = 0; at < self->n; at++) {
    size_t next = at;
    do {
      found->places[found->n++] = copy_place(at, &self->links[next]);
      next = self->links[next].inner;
    } while (next != 0);
  }
  return true;
}

/* Separate debug files are found by build id, and never over the network. */
bool name_addresses(const char *path, const uint64_t *addresses, size_t n,
                    bool lines, place_list *found) {
  *found = (place_list){0};
  if (!names_are_available())
    return false;
  const Dwfl_Callbacks callbacks = {
      .find_debuginfo = dw.dwfl_build_id_find_debuginfo,
      .section_address = dw.dwfl_offline_section_address};
  search self = {.addresses = addresses,
                 .n = n,
                 .links = calloc(n + 1, sizeof *self.links),
                 .n_links = n,
                 .room = n + 1,
                 .innermost = calloc(n + 1, sizeof *self.innermost),
                 .has_scope = calloc(n + 1, sizeof *self.has_scope)};
  Dwfl *const session = dw.dwfl_begin(&callbacks);
  bool done = session != NULL && self.links != NULL && self.innermost != NULL &&
              self.has_scope != NULL;
  if (done) {
    Dwfl_Module *const module =
        dw.dwfl_report_elf(session, path, path, -1, 0, true);
    (void)dw.dwfl_report_end(session, NULL, NULL);
    if (module != NULL)
      read_symbols(&self, module);
    if (module != NULL && lines)
      read_scopes(&self, module);
    done = copy_places(&self, found);
  }
  dw.dwfl_end(session);
  free(self.links);
  free(self.innermost);
  free(self.has_scope);
  return done;
}

#else

bool names_are_available(void) {
  return false;
}

bool name_addresses(const char *path, const uint64_t *addresses, size_t n,
                    bool lines, place_list *found) {
  (void)path;
  (void)addresses;
  (void)n;
  (void)lines;
  *found = (place_list){0};
  return false;
}

#endif
