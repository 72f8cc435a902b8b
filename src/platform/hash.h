/* A quick hash, for tables that signal handlers use. */
#ifndef PBDPAPI_HASH_H
#define PBDPAPI_HASH_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t hash_word(uint64_t so_far, uint64_t word) {
  const uint64_t mixed = (so_far ^ word) * UINT64_C(0x9e3779b97f4a7c15);
  return mixed ^ (mixed >> 29);
}

static inline uint64_t hash_bytes(const void *bytes, size_t size) {
  uint64_t hash = size;
  for (size_t at = 0; at < size; at += 8) {
    uint64_t word = 0;
    memcpy(&word, (const char *)bytes + at, size - at < 8 ? size - at : 8);
    hash = hash_word(hash, word);
  }
  return hash;
}

#endif
