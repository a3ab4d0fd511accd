#include "tools/predict/what_if.h"

#include "tools/report/text.h"

static void twice(timing_machine *machine, const char *name) {
    timing_parameter_scale(machine, timing_parameter_named(name), 2);
}

static void more_tiles(timing_machine *machine) { machine->tiles = 16; }
static void larger_tiles(timing_machine *machine) { machine->tile_rows = 32; }
static void decompress(timing_machine *machine) { machine->decompress_cycles = 16; }
static void exp2_unit(timing_machine *machine) { machine->exp2_cycles = 2; }
static void wide_vector(timing_machine *machine) { twice(machine, "vector_bytes"); }
static void sibling(timing_machine *machine) { machine->vector_sibling = 1; }
static void one_layout(timing_machine *machine) { machine->one_layout = 1; }
static void l2_size(timing_machine *machine) { twice(machine, "l2_kib"); }
static void l2_bandwidth(timing_machine *machine) { twice(machine, "l2_bytes_per_cycle"); }

static void memory_bandwidth(timing_machine *machine) {
    twice(machine, "memory_socket_gbs");
    twice(machine, "memory_core_gbs");
    twice(machine, "l2_misses");
}

static const what_if switches[] = {
    {"more-tiles",
     "16 tile registers, and a matmul kernel with two sets of 2x2 sums and of activations, which "
     "loads and stores a step apart from its products. All rates, and attention, are unchanged",
     more_tiles},
    {"larger-tiles",
     "tiles of 32 rows for activations and sums, and that kernel with 1x2 sums. Such a tile "
     "takes twice as long to load, multiply or store; attention is unchanged",
     larger_tiles},
    {"decompress",
     "a unit expands and scales 4-bit weights on their way into a tile, one tile in 16 cycles. "
     "Products stay BF16, at the same rate",
     decompress},
    {"exp2",
     "one vector instruction gives 2^x, every other cycle, in place of the 5 to 7 of the "
     "polynomial in softmax and activations",
     exp2_unit},
    {"wide-vector",
     "1024-bit vectors: each vector instruction, load and store does twice the work, at the same "
     "clock. Caches are no faster",
     wide_vector},
    {"smt",
     "the core's other thread does the vector work, so it takes no room in the tile thread's "
     "window. They share ports and caches, and synchronise for free",
     sibling},
    {"one-layout",
     "tiles read the layout that they write: activations that need only copying are not packed, "
     "and the KV cache takes plain stores",
     one_layout},
    {"l2-size", "twice the L2, as fast as before; the library blocks for it", l2_size},
    {"l2-bandwidth", "twice the bytes a cycle from L2, with the same latency and misses in flight",
     l2_bandwidth},
    {"memory-bandwidth",
     "twice the memory bandwidth, for the socket and for a core, and twice the misses in flight, "
     "with the same latency",
     memory_bandwidth},
};

const what_if *what_if_at(size_t index) {
    return index < COUNT_OF(switches) ? &switches[index] : NULL;
}
