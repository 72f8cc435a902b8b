/* The books of nested regions. Pure: it adds up rows of `width` numbers, and
 * knows neither counters nor R. */
#ifndef PBDPAPI_REGION_TREE_H
#define PBDPAPI_REGION_TREE_H

#include <stdbool.h>
#include <stddef.h>

enum { NO_REGION = -1, MAX_OPEN_REGIONS = 100000, MAX_REGION_DEPTH = 1000 };

/* A name under one parent. A region that is entered again inside itself stays
 * the same node. Parents come before their children. */
typedef struct {
  char *name;
  int parent;
  int depth;
  int n_open;
  double calls;
  double steps;   /* the calls that were not inside another of its calls */
  double unended; /* the calls that ended only because an outer one did */
  double sums[];  /* a row of totals, then a row without the inner regions */
} region_node;

typedef struct {
  int node;
  bool outermost; /* among the open calls of its node */
  bool keep_step;
  double token; /* of a call that ends by itself; else 0 */
  double sums[];
} region_call;

typedef struct {
  int node;
  double step;
  double sums[];
} region_step;

/* A growing array of one of the above. */
typedef struct {
  char *items;
  size_t item_size;
  int n;
  int capacity;
} region_list;

/* All zero is an empty tree, which region_tree_init() gives a width. */
typedef struct {
  int width;
  region_list nodes;
  region_list calls; /* the open ones, outermost first */
  region_list steps;
  int reserved_steps; /* for open calls, so that leaving cannot fail */
  struct region_edge *edges;
  size_t n_edges;
  size_t n_slots;
} region_tree;

typedef enum { REGION_OK, REGION_NO_MEMORY, REGION_TOO_DEEP } region_status;

/* Frees whatever the tree held. */
void region_tree_init(region_tree *tree, int width);
/* Sets all sums to 0. Open calls stay open. */
void region_tree_zero(region_tree *tree);

region_node *region_node_at(const region_tree *tree, int at);
region_call *region_call_at(const region_tree *tree, int at);
region_step *region_step_at(const region_tree *tree, int at);

region_status region_tree_enter(region_tree *tree, const char *name,
                                double token, bool keep_step);
/* These two need an open call, and work on the innermost. */
void region_tree_charge(region_tree *tree, const double *row);
void region_tree_leave(region_tree *tree);

/* A row for each node, with what its open calls have cost so far. */
void region_tree_totals(const region_tree *tree, double *totals);

#endif
