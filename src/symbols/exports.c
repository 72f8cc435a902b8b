#include "symbols/exports.h"

#include "symbols/loaded.h"

#include <stdlib.h>

#ifdef CAN_UNWIND

#include <elf.h>
#include <string.h>
#include <unistd.h>

enum { LARGEST_SECTION = 1 << 27 };

struct export_table {
  Elf64_Sym *symbols;
  char *names;
  size_t n, names_size;
};

static bool read_section(int file, const Elf64_Ehdr *header, size_t number,
                         Elf64_Shdr *section) {
  return pread(file, section, sizeof *section,
               (off_t)(header->e_shoff + number * sizeof *section)) ==
         sizeof *section;
}

/* It ends in a zero. */
static void *contents_of(int file, const Elf64_Shdr *section) {
  char *const bytes = section->sh_size < LARGEST_SECTION
                          ? calloc(1, section->sh_size + 1)
                          : NULL;
  if (bytes != NULL)
    (void)!pread(file, bytes, section->sh_size, (off_t)section->sh_offset);
  return bytes;
}

export_table *exports_read(int file) {
  Elf64_Ehdr header;
  Elf64_Shdr symbols = {0};
  Elf64_Shdr names;
  if (pread(file, &header, sizeof header, 0) != sizeof header)
    return NULL;
  for (size_t i = 0; i < header.e_shnum && symbols.sh_type != SHT_DYNSYM; i++)
    if (!read_section(file, &header, i, &symbols))
      return NULL;
  export_table *const self =
      symbols.sh_type == SHT_DYNSYM &&
              read_section(file, &header, symbols.sh_link, &names)
          ? malloc(sizeof *self)
          : NULL;
  if (self == NULL)
    return NULL;
  *self = (export_table){contents_of(file, &symbols), contents_of(file, &names),
                         symbols.sh_size / sizeof(Elf64_Sym), names.sh_size};
  if (self->symbols == NULL || self->names == NULL)
    self->n = 0;
  return self;
}

void exports_free(export_table *self) {
  if (self != NULL) {
    free(self->symbols);
    free(self->names);
  }
  free(self);
}

static const char *name_of(const export_table *self, const Elf64_Sym *symbol) {
  return symbol->st_shndx != SHN_UNDEF && symbol->st_name < self->names_size
             ? self->names + symbol->st_name
             : "";
}

uint64_t exported_address(const export_table *self, const char *name) {
  for (size_t i = 0; self != NULL && i < self->n; i++) {
    const char *const own = name_of(self, &self->symbols[i]);
    if (own[0] == name[0] && strcmp(own, name) == 0)
      return self->symbols[i].st_value;
  }
  return 0;
}

/* Of several names for one function, the shortest is the one that people use.
 */
const char *exported_name(const export_table *self, uint64_t address) {
  const char *best = NULL;
  for (size_t i = 0; self != NULL && i < self->n; i++) {
    const Elf64_Sym *const one = &self->symbols[i];
    const char *const name =
        address - one->st_value < one->st_size ? name_of(self, one) : "";
    if (name[0] != '\0' && (best == NULL || strlen(name) < strlen(best)))
      best = name;
  }
  return best;
}

#else

export_table *exports_read(int file) {
  (void)file;
  return NULL;
}

void exports_free(export_table *self) {
  (void)self;
}

uint64_t exported_address(const export_table *self, const char *name) {
  (void)self;
  (void)name;
  return 0;
}

const char *exported_name(const export_table *self, uint64_t address) {
  (void)self;
  (void)address;
  return NULL;
}

#endif
