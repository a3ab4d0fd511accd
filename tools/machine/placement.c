#include "tools/machine/placement.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_INDEX = 65535 };

label set_label(hwloc_const_bitmap_t set) {
    label result = {""};
    hwloc_bitmap_list_snprintf(result.text, sizeof result.text, set);
    return result;
}

/* Returns what follows the number, or NULL. */
static const char *read_index(const char *at, unsigned *index) {
    char *end;
    const unsigned long value = strtoul(at, &end, 10);
    *index = (unsigned)value;
    return isdigit((unsigned char)*at) && value <= MOST_INDEX ? end : NULL;
}

static bool read_prefixed(const char *words, const char *prefix, unsigned *index) {
    const size_t length = strlen(prefix);
    const char *end =
        strncmp(words, prefix, length) == 0 ? read_index(words + length, index) : NULL;
    return end && !*end;
}

/* hwloc's own reader takes "3-" for an endless range, and skips over junk. */
static bool read_cpu_list(const char *at, hwloc_cpuset_t set) {
    for (;; at++) {
        unsigned first, last;
        at = read_index(at, &first);
        last = first;
        if (at && *at == '-') {
            at = read_index(at + 1, &last);
        }
        if (!at || last < first) {
            return false;
        }
        hwloc_bitmap_set_range(set, first, (int)last);
        if (*at != ',') {
            return !*at;
        }
    }
}

/* Sockets and nodes go by the system's numbers, as lscpu shows them. */
static unsigned number_of(hwloc_obj_t object) {
    return object->os_index == HWLOC_UNKNOWN_INDEX ? object->logical_index : object->os_index;
}

static bool select_part(hwloc_topology_t topology, hwloc_obj_type_t type, const char *kind,
                        unsigned number, hwloc_cpuset_t usable, fault *why) {
    text choices = {0};
    hwloc_obj_t part = NULL;
    while ((part = hwloc_get_next_obj_by_type(topology, type, part))) {
        if (hwloc_bitmap_intersects(part->cpuset, usable)) {
            if (number_of(part) == number) {
                hwloc_bitmap_and(usable, usable, part->cpuset);
                break;
            }
            text_item(&choices, ", ", "%s:%u", kind, number_of(part));
        }
    }
    if (!part) {
        fault_set(why, "--cpus: this process has no CPU in %s:%u; choose from %s", kind, number,
                  choices.length ? text_of(&choices) : set_label(usable).text);
    }
    text_free(&choices);
    return part != NULL;
}

/* Narrows `usable` to the CPUs that --cpus names. */
static bool select_cpus(hwloc_topology_t topology, const char *words, hwloc_cpuset_t usable,
                        fault *why) {
    unsigned number;
    if (read_prefixed(words, "socket:", &number)) {
        return select_part(topology, HWLOC_OBJ_PACKAGE, "socket", number, usable, why);
    }
    if (read_prefixed(words, "numa:", &number)) {
        return select_part(topology, HWLOC_OBJ_NUMANODE, "numa", number, usable, why);
    }
    hwloc_cpuset_t named = must(hwloc_bitmap_alloc());
    const bool ok = read_cpu_list(words, named) && hwloc_bitmap_isincluded(named, usable);
    if (ok) {
        hwloc_bitmap_copy(usable, named);
    } else {
        fault_set(why, "--cpus: cannot use '%.80s'; give socket:N, numa:N or a list of CPUs in %s",
                  words, set_label(usable).text);
    }
    hwloc_bitmap_free(named);
    return ok;
}

static bool select_memory(const char *words, placement *out, fault *why) {
    hwloc_const_nodeset_t nodes = hwloc_topology_get_allowed_nodeset(out->topology);
    if (!words || strcmp(words, "local") == 0) {
        out->memory = MEMORY_LOCAL;
    } else if (strcmp(words, "interleave") == 0) {
        out->memory = MEMORY_INTERLEAVE;
    } else if (read_prefixed(words, "node:", &out->node) && hwloc_bitmap_isset(nodes, out->node)) {
        out->memory = MEMORY_NODE;
    } else {
        return refuse(why, "--mem: cannot use '%.80s'; choose local, interleave or node:N, N in %s",
                      words, set_label(nodes).text);
    }
    return true;
}

/* Where the system does not say, a CPU is its own core and the machine is one socket. */
static hwloc_obj_t core_of(hwloc_topology_t topology, hwloc_obj_t cpu) {
    hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, cpu);
    return core ? core : cpu;
}

static hwloc_obj_t socket_of(hwloc_topology_t topology, hwloc_obj_t cpu) {
    hwloc_obj_t socket = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_PACKAGE, cpu);
    return socket ? socket : hwloc_get_root_obj(topology);
}

static hwloc_obj_t next_cpu(hwloc_topology_t topology, hwloc_const_cpuset_t set, hwloc_obj_t cpu) {
    return hwloc_get_next_obj_inside_cpuset_by_type(topology, set, HWLOC_OBJ_PU, cpu);
}

/* The first usable CPU of each core. */
static hwloc_cpuset_t one_for_each_core(hwloc_topology_t topology, hwloc_const_cpuset_t usable) {
    hwloc_cpuset_t firsts = must(hwloc_bitmap_alloc());
    for (hwloc_obj_t cpu = NULL; (cpu = next_cpu(topology, usable, cpu));) {
        if (!hwloc_bitmap_intersects(core_of(topology, cpu)->cpuset, firsts)) {
            hwloc_bitmap_set(firsts, cpu->os_index);
        }
    }
    return firsts;
}

/* The part of `set` that is on the socket with the most of it. */
static hwloc_cpuset_t fullest_socket(hwloc_topology_t topology, hwloc_const_cpuset_t set) {
    hwloc_cpuset_t best = must(hwloc_bitmap_alloc()), part = must(hwloc_bitmap_alloc());
    for (hwloc_obj_t cpu = NULL; (cpu = next_cpu(topology, set, cpu));) {
        hwloc_bitmap_and(part, set, socket_of(topology, cpu)->cpuset);
        if (hwloc_bitmap_weight(part) > hwloc_bitmap_weight(best)) {
            hwloc_bitmap_copy(best, part);
        }
    }
    hwloc_bitmap_free(part);
    return best;
}

/* Moves the CPUs of `set` that are still `unused` to the end of the order. */
static void take(placement *out, hwloc_const_cpuset_t set, hwloc_cpuset_t unused) {
    for (hwloc_obj_t cpu = NULL; (cpu = next_cpu(out->topology, set, cpu));) {
        if (hwloc_bitmap_isset(unused, cpu->os_index)) {
            hwloc_bitmap_clr(unused, cpu->os_index);
            out->order[out->count++] = cpu;
        }
    }
}

/* One socket, then the others, then the cores' second threads. With SMT, a core's threads follow
 * one another. */
static void put_in_order(placement *out, hwloc_const_cpuset_t usable,
                         const placement_request *request) {
    hwloc_cpuset_t unused = must(hwloc_bitmap_dup(usable));
    hwloc_cpuset_t preferred =
        out->smt ? must(hwloc_bitmap_dup(usable)) : one_for_each_core(out->topology, usable);
    hwloc_cpuset_t home = fullest_socket(out->topology, preferred);
    out->order = must_allocate((size_t)hwloc_bitmap_weight(usable), sizeof(hwloc_obj_t));
    take(out, home, unused);
    take(out, preferred, unused);
    take(out, usable, unused);

    /* A list of CPUs is taken whole, second threads too, unless --smt says otherwise. */
    const bool whole = request->cpus && isdigit((unsigned char)*request->cpus) && !request->smt;
    const int cpus = hwloc_bitmap_weight(whole ? usable : request->cpus ? preferred : home);
    out->default_threads = (int)fmax(1, fmin(cpus, floor(out->quota)));
    hwloc_bitmap_free(unused);
    hwloc_bitmap_free(preferred);
    hwloc_bitmap_free(home);
}

bool placement_choose(hwloc_topology_t topology, hwloc_const_cpuset_t allowed, double quota,
                      const placement_request *request, placement *out, fault *why) {
    *out = (placement){.topology = topology, .quota = quota};
    out->smt = request->smt && strcmp(request->smt, "on") == 0;
    if (request->smt && !out->smt && strcmp(request->smt, "off") != 0) {
        return refuse(why, "--smt: unknown value '%.80s'; choose from on, off", request->smt);
    }
    hwloc_cpuset_t usable = must(hwloc_bitmap_dup(hwloc_topology_get_allowed_cpuset(topology)));
    if (hwloc_bitmap_intersects(usable, allowed)) {
        hwloc_bitmap_and(usable, usable, allowed);
    }
    const bool ok = select_memory(request->mem, out, why) &&
                    (!request->cpus || select_cpus(topology, request->cpus, usable, why));
    if (ok) {
        put_in_order(out, usable, request);
    }
    hwloc_bitmap_free(usable);
    return ok;
}

void placement_free(placement *where) {
    free(where->order);
    where->order = NULL;
}

/* Counts what `cpu` adds to the CPUs that the team already has. */
static void add_cpu(const placement *where, hwloc_obj_t cpu, team *crew) {
    crew->sockets += !hwloc_bitmap_intersects(socket_of(where->topology, cpu)->cpuset, crew->cpus);
    for (hwloc_obj_t above = cpu->parent; above; above = above->parent) {
        if (hwloc_obj_type_is_dcache(above->type) && above->attr->cache.depth <= CACHE_LEVELS &&
            !hwloc_bitmap_intersects(above->cpuset, crew->cpus)) {
            crew->cache_bytes[above->attr->cache.depth - 1] += (double)above->attr->cache.size;
        }
    }
    /* A CPU's first node is its DRAM; any later one is HBM or an expander. */
    if (where->memory == MEMORY_LOCAL && !hwloc_bitmap_iszero(cpu->nodeset)) {
        hwloc_bitmap_set(crew->nodes, (unsigned)hwloc_bitmap_first(cpu->nodeset));
    }
    hwloc_bitmap_set(crew->cpus, cpu->os_index);
}

team team_of(const placement *where, int threads) {
    team crew = {.threads = threads,
                 .core = must_allocate((size_t)threads, sizeof(int)),
                 .cpus = must(hwloc_bitmap_alloc()),
                 .nodes = must(hwloc_bitmap_alloc())};
    for (int thread = 0; thread < threads; thread++) {
        hwloc_obj_t cpu = where->order[thread % where->count], core = core_of(where->topology, cpu);
        int peer = 0;
        while (core_of(where->topology, where->order[peer % where->count]) != core) {
            peer++;
        }
        crew.core[thread] = peer < thread ? crew.core[peer] : crew.cores++;
        add_cpu(where, cpu, &crew);
    }
    if (where->memory == MEMORY_NODE) {
        hwloc_bitmap_only(crew.nodes, where->node);
    } else if (hwloc_bitmap_iszero(crew.nodes)) {
        hwloc_bitmap_copy(crew.nodes, hwloc_topology_get_allowed_nodeset(where->topology));
    }
    return crew;
}

void team_free(team *crew) {
    free(crew->core);
    hwloc_bitmap_free(crew->cpus);
    hwloc_bitmap_free(crew->nodes);
    *crew = (team){0};
}

const char *team_level_for(const team *crew, double bytes) {
    static const char *const names[CACHE_LEVELS] = {"L1", "L2", "L3"};
    for (int level = 0; level < CACHE_LEVELS; level++) {
        if (bytes <= crew->cache_bytes[level]) {
            return names[level];
        }
    }
    return "memory";
}

void team_warnings(const placement *where, const team *crew, text *warnings) {
    if (crew->threads > where->count) {
        text_item(warnings, "; ", "%d threads take turns on %s", crew->threads,
                  label_count(where->count, "CPU").text);
    } else if (crew->threads > crew->cores && !where->smt) {
        text_item(warnings, "; ", "%d threads share %s", crew->threads,
                  label_count(crew->cores, "core").text);
    }
    if (crew->threads > where->quota) {
        text_item(warnings, "; ", "the cgroup's quota of %.3g CPUs will throttle %s", where->quota,
                  label_count(crew->threads, "thread").text);
    }
    if (crew->sockets > 1) {
        text_item(warnings, "; ", "the threads span %d sockets", crew->sockets);
    }
}
