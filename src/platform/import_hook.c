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

#else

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
