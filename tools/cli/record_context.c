#include "tools/cli/records.h"

#include "build_info.h"
#include "tools/cli/profiling.h"
#include "tools/cli/providers.h"
#include "tools/machine/sysfile.h"
#include "tools/machine/threads.h"
#include "tools/tune/load.h"

#include <math.h>
#include <time.h>

static const char *or_null(const char *words) { return *words ? words : NULL; }

record *context_begin(const session *now, const char *source) {
    record *out = record_new("context");
    char date[32] = "";
    struct tm utc;
    const time_t seconds = time(NULL);
    strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&seconds, &utc));
    record_set_count(out, "schema", RECORD_SCHEMA);
    record_set_text(out, "version", AMX_MFU_VERSION);
    record_set_text(out, "commit", AMX_MFU_COMMIT);
    record_set_text(out, "compiler", AMX_MFU_COMPILER);
    record_set_text(out, "date", date);
    record_set_text(out, "command", now->doing->name);
    record_set_text(out, "source", source);
    text peers = {0};
    for (size_t i = 1; provider_at(i); i++) {
        text_item(&peers, ", ", "%s %s", provider_at(i)->name, provider_at(i)->version());
    }
    record_set_text(out, "peers", text_of(&peers));
    text_free(&peers);
    return out;
}

static void set_build(record *out, const session *now, text *warnings) {
    record_set_flag(out, "rehearsal", now->run.mode == RUN_REHEARSED);

    text runtimes = {0};
    const numbers *chosen = &now->asked.list[FLAG_PROVIDER];
    for (size_t i = 1; provider_at(i); i++) {
        if (provider_warning(i) && (!chosen->count || numbers_has(chosen, (long long)i))) {
            text_items_once(warnings, "; ", provider_warning(i));
        }
    }
    if (threads_runtimes(&runtimes) > 1) {
        text_item(warnings, "; ", "two OpenMP runtimes will fight for the cores (%s)",
                  text_of(&runtimes));
    }
    record_set_text(out, "openmp", or_null(text_of(&runtimes)));
    text_free(&runtimes);
}

static void set_cpu(record *out, const session *now) {
    const amx_cpu *cpu = amx_cpu_detect();
    text features = {0};
    for (uint32_t bit = 1; amx_feature_name(bit); bit <<= 1) {
        text_items_once(&features, " ", cpu->features & bit ? amx_feature_name(bit) : "");
    }
    record_set_text(out, "cpu", cpu->brand);
    record_set_text(out, "cpu_vendor", cpu->vendor);
    record_set_count(out, "cpu_family", cpu->family);
    record_set_count(out, "cpu_model", cpu->model);
    record_set_text(out, "core_design", nominal_core_name(cpu));
    record_set_flag(out, "virtual_machine", cpu->virtual_machine);
    record_set_text(out, "features", text_of(&features));
    record_set_text(out, "isa", amx_isa_name(amx_engine_isa(now->engine)));
    record_set_text(out, "isa_cap", amx_isa_name(now->run.isa));
    record_set_flag(out, "amx", cpu->tile_access == AMX_TILES_USABLE);
    record_set_text(out, "amx_reason", or_null(cpu->tile_reason));
    text_free(&features);
}

static void set_topology(record *out, const host *machine) {
    static const struct {
        const char *key;
        hwloc_obj_type_t type;
    } parts[] = {
        {"sockets", HWLOC_OBJ_PACKAGE},
        {"numa_nodes", HWLOC_OBJ_NUMANODE},
        {"cores", HWLOC_OBJ_CORE},
        {"hardware_threads", HWLOC_OBJ_PU},
    };
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const int count = hwloc_get_nbobjs_by_type(machine->where.topology, parts[i].type);
        record_set_count(out, parts[i].key, count > 0 ? (unsigned)count : 0);
    }
    team alone = team_of(&machine->where, 1);
    for (int level = 0; level < CACHE_LEVELS; level++) {
        record_set_size(out, label_of("l%d_bytes", level + 1).text,
                        (uint64_t)alone.cache_bytes[level]);
    }
    team_free(&alone);
}

static void set_placement(record *out, session *now, text *warnings) {
    host *machine = &now->machine;
    const bool timed = session_is_timed(now);
    const pages_granted granted = now->run.mode == RUN_CHECKED ? (pages_granted){.huge_share = NAN}
                                                               : pages_probe(&machine->pages);
    record_set_count(out, "threads", (unsigned)machine->crew.threads);
    record_set_count(out, "cores_used", (unsigned)machine->crew.cores);
    record_set_text(out, "cpus", set_label(machine->obtained).text);
    record_set_flag(out, "pinned", machine->pinned);
    record_set_number(out, "cpu_quota", machine->where.quota);
    record_set_text(out, "memory_nodes", or_null(granted.nodes.text));
    record_set_text(
        out, "pages",
        flag_info_of(FLAG_PAGES)->name_at(machine->pages.huge ? PAGES_HUGE : PAGES_SMALL));
    record_set_number(out, "huge_pages", granted.huge_share);
    record_set_size(out, "memory_bytes",
                    isfinite(machine->memory.bytes) ? (uint64_t)machine->memory.bytes : 0);
    record_set_text(out, "memory_limit", machine->memory.limit);

    if (timed || now->asked.word[FLAG_THREADS]) {
        team_warnings(&machine->where, &machine->crew, warnings);
    }
    if (timed && !machine->pinned) {
        text_item(warnings, "; ", "the threads could not be pinned");
    }
    if (timed && machine->pages.huge && granted.huge_share < 0.5) {
        text_item(warnings, "; ", "the kernel grants no transparent huge pages");
    }
    const label wanted = set_label(machine->crew.nodes);
    if (timed && *granted.nodes.text && strcmp(granted.nodes.text, wanted.text) != 0) {
        text_item(warnings, "; ", "memory is on node %s, not %s", granted.nodes.text, wanted.text);
    }
}

static void set_roofs(record *out, const session *now, text *warnings) {
    const bool timed = now->run.mode == RUN_TIMED;
    const roof_reading roof = timed ? roofs_read(now->run.limits) : roofs_unknown();
    const nominal_clock clock =
        timed ? nominal_clock_of(amx_cpu_detect()) : (nominal_clock){.ghz = NAN};
    const label folder =
        label_of("/sys/devices/system/cpu/cpu%u/cpufreq", now->machine.where.order[0]->os_index);
    const label governor = sysfile_line(folder.text, "scaling_governor");
    record_set_text(out, "governor", or_null(governor.text));
    record_set_number(out, "nominal_ghz", clock.ghz);
    record_set_text(out, "nominal_source", clock.source);
    for (unit_kind kind = 0; kind < UNIT_KINDS; kind++) {
        record_set_number(out, label_of("%s_peak_gflops", unit_name(kind)).text,
                          roof.unit[kind].rate / 1e9);
    }
    record_set_number(out, "bandwidth_gbs", roof.bandwidth / 1e9);
    record_set_number(out, "region_seconds", roof.region_seconds);
    if (timed && *governor.text && strcmp(governor.text, "performance") != 0) {
        text_item(warnings, "; ", "the clock may vary under the %s governor", governor.text);
    }
}

record *context_identity(const session *now) {
    record *out = context_begin(now, now->emulated ? "emulated" : "measured");
    set_cpu(out, now);
    set_topology(out, &now->machine);
    return out;
}

record *context_record(session *now) {
    record *out = context_begin(now, now->emulated ? "emulated" : "measured");
    text warnings = {0};
    set_build(out, now, &warnings);
    set_cpu(out, now);
    set_topology(out, &now->machine);
    set_placement(out, now, &warnings);
    set_roofs(out, now, &warnings);
    tuning_describe(now, out, &warnings);
    profiling_set_context(out, now);
    record_set_count(out, "seed", now->run.seed);
    record_set_text(out, "warnings", text_of(&warnings));
    text_free(&warnings);
    return out;
}

roof_reading context_roofs(record *context) {
    roof_reading roofs = roofs_unknown();
    for (unit_kind kind = 0; kind < UNIT_KINDS; kind++) {
        roofs.unit[kind].rate =
            1e9 * record_number(context, label_of("%s_peak_gflops", unit_name(kind)).text);
    }
    roofs.bandwidth = 1e9 * record_number(context, "bandwidth_gbs");
    return roofs;
}
