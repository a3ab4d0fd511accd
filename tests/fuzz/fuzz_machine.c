/* Any fields give a machine that the model can run, or one line that says why not. The input goes
 * inside a valid file, since the JSON around it is json-c's work. */
#include "tests/fuzz/fuzz.h"
#include "tools/validate/emit.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const fuzz_pieces[] = {
    ",\"l1_kib\":4,\"l1_ways\":2",
    ",\"l2_kib\":192",
    ",\"window_slots\":128",
    ",\"l1_misses\":",
    ",\"tile_slots\":",
    ",\"l3_mib\":",
    ",\"name\":",
    ",\"\\n\":",
    "\"x\"",
    "1",
    "64",
    ".5",
    "e9",
    "}",
    NULL,
};
size_t fuzz_accepted;

static void run_briefly(const timing_machine *machine) {
    timing_core *core = must(timing_create(machine, (int)machine->cores));
    for (uint64_t step = 0; step < 8; step++) {
        load(core, 4, step * ROW, 4096);
        load_t1(core, 6, buffer_at(0) + step * TILE_BYTES, ROW);
        EMIT(core, .kind = TIMING_VECTOR, .unit = TIMING_EXP2, .count = 4);
        product(core, 0, 4, 6);
        store(core, 0, buffer_at(1) + step, 1000);
    }
    EMIT(core, .kind = TIMING_REGION);
    const timing_result result = timing_read(core);
    require(result.busy > 0 && result.cycles >= result.busy && isfinite(result.cycles));
    timing_destroy(core);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const fields[][2] = {{"name", "\"x\""},        {"cores", "4"},
                                            {"l2_kib", "64"},         {"l3_mib", "8"},
                                            {"l3_latency_ns", "30"},  {"l3_core_gbs", "30"},
                                            {"l3_socket_gbs", "90"},  {"memory_latency_ns", "99"},
                                            {"memory_core_gbs", "9"}, {"memory_socket_gbs", "30"}};
    text json = {0};
    text_add(&json, "{\"clock_ghz\":2%.*s", (int)size, (const char *)data);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (!strstr(json.data, fields[i][0])) { /* a key may stand only once */
            text_add(&json, ",\"%s\":%s", fields[i][0], fields[i][1]);
        }
    }
    text_add(&json, "}");
    timing_machine machine;
    timing_fault why = {""};
    if (timing_machine_parse(json.data, json.length, &machine, &why)) {
        run_briefly(&machine);
        fuzz_accepted++;
    } else {
        require(why.message[0] != '\0' && strpbrk(why.message, "\r\n") == NULL);
    }
    text_free(&json);
    return 0;
}
