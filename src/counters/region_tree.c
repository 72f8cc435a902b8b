#include "counters/region_tree.h"

#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Where a name leads from a node: to a child or, for recursion, back up. */
typedef struct region_edge {
  bool used;
  int from;
  int to;
} edge_slot;

static void *item_at(const region_list *list, int at) {
  return list->items + (size_t)at * list->item_size;
}

static bool make_room(region_list *list, int more) {
  if (list->n + more <= list->capacity)
    return true;
  if (list->n + more > INT_MAX / 4)
    return false;
  const int capacity = 2 * (list->n + more);
  char *const items = realloc(list->items, (size_t)capacity * list->item_size);
  if (items == NULL)
    return false;
  list->items = items;
  list->capacity = capacity;
  return true;
}

static void *append(region_list *list) {
  return memset(item_at(list, list->n++), 0, list->item_size);
}

region_node *region_node_at(const region_tree *tree, int at) {
  return item_at(&tree->nodes, at);
}

region_call *region_call_at(const region_tree *tree, int at) {
  return item_at(&tree->calls, at);
}

region_step *region_step_at(const region_tree *tree, int at) {
  return item_at(&tree->steps, at);
}

static size_t row_size(const region_tree *tree) {
  return (size_t)tree->width * sizeof(double);
}

static void add_row(const region_tree *tree, double *sums, const double *row) {
  for (int i = 0; i < tree->width; i++)
    sums[i] += row[i];
}

void region_tree_init(region_tree *tree, int width) {
  for (int at = 0; at < tree->nodes.n; at++)
    free(region_node_at(tree, at)->name);
  free(tree->nodes.items);
  free(tree->calls.items);
  free(tree->steps.items);
  free(tree->edges);
  *tree = (region_tree){.width = width};
  tree->nodes.item_size = sizeof(region_node) + 2 * row_size(tree);
  tree->calls.item_size = sizeof(region_call) + row_size(tree);
  tree->steps.item_size = sizeof(region_step) + row_size(tree);
}

void region_tree_zero(region_tree *tree) {
  for (int at = 0; at < tree->nodes.n; at++) {
    region_node *const node = region_node_at(tree, at);
    node->calls = node->n_open;
    node->steps = node->n_open > 0;
    node->unended = 0;
    memset(node->sums, 0, 2 * row_size(tree));
  }
  for (int at = 0; at < tree->calls.n; at++)
    memset(region_call_at(tree, at)->sums, 0, row_size(tree));
  tree->steps.n = 0;
}

/* The edge, or the free slot where it belongs. The hash is FNV-1a. */
static edge_slot *find_edge(const region_tree *tree, int from,
                            const char *name) {
  uint64_t hash = (uint64_t)from * 0x9E3779B97F4A7C15U;
  for (const char *letter = name; *letter != '\0'; letter++)
    hash = (hash ^ (unsigned char)*letter) * 0x100000001B3U;
  for (hash ^= hash >> 32U;; hash++) {
    edge_slot *const slot = &tree->edges[hash & (tree->n_slots - 1)];
    if (!slot->used ||
        (slot->from == from &&
         strcmp(region_node_at(tree, slot->to)->name, name) == 0))
      return slot;
  }
}

static bool make_room_for_edge(region_tree *tree) {
  if (2 * tree->n_edges < tree->n_slots)
    return true;
  edge_slot *const old = tree->edges;
  const size_t n_old = tree->n_slots;
  const size_t n_slots = n_old == 0 ? 64 : 2 * n_old;
  edge_slot *const edges = calloc(n_slots, sizeof *edges);
  if (edges == NULL)
    return false;
  tree->edges = edges;
  tree->n_slots = n_slots;
  for (size_t at = 0; at < n_old; at++) {
    if (old[at].used)
      *find_edge(tree, old[at].from, region_node_at(tree, old[at].to)->name) =
          old[at];
  }
  free(old);
  return true;
}

static region_status add_edge(region_tree *tree, edge_slot *slot, int from,
                              const char *name) {
  int to = from;
  while (to != NO_REGION && strcmp(region_node_at(tree, to)->name, name) != 0)
    to = region_node_at(tree, to)->parent;
  if (to == NO_REGION) {
    const int depth =
        from == NO_REGION ? 1 : region_node_at(tree, from)->depth + 1;
    if (depth > MAX_REGION_DEPTH)
      return REGION_TOO_DEEP;
    char *const copy = make_room(&tree->nodes, 1) ? strdup(name) : NULL;
    if (copy == NULL)
      return REGION_NO_MEMORY;
    to = tree->nodes.n;
    region_node *const node = append(&tree->nodes);
    node->name = copy;
    node->parent = from;
    node->depth = depth;
  }
  *slot = (edge_slot){true, from, to};
  tree->n_edges++;
  return REGION_OK;
}

static region_call *innermost(const region_tree *tree) {
  return region_call_at(tree, tree->calls.n - 1);
}

region_status region_tree_enter(region_tree *tree, const char *name,
                                double token, bool keep_step) {
  if (tree->calls.n == MAX_OPEN_REGIONS)
    return REGION_TOO_DEEP;
  if (!make_room_for_edge(tree) || !make_room(&tree->calls, 1) ||
      (keep_step && !make_room(&tree->steps, tree->reserved_steps + 1)))
    return REGION_NO_MEMORY;
  const int from = tree->calls.n > 0 ? innermost(tree)->node : NO_REGION;
  edge_slot *const slot = find_edge(tree, from, name);
  const region_status result =
      slot->used ? REGION_OK : add_edge(tree, slot, from, name);
  if (result != REGION_OK)
    return result;

  region_node *const node = region_node_at(tree, slot->to);
  region_call *const call = append(&tree->calls);
  call->node = slot->to;
  call->outermost = node->n_open++ == 0;
  call->keep_step = keep_step && call->outermost;
  call->token = token;
  node->calls++;
  node->steps += call->outermost;
  tree->reserved_steps += call->keep_step;
  return REGION_OK;
}

void region_tree_charge(region_tree *tree, const double *row) {
  region_call *const call = innermost(tree);
  add_row(tree, call->sums, row);
  add_row(tree, region_node_at(tree, call->node)->sums + tree->width, row);
}

void region_tree_leave(region_tree *tree) {
  const region_call *const call = innermost(tree);
  region_node *const node = region_node_at(tree, call->node);
  node->n_open--;
  if (call->outermost)
    add_row(tree, node->sums, call->sums);
  if (call->keep_step) {
    region_step *const step = append(&tree->steps);
    step->node = call->node;
    step->step = node->steps;
    add_row(tree, step->sums, call->sums);
    tree->reserved_steps--;
  }
  if (--tree->calls.n > 0)
    add_row(tree, innermost(tree)->sums, call->sums);
}

void region_tree_totals(const region_tree *tree, double *totals) {
  const size_t width = (size_t)tree->width;
  for (int at = 0; at < tree->nodes.n; at++)
    memcpy(totals + (size_t)at * width, region_node_at(tree, at)->sums,
           row_size(tree));
  for (size_t column = 0; column < width; column++) {
    double inner = 0;
    for (int at = tree->calls.n - 1; at >= 0; at--) {
      const region_call *const call = region_call_at(tree, at);
      inner += call->sums[column];
      if (call->outermost)
        totals[(size_t)call->node * width + column] += inner;
    }
  }
}
