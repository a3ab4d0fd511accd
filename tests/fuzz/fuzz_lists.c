/* Any text, as --sizes, --cpus or --mem, gives sizes within their bounds or CPUs of the machine; or
 * one line that says why not. */
#include "tests/fuzz/fuzz.h"
#include "tools/machine/placement.h"
#include "tools/models/sizes.h"

#include <math.h>
#include <string.h>

const char *const fuzz_pieces[] = {
    "hidden=", "heads=", "gated=", "type=",       "socket:", "numa:", "node:", "local", "0",
    "1",       "7",      "65535",  "99999999999", "-",       ",",     ":",     "\n",    NULL};
size_t fuzz_accepted;

static hwloc_topology_t server(void) {
    static hwloc_topology_t topology;
    if (!topology) {
        require(hwloc_topology_init(&topology) == 0);
        require(hwloc_topology_set_synthetic(topology, "pack:2 numa:1 core:2 pu:2") == 0);
        require(hwloc_topology_load(topology) == 0);
    }
    return topology;
}

static bool was_taken(bool taken, const fault *why) {
    require(taken || (why->message[0] != '\0' && strpbrk(why->message, "\r\n") == NULL));
    fuzz_accepted += taken;
    return taken;
}

static void place(placement_request asked) {
    hwloc_const_cpuset_t allowed = hwloc_topology_get_allowed_cpuset(server());
    placement where;
    fault why = {""};
    if (was_taken(placement_choose(server(), allowed, INFINITY, &asked, &where, &why), &why)) {
        team crew = team_of(&where, where.default_threads);
        require(crew.cores > 0 && hwloc_bitmap_isincluded(crew.cpus, allowed));
        team_free(&crew);
    }
    placement_free(&where);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *words = must(strndup((const char *)data, size));
    given_sizes sizes = {0};
    fault why = {""};
    if (was_taken(sizes_parse(words, &sizes, &why), &why)) {
        require(memchr(sizes.type, '\0', sizeof sizes.type));
        for (model_size which = 0; which < SIZE_COUNT; which++) {
            require(!sizes.given[which] || sizes.value[which] <= MOST_MODEL_SIZE);
        }
    }
    place((placement_request){.cpus = words});
    place((placement_request){.mem = words});
    free(words);
    return 0;
}
