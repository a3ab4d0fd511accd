/* The allocator for all operands: the same page size and NUMA nodes for every provider. */
#pragma once

#include "tools/machine/placement.h"

#include <amx/base.h>

typedef struct {
    hwloc_topology_t topology;
    hwloc_const_nodeset_t nodes; /* interleaved if there are several */
    bool huge;
} page_source;

/* `source` must outlive what is allocated. */
amx_allocator pages_allocator(page_source *source);

/* What the system really grants, found by allocating and looking. */
typedef struct {
    double huge_share; /* NaN if unknown */
    label nodes;       /* empty if unknown */
} pages_granted;

pages_granted pages_probe(page_source *source);

/* For checking: every buffer ends, to within its 64-byte alignment, at a page that faults. It
 * starts full of NaN patterns, so that a read of unwritten memory spoils the result. */
amx_allocator pages_guarded_allocator(void);
