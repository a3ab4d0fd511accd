/* Which CPUs the threads take, and which nodes hold their memory. Only arithmetic on a topology:
 * nothing here touches the running process. */
#pragma once

#include "tools/report/text.h"

#include <hwloc.h>

/* The flags' values as typed; NULL for the default. */
typedef struct {
    const char *cpus, *smt, *mem;
} placement_request;

typedef enum { MEMORY_LOCAL, MEMORY_INTERLEAVE, MEMORY_NODE } memory_policy;

typedef struct {
    hwloc_topology_t topology;
    hwloc_obj_t *order; /* thread i takes order[i % count] */
    int count;
    int default_threads;
    bool smt;
    double quota; /* in CPUs */
    memory_policy memory;
    unsigned node; /* for MEMORY_NODE */
} placement;

/* `allowed` is the process's affinity mask. Call placement_free whether or not it succeeds. */
bool placement_choose(hwloc_topology_t topology, hwloc_const_cpuset_t allowed, double quota,
                      const placement_request *request, placement *out, fault *why);
void placement_free(placement *where);

enum { CACHE_LEVELS = 3 };

/* The first `threads` threads of a placement. */
typedef struct {
    int threads, cores, sockets;
    int *core; /* each thread's, numbered from 0 */
    hwloc_cpuset_t cpus;
    hwloc_nodeset_t nodes;            /* where their memory goes */
    double cache_bytes[CACHE_LEVELS]; /* all that they have of each level, between them */
} team;

team team_of(const placement *where, int threads);
void team_free(team *crew);

/* "L1", "L2", "L3" or "memory": the first that holds this much. */
const char *team_level_for(const team *crew, double bytes);

/* Adds what a user should know of this team, such as threads that share a core. */
void team_warnings(const placement *where, const team *crew, text *warnings);

/* "0-3,8". */
label set_label(hwloc_const_bitmap_t set);
