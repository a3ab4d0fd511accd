// Records a guest's instructions from inside Bochs. Patch 17 includes this file in cpu/cpu.cc, and
// calls its public functions. tracer.h has the commands and the format.
#include "tracer.h"

#include "avx/amx.h"
#include "decoder/fetchdecode.h"

#include <deque>
#include <map>
#include <poll.h>
#include <vector>

extern bxIAOpcodeTable BxOpcodesTable[];
extern unsigned evex_displ8_compression(const bxInstruction_c *i, unsigned opcode, unsigned origin,
                                        unsigned type, unsigned vex_w);
extern char *disasm(char *text, const bxInstruction_c *i, bx_address base, bx_address rip,
                    BxDisasmStyle style);

namespace tracer {

enum Access { NO_ACCESS, PLAIN, MASKED, TILE, GATHER, STRING_STORE, STRING_MOVE };

struct Shape {
    Bit64s stride;
    Bit32u bytes;
    Bit8u rows, lanes, part, unused;
    bool operator!=(const Shape &other) const { return memcmp(this, &other, sizeof other) != 0; }
};

struct Site {
    Shape shape;
    Bit64u address, step;
    Site *next;
    Site *variant; // the same instruction with another shape
    Bit32u number;
};

// What is known of one instruction in Bochs's cache of decoded code.
struct Probe {
    Bit64u rip;
    Site *site;
    Bit16u opcode;
    Bit8u access, bytes;
};

const char *const path = getenv("AMX_MFU_TRACE");
bool skipping, recording;
bx_address process;
std::vector<tracer_leaf> leaves;

FILE *file;
Bit64u as_expected;
std::deque<Site> sites;
std::map<Bit64u, Site *> first_sites;
std::vector<Probe> probes;
Site *latest;

void put(Bit64u number) {
    for (; number >= 128; number >>= 7) {
        putc_unlocked(number | 128, file);
    }
    putc_unlocked(number, file);
}

void put_signed(Bit64s number) { put((Bit64u)number << 1 ^ (Bit64u)(number >> 63)); }

void put_bytes(const void *data, size_t bytes) {
    put(bytes);
    fwrite(data, 1, bytes, file);
}

void put_tag(tracer_tag tag) {
    put(as_expected << TRACER_TAG_BITS | tag);
    as_expected = 0;
}

void check_file(bool ok) {
    if (!ok) {
        perror("cannot write the trace");
        _exit(1);
    }
}

void open_record() {
    if (!file) {
        check_file((file = fopen(path, "wb")) != NULL);
        fputs(TRACER_SIGNATURE, file);
        sites.assign(1, Site());
        latest = &sites[0];
        first_sites.clear();
        probes.assign(BxICacheMemPool, Probe());
    }
}

void finish_record() {
    open_record();
    put_tag(TRACER_TAG_END);
    check_file(!ferror(file) && fclose(file) == 0);
    file = NULL;
    recording = false;
}

Site *find_site(const bxInstruction_c *i, Bit64u rip, const Shape &shape) {
    Site **link = &first_sites[rip];
    while (*link && (*link)->shape != shape) {
        link = &(*link)->variant;
    }
    if (!*link) {
        sites.push_back(Site{shape, 0, 0, NULL, NULL, (Bit32u)sites.size()});
        *link = &sites.back();
        char text[256];
        disasm(text, i, 0, rip, BX_DISASM_INTEL);
        put_tag(TRACER_TAG_SITE);
        put(rip), put(shape.bytes), put(shape.rows), put_signed(shape.stride);
        put(shape.lanes), put(shape.part), put_bytes(text, strlen(text));
    }
    return *link;
}

inline void record(const bxInstruction_c *i, Probe &probe, const Shape &shape, Bit64u address) {
    Site *site = probe.site;
    if (!site || site->shape != shape) {
        const bool in_turn = site && site->variant && !(site->variant->shape != shape);
        site = probe.site = in_turn ? site->variant : find_site(i, probe.rip, shape);
    }
    if (latest->next != site) {
        put_tag(TRACER_TAG_NEXT);
        put(site->number);
        latest->next = site;
    }
    if (address - site->address != site->step) {
        put_tag(TRACER_TAG_STEP);
        put_signed(site->step = address - site->address);
    }
    site->address = address;
    latest = site;
    as_expected++;
}

bool named(const bxInstruction_c *i, std::initializer_list<const char *> starts) {
    for (const char *start : starts) {
        if (strncmp(get_intel_disasm_opcode_name(i->getIaOpcode()), start, strlen(start)) == 0) {
            return true;
        }
    }
    return false;
}

Probe examine(const bxInstruction_c *i) {
    Probe probe = {RIP, NULL, (Bit16u)i->getIaOpcode(), NO_ACCESS, 0};
    const bxIAOpcodeTable &form = BxOpcodesTable[probe.opcode];
    for (Bit8u operand : form.src) {
        const unsigned origin = BX_DISASM_SRC_ORIGIN(operand), type = BX_DISASM_SRC_TYPE(operand);
        if (origin == BX_SRC_IMPLICIT && named(i, {"stos", "movs"})) {
            probe.access = named(i, {"stos"}) ? STRING_STORE : STRING_MOVE;
        } else if (!i->modC0() && !named(i, {"lea", "nop"}) &&
                   (origin == BX_SRC_RM || origin == BX_SRC_VECTOR_RM || origin == BX_SRC_VSIB)) {
            // The scale of an EVEX displacement is the size of the access. Only EVEX has masks.
            const bool evex = form.opflags & BX_PREPARE_EVEX;
            bxInstruction_c sized = *i;
            if (!evex) {
                sized.setEvexb(0);
                sized.setVL(form.opflags & BX_PREPARE_AVX ? i->getVL() : BX_VL128);
            }
            probe.bytes = evex_displ8_compression(&sized, probe.opcode, origin, type, !!i->getVexW());
            probe.access = named(i, {"tileload", "tilestore"}) ? TILE
                           : origin == BX_SRC_VSIB             ? GATHER
                           : evex && i->opmask()               ? MASKED
                                                               : PLAIN;
        }
    }
    return probe;
}

Bit64u linear(const bxInstruction_c *i, Bit64u offset) {
    return BX_CPU_C::get_laddr64(i->seg(), offset);
}

Bit64u base_of(const bxInstruction_c *i) { return BX_READ_64BIT_REG(i->sibBase()) + i->displ32s(); }

// The flag makes Bochs come back after one instruction. One that faults never comes back, so it is
// recorded only when it is run again.
inline void execute(bxInstruction_c *i) {
    BX_CPU_THIS_PTR async_event |= BX_ASYNC_EVENT_STOP_TRACE;
    RIP += i->ilen();
    i->execute1(i);
}

void step_gather(bxInstruction_c *i, Probe &probe) {
    const bool wide = named(i, {"vgatherq", "vpgatherq", "vscatterq", "vpscatterq"});
    const BxPackedAvxRegister index = BX_READ_AVX_REG(i->sibIndex());
    const Bit64u base = base_of(i);
    const unsigned lanes = 16 * i->getVL() / (wide ? 8 : probe.bytes);
    execute(i);
    for (Bit8u lane = 0; lane < lanes; lane++) {
        const Bit64u offset = wide ? index.vmm64s(lane) : index.vmm32s(lane);
        record(i, probe, Shape{0, probe.bytes, 1, TRACER_ALL_LANES, lane},
               linear(i, base + (offset << i->sibScale())));
    }
}

// Bochs may do any part of a repeated one at a time.
void step_string(bxInstruction_c *i, Probe &probe) {
    const Bit64u from = RSI, to = RDI;
    execute(i);
    const Bit32u bytes = RDI > to ? RDI - to : to - RDI;
    if (probe.access == STRING_MOVE) {
        record(i, probe, Shape{0, bytes, 1, TRACER_ALL_LANES, 1}, from);
    }
    record(i, probe, Shape{0, bytes, 1, TRACER_ALL_LANES}, to);
}

inline void step(bxInstruction_c *i) {
    Probe &probe = probes[i - BX_CPU_THIS_PTR iCache.mpool];
    if (probe.rip != RIP || probe.opcode != i->getIaOpcode()) {
        probe = examine(i);
    }
    Shape shape = {0, probe.bytes, 1, TRACER_ALL_LANES};
    Bit64u address = 0;
    switch (probe.access) {
    case GATHER:
        return step_gather(i, probe);
    case STRING_STORE:
    case STRING_MOVE:
        return step_string(i, probe);
    case TILE: {
        const unsigned tile = probe.opcode == BX_IA_TILESTORED_MdqTnnn ? i->src() : i->dst();
        shape.rows = BX_CPU_THIS_PTR amx->tile_num_rows(tile);
        shape.bytes = 4 * BX_CPU_THIS_PTR amx->tile_dword_elements_per_row(tile);
        shape.stride = BX_READ_64BIT_REG(i->sibIndex()) << i->sibScale();
        address = linear(i, base_of(i));
        break;
    }
    case MASKED: {
        const Bit64u mask = BX_READ_OPMASK(i->opmask());
        shape.lanes = mask ? 64 - __builtin_clzll(mask) : 0;
    } // fall through
    case PLAIN:
        address = linear(i, BX_CPU_C::BxResolve64(i));
        address += i->sibBase() == BX_64BIT_REG_RIP ? i->ilen() : 0;
    }
    execute(i);
    if (recording) {
        record(i, probe, shape, address);
    }
}

void give_zeros(bxInstruction_c *i) {
    BX_CLEAR_AVX_REG(i->dst());
    BX_NEXT_INSTR(i);
}

Bit64u read_input() {
    pollfd input = {STDIN_FILENO, POLLIN, 0};
    Bit8u byte;
    if (poll(&input, 1, 200) <= 0) {
        return TRACER_NOT_YET;
    }
    return read(STDIN_FILENO, &byte, 1) == 1 ? byte : (Bit64u)TRACER_NO_MORE;
}

// A page fault starts the command again, so this must come before any of its effects.
std::vector<Bit8u> &fetch(Bit64u address, Bit64u bytes) {
    static std::vector<Bit8u> data;
    data.clear();
    while (data.size() < bytes && data.size() < TRACER_MOST_NOTE_BYTES) {
        data.push_back(BX_CPU_C::read_linear_byte(BX_SEG_REG_DS, address + data.size()));
    }
    return data;
}

bx_address current_process() { return BX_CPU_THIS_PTR cr3 >> 12; }

Bit64u obey(Bit32u command, Bit64u first, Bit64u second) {
    switch (command) {
    case TRACER_SKIP_ARITHMETIC:
        skipping = first;
        BX_CPU_THIS_PTR iCache.flushICacheEntries();
        break;
    case TRACER_RECORD:
        open_record();
        recording = first;
        process = current_process();
        break;
    case TRACER_NOTE: {
        const std::vector<Bit8u> &note = fetch(first, second);
        open_record();
        put_tag(TRACER_TAG_NOTE);
        put_bytes(note.data(), note.size());
        break;
    }
    case TRACER_FINISH:
        finish_record();
        break;
    case TRACER_READ:
        return read_input();
    case TRACER_CPUID:
        leaves.push_back(*(const tracer_leaf *)fetch(first, sizeof(tracer_leaf)).data());
    }
    return 0;
}

} // namespace tracer

inline bool tracer_wants_control() {
    return tracer::recording && CPL == 3 && tracer::current_process() == tracer::process;
}

// Runs and records one stretch of decoded code, which ends in an instruction of no length.
void tracer_run() {
    for (bxInstruction_c *i = BX_CPU_C::getICacheEntry()->i; i->ilen() && tracer::recording; i++) {
        const Bit64u next = RIP + i->ilen();
        tracer::step(i);
        if (RIP != next || (BX_CPU_THIS_PTR async_event & ~BX_ASYNC_EVENT_STOP_TRACE)) {
            break;
        }
    }
    BX_CPU_THIS_PTR async_event &= ~BX_ASYNC_EVENT_STOP_TRACE;
    BX_SYNC_TIME_IF_SINGLE_PROCESSOR(0);
}

// Called for each instruction as it is decoded.
void tracer_choose_handler(bxInstruction_c *i) {
    using tracer::named;
    if (!tracer::skipping || CPL != 3 || i->execute1 == &BX_CPU_C::BxError) {
        return;
    }
    const bxIAOpcodeTable &form = BxOpcodesTable[i->getIaOpcode()];
    const bool into_register = i->modC0() || BX_DISASM_SRC_ORIGIN(form.src[0]) == BX_SRC_NNN;
    if (named(i, {"tileload", "tilestore", "tilezero", "tdp"})) {
        i->execute1 = &BX_CPU_C::NOP;
    } else if ((form.opflags & BX_PREPARE_EVEX) && i->getVL() == BX_VL512 && into_register &&
               BX_DISASM_SRC_TYPE(form.src[0]) != BX_GPR32 &&
               BX_DISASM_SRC_TYPE(form.src[0]) != BX_GPR64 &&
               (form.opflags & BX_EVEX_VL_IGNORE) != BX_EVEX_VL_IGNORE &&
               named(i, {"vaddp", "vsubp", "vmulp", "vdivp", "vfm", "vfnm", "vmaxp", "vminp",
                         "vcvt", "vscalefp", "vrcp", "vrsqrt", "vsqrtp", "vrndscalep", "vreducep",
                         "vrangep", "vdpbf16ps"})) {
        i->execute1 = &tracer::give_zeros;
    }
}

// True if it has answered this CPUID.
bool tracer_cpuid() {
    if (!tracer::path || !*tracer::path || CPL != 3) {
        return false;
    }
    if (EAX == TRACER_LEAF) {
        RAX = tracer::obey(ECX, RSI, RDI);
        RBX = TRACER_LEAF;
        BX_CPU_THIS_PTR async_event |= BX_ASYNC_EVENT_STOP_TRACE;
        return true;
    }
    for (const tracer_leaf &leaf : tracer::leaves) {
        if (EAX == leaf.leaf && ECX == leaf.subleaf) {
            RAX = leaf.eax, RBX = leaf.ebx, RCX = leaf.ecx, RDX = leaf.edx;
            return true;
        }
    }
    return false;
}
