#include "platform/import_hook.h"

#if defined(__linux__) && defined(__LP64__) &&                                 \
    (defined(__x86_64__) || defined(__aarch64__))
#include <dlfcn.h> /* also tells whether this is glibc */
#ifdef __GLIBC__
#define CAN_HOOK
#endif
#endif

#ifdef CAN_HOOK

#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
  const struct link_map *library;
  import_hook *hook;
} search;

static uintptr_t page_of(uintptr_t address) {
  return address & ~((uintptr_t)sysconf(_SC_PAGESIZE) - 1);
}

static uintptr_t dynamic_value(const struct link_map *library, int64_t tag) {
  for (const Elf64_Dyn *entry = library->l_ld; entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag == tag)
      return entry->d_un.d_ptr;
  return 0;
}

static uintptr_t *find_slot(const struct link_map *library, int64_t table_tag,
                            int64_t size_tag, const char *import) {
  const Elf64_Rela *const table =
      (const Elf64_Rela *)dynamic_value(library, table_tag);
  const Elf64_Sym *const symbols =
      (const Elf64_Sym *)dynamic_value(library, DT_SYMTAB);
  const char *const names = (const char *)dynamic_value(library, DT_STRTAB);
  if (table == NULL || symbols == NULL || names == NULL)
    return NULL;
  const size_t n = dynamic_value(library, size_tag) / sizeof *table;
  for (size_t i = 0; i < n; i++)
    if (strcmp(names + symbols[ELF64_R_SYM(table[i].r_info)].st_name, import) ==
        0)
      return (uintptr_t *)(library->l_addr + table[i].r_offset);
  return NULL;
}

/* The linker protects the whole pages of this segment once it has filled it. */
static int find_protection(struct dl_phdr_info *info, size_t size, void *data) {
  (void)size;
  const search *const wanted = data;
  if (info->dlpi_addr != wanted->library->l_addr)
    return 0;
  const uintptr_t slot = (uintptr_t)wanted->hook->slot;
  for (int i = 0; i < info->dlpi_phnum; i++) {
    const Elf64_Phdr *const segment = &info->dlpi_phdr[i];
    const uintptr_t start = info->dlpi_addr + segment->p_vaddr;
    if (segment->p_type == PT_GNU_RELRO && slot >= page_of(start) &&
        slot < page_of(start + segment->p_memsz))
      wanted->hook->read_only = true;
  }
  return 1;
}

bool import_hook_find(import_hook *hook, const char *caller,
                      const char *import) {
  const void *const function = dlsym(RTLD_DEFAULT, caller);
  Dl_info info;
  void *symbol = NULL;
  void *library = NULL;
  if (function == NULL || !dladdr1(function, &info, &symbol, RTLD_DL_SYMENT) ||
      !dladdr1(function, &info, &library, RTLD_DL_LINKMAP) || symbol == NULL)
    return false;
  *hook = (import_hook){.caller_start = (uintptr_t)function,
                        .caller_end = (uintptr_t)function +
                                      ((const Elf64_Sym *)symbol)->st_size};
  hook->slot = find_slot(library, DT_JMPREL, DT_PLTRELSZ, import);
  if (hook->slot == NULL) /* built with -fno-plt */
    hook->slot = find_slot(library, DT_RELA, DT_RELASZ, import);
  if (hook->slot == NULL)
    return false;
  hook->original = *hook->slot;
  search wanted = {library, hook};
  (void)dl_iterate_phdr(find_protection, &wanted);
  return true;
}

bool import_hook_point(const import_hook *hook, uintptr_t function) {
  void *const page = (void *)page_of((uintptr_t)hook->slot);
  if (hook->read_only && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0)
    return false;
  __atomic_store_n(hook->slot, function, __ATOMIC_RELEASE);
  if (hook->read_only)
    (void)mprotect(page, 1, PROT_READ);
  return true;
}

enum { MOST_REDIRECTIONS = 32 };

typedef struct {
  const redirection *wanted;
  int n;
  bool to_hooks;
} sweep;

static bool holds(const struct dl_phdr_info *info, uintptr_t address) {
  for (int i = 0; i < info->dlpi_phnum; i++)
    if (info->dlpi_phdr[i].p_type == PT_LOAD &&
        address - info->dlpi_addr - info->dlpi_phdr[i].p_vaddr <
            info->dlpi_phdr[i].p_memsz)
      return true;
  return false;
}

static bool binds_function(const Elf64_Rela *relocation) {
  const uint64_t type = ELF64_R_TYPE(relocation->r_info);
#ifdef __x86_64__
  return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
#else
  return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT;
#endif
}

static bool fills_pointer(const struct dl_phdr_info *info,
                          const Elf64_Rela *relocation) {
#ifdef __x86_64__
  const uint64_t wanted = R_X86_64_64;
#else
  const uint64_t wanted = R_AARCH64_ABS64;
#endif
  for (int i = 0;
       i < info->dlpi_phnum && ELF64_R_TYPE(relocation->r_info) == wanted; i++)
    if (info->dlpi_phdr[i].p_type == PT_LOAD &&
        (info->dlpi_phdr[i].p_flags & PF_W) &&
        relocation->r_offset - info->dlpi_phdr[i].p_vaddr <
            info->dlpi_phdr[i].p_memsz)
      return relocation->r_offset % 8 == 0;
  return false;
}

/* What an import will lead to once it is bound. A library may ask for an older
 * version of a function, which takes other arguments. */
static uintptr_t future_target(const struct link_map *library, size_t symbol,
                               const char *name) {
  const char *const names = (const char *)dynamic_value(library, DT_STRTAB);
  const Elf64_Half *const versions =
      (const Elf64_Half *)dynamic_value(library, DT_VERSYM);
  const uintptr_t needs = dynamic_value(library, DT_VERNEED);
  if (versions == NULL || needs == 0)
    return (uintptr_t)dlsym(RTLD_DEFAULT, name);
  /* The linker makes the first of these two an address, and not the second. */
  for (uintptr_t at = library->l_addr + needs;;) {
    const Elf64_Verneed *const file = (const Elf64_Verneed *)at;
    uintptr_t each = at + file->vn_aux;
    for (int i = 0; i < file->vn_cnt; i++) {
      const Elf64_Vernaux *const version = (const Elf64_Vernaux *)each;
      if (version->vna_other == (versions[symbol] & 0x7fff))
        return (uintptr_t)dlvsym(RTLD_DEFAULT, name, names + version->vna_name);
      each += version->vna_next;
    }
    if (file->vn_next == 0)
      return (uintptr_t)dlsym(RTLD_DEFAULT, name);
    at += file->vn_next;
  }
}

/* Until its first call, an import leads back into its own library. */
static void sweep_table(const sweep *self, struct dl_phdr_info *info,
                        const struct link_map *library, int64_t table_tag,
                        int64_t size_tag) {
  const Elf64_Rela *const table =
      (const Elf64_Rela *)dynamic_value(library, table_tag);
  const Elf64_Sym *const symbols =
      (const Elf64_Sym *)dynamic_value(library, DT_SYMTAB);
  const char *const names = (const char *)dynamic_value(library, DT_STRTAB);
  if (symbols == NULL || names == NULL || !holds(info, (uintptr_t)table) ||
      !holds(info, (uintptr_t)symbols))
    return;
  const size_t n = dynamic_value(library, size_tag) / sizeof *table;
  /* Most of a library's relocations are of its own addresses, and come first.
   */
  const size_t own =
      table_tag == DT_RELA ? dynamic_value(library, DT_RELACOUNT) : 0;
  for (const Elf64_Rela *one = table + own; one < table + n; one++) {
    const Elf64_Sym *const symbol = &symbols[ELF64_R_SYM(one->r_info)];
    const bool is_import = binds_function(one);
    if (symbol->st_shndx != SHN_UNDEF ||
        !(is_import || fills_pointer(info, one)))
      continue;
    import_hook hook = {.slot = (uintptr_t *)(library->l_addr + one->r_offset)};
    const uintptr_t target = *hook.slot;
    const bool unbound = is_import && self->to_hooks && holds(info, target);
    for (int i = 0; i < self->n; i++) {
      const redirection *const wanted = &self->wanted[i];
      if ((target != (self->to_hooks ? wanted->own : wanted->hook) &&
           !unbound) ||
          !(is_import || wanted->in_data) ||
          strcmp(names + symbol->st_name, wanted->name) != 0 ||
          (unbound && future_target(library, ELF64_R_SYM(one->r_info),
                                    wanted->name) != wanted->own))
        continue;
      search protection = {library, &hook};
      (void)find_protection(info, sizeof *info, &protection);
      (void)import_hook_point(&hook,
                              self->to_hooks ? wanted->hook : wanted->own);
      break;
    }
  }
}

static bool is_meant(const redirection *one, const struct dl_phdr_info *info) {
  if (one->library != NULL) {
    const size_t length = strlen(info->dlpi_name);
    const size_t end = strlen(one->library);
    return length >= end &&
           strcmp(info->dlpi_name + length - end, one->library) == 0;
  }
  return one->within != 0 ? holds(info, one->within)
                          : !holds(info, (uintptr_t)is_meant);
}

static int sweep_library(struct dl_phdr_info *info, size_t size, void *data) {
  (void)size;
  const sweep *const all = data;
  redirection meant[MOST_REDIRECTIONS];
  sweep self = {meant, 0, all->to_hooks};
  for (int i = 0; i < all->n && self.n < MOST_REDIRECTIONS; i++)
    if (is_meant(&all->wanted[i], info))
      meant[self.n++] = all->wanted[i];
  struct link_map library = {.l_addr = info->dlpi_addr};
  for (int i = 0; i < info->dlpi_phnum; i++)
    if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
      library.l_ld =
          (Elf64_Dyn *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
  if (library.l_ld != NULL && self.n > 0) {
    sweep_table(&self, info, &library, DT_JMPREL, DT_PLTRELSZ);
    sweep_table(&self, info, &library, DT_RELA, DT_RELASZ);
  }
  return 0;
}

void imports_redirect(const redirection wanted[], int n, bool to_hooks) {
  sweep self = {wanted, n, to_hooks};
  (void)dl_iterate_phdr(sweep_library, &self);
}

void pin_own_code(void) {
  static bool pinned;
  Dl_info own;
  if (!pinned && dladdr(&pinned, &own) != 0)
    pinned = dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD) != NULL;
}

#else

void imports_redirect(const redirection wanted[], int n, bool to_hooks) {
  (void)wanted;
  (void)n;
  (void)to_hooks;
}

void pin_own_code(void) {}

bool import_hook_find(import_hook *hook, const char *caller,
                      const char *import) {
  (void)hook;
  (void)caller;
  (void)import;
  return false;
}

bool import_hook_point(const import_hook *hook, uintptr_t function) {
  (void)hook;
  (void)function;
  return false;
}

#endif
