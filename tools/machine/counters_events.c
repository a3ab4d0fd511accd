#include "tools/machine/counters_events.h"

#include <ctype.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define GENERIC(name, id)                                                                          \
    { name, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id, 0, false }
#define SOFTWARE(name, id)                                                                         \
    { name, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id, 0, false }
#define LOADS(name, cache, result)                                                                 \
    {                                                                                              \
        name, PERF_TYPE_HW_CACHE,                                                                  \
            PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_RESULT_##result << 16, 0, false      \
    }
#define XEON(name, config)                                                                         \
    { name, PERF_TYPE_RAW, config, 0, true }

/* The Xeons' are as in Linux's tools/perf/pmu-events/arch/x86, where all three have the same.
 * Context switches and migrations are left out: in user space they always count zero. */
static const counter_event named[] = {
    GENERIC("cycles", CPU_CYCLES),
    GENERIC("instructions", INSTRUCTIONS),
    GENERIC("ref-cycles", REF_CPU_CYCLES),
    GENERIC("branches", BRANCH_INSTRUCTIONS),
    GENERIC("branch-misses", BRANCH_MISSES),
    GENERIC("cache-references", CACHE_REFERENCES),
    GENERIC("cache-misses", CACHE_MISSES),
    LOADS("L1-dcache-loads", L1D, ACCESS),
    LOADS("L1-dcache-load-misses", L1D, MISS),
    LOADS("LLC-loads", LL, ACCESS),
    LOADS("LLC-load-misses", LL, MISS),
    LOADS("dTLB-load-misses", DTLB, MISS),
    SOFTWARE("task-clock", TASK_CLOCK),
    SOFTWARE("page-faults", PAGE_FAULTS),
    XEON("exe.amx_busy", 0x02b7),
    XEON("l1d.replacement", 0x0151),
    XEON("l1d_pend_miss.fb_full", 0x0248),
    XEON("l2_lines_in.all", 0x1f25),
    XEON("longest_lat_cache.miss", 0x412e),
    XEON("memory_activity.stalls_l1d_miss", 0x03000347),
    XEON("memory_activity.stalls_l2_miss", 0x05000547),
    XEON("memory_activity.stalls_l3_miss", 0x09000947),
    XEON("topdown.slots_p", 0x01a4),
    XEON("topdown.backend_bound_slots", 0x02a4),
    XEON("topdown.memory_bound_slots", 0x10a4),
    XEON("uops_retired.slots", 0x02c2),
    XEON("idq_bubbles.core", 0x019c),
    XEON("int_misc.uop_dropping", 0x10ad),
};

static const counter_event *find_named(const char *name) {
    for (size_t i = 0; name && i < COUNT_OF(named); i++) {
        if (strcasecmp(name, named[i].name) == 0) {
            return &named[i];
        }
    }
    return NULL;
}

bool counter_cpu_is_xeon(const amx_cpu *cpu) {
    return strcmp(cpu->vendor, "GenuineIntel") == 0 && cpu->family == 6 &&
           (cpu->model == 0x8f || cpu->model == 0xcf || cpu->model == 0xad || cpu->model == 0xae);
}

counter_event counter_event_standard(const amx_cpu *cpu, standard_event which) {
    /* Misses on a Xeon are lines brought in, since most come by prefetch or by tile load. Top-down
     * takes general counters: many hypervisors withhold the register that has it ready made. */
    static const struct {
        const char *xeon, *elsewhere;
    } names[STANDARD_EVENTS] = {
        [EVENT_CYCLES] = {"cycles", "cycles"},
        [EVENT_INSTRUCTIONS] = {"instructions", "instructions"},
        [EVENT_REFERENCE_CYCLES] = {"ref-cycles", NULL},
        [EVENT_AMX_BUSY] = {"exe.amx_busy", NULL},
        [EVENT_L1_MISSES] = {"l1d.replacement", "L1-dcache-load-misses"},
        [EVENT_L2_MISSES] = {"l2_lines_in.all", NULL},
        [EVENT_L3_MISSES] = {"longest_lat_cache.miss", "LLC-load-misses"},
        [EVENT_SLOTS] = {"topdown.slots_p", NULL},
        [EVENT_RETIRING_SLOTS] = {"uops_retired.slots", NULL},
        [EVENT_BACKEND_SLOTS] = {"topdown.backend_bound_slots", NULL},
        [EVENT_MEMORY_SLOTS] = {"topdown.memory_bound_slots", NULL},
        [EVENT_EMPTY_SLOTS] = {"idq_bubbles.core", NULL},
        [EVENT_DROPPED_SLOTS] = {"int_misc.uop_dropping", NULL},
    };
    const counter_event *found =
        find_named(counter_cpu_is_xeon(cpu) ? names[which].xeon : names[which].elsewhere);
    return found ? *found : (counter_event){0};
}

/* Digits and nothing else, after an optional 0x, which makes them hexadecimal. */
static bool read_number(const char *digits, int base, uint64_t *value) {
    if (strncasecmp(digits, "0x", 2) == 0) {
        digits += 2;
        base = 16;
    }
    if (!*digits || digits[strspn(digits, base == 16 ? "0123456789abcdefABCDEF" : "0123456789")]) {
        return false;
    }
    errno = 0;
    *value = strtoull(digits, NULL, base);
    return errno == 0;
}

static bool read_raw(const char *word, uint64_t *config) {
    return *word == 'r' && read_number(word + 1, 16, config);
}

static char *trim(char *word) {
    word += strspn(word, " ");
    for (size_t length = strlen(word); length && word[length - 1] == ' '; length--) {
        word[length - 1] = '\0';
    }
    return word;
}

static bool set_name(counter_event *event, const char *name, fault *why) {
    bool plain = *name && strlen(name) < sizeof event->name;
    for (const char *at = name; plain && *at; at++) {
        plain = isalnum((unsigned char)*at) || strchr("_-.,=/ ", *at);
    }
    if (!plain) {
        return refuse(why, "--counters: an event's name takes 1 to %zu letters, digits, _, - or .",
                      sizeof event->name - 1);
    }
    snprintf(event->name, sizeof event->name, "%s", name);
    return true;
}

/* One of `umask=0x02`, `inv`, `r02b7` or `name=busy`. */
static bool read_term(char *term, counter_event *event, fault *why) {
    static const struct {
        const char *name;
        int shift, bits;
        bool second; /* in config1 */
    } fields[] = {
        {"event", 0, 8, false},   {"umask", 8, 8, false},       {"edge", 18, 1, false},
        {"inv", 23, 1, false},    {"cmask", 24, 8, false},      {"config", 0, 64, false},
        {"config1", 0, 64, true}, {"offcore_rsp", 0, 64, true}, {"frontend", 0, 24, true},
    };
    const char *key = strsep(&term, "=");
    uint64_t value = 1;
    if (!term && read_raw(key, &value)) {
        event->config |= value;
        return true;
    }
    if (strcmp(key, "name") == 0) {
        return set_name(event, term ? term : "", why);
    }
    /* perf list prints a sampling period with each event. */
    if (strcmp(key, "period") == 0) {
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (strcmp(key, fields[i].name) != 0) {
            continue;
        }
        const uint64_t most = UINT64_MAX >> (64 - fields[i].bits);
        if (term ? !read_number(term, 10, &value) || value > most : most > 1) {
            return refuse(why, "--counters: %s takes a number from 0 to %#llx, not '%.40s'", key,
                          (unsigned long long)most, term ? term : "");
        }
        *(fields[i].second ? &event->config1 : &event->config) |= value << fields[i].shift;
        return true;
    }
    return refuse(why,
                  "--counters: no term '%.40s'; choose from event, umask, edge, inv, cmask, "
                  "config, config1, offcore_rsp, frontend, name",
                  key);
}

/* `cpu/TERMS/`, without its modifier. */
static bool read_terms(char *word, counter_event *event, fault *why) {
    const label typed = label_of("%s", word);
    const char *unit = strsep(&word, "/");
    if (strcmp(unit, "cpu") != 0) {
        return refuse(why, "--counters: only cpu/.../ events belong to a thread, not '%.40s/.../'",
                      unit);
    }
    char *terms = strsep(&word, "/");
    if (!word) {
        return refuse(why, "--counters: '%s' lacks its closing /", typed.text);
    }
    while (terms) {
        if (!read_term(trim(strsep(&terms, ",")), event, why)) {
            return false;
        }
    }
    return *event->name || set_name(event, typed.text, why);
}

/* Cuts off what follows `NAME:` or `cpu/TERMS/`, and returns whether it is just `u` or nothing. */
static bool cut_modifier(char *word) {
    char *first = strchr(word, '/'), *second = first ? strchr(first + 1, '/') : NULL;
    char *rest = second ? second + 1 : first ? NULL : strchr(word, ':');
    if (!rest) {
        return true;
    }
    const char *modifier = rest + (*rest == ':');
    const bool user = !*modifier || strcmp(modifier, "u") == 0;
    if (user) {
        *rest = '\0';
    }
    return user;
}

static bool read_event(char *word, counter_event *event, fault *why) {
    *event = (counter_event){.type = PERF_TYPE_RAW};
    if (!cut_modifier(word)) {
        return refuse(
            why, "--counters: '%.80s': only user space is counted, so the one modifier is u", word);
    }
    const counter_event *known = find_named(word);
    if (known) {
        *event = *known;
        return true;
    }
    if (strchr(word, '/')) {
        return read_terms(word, event, why);
    }
    if (read_raw(word, &event->config)) {
        return set_name(event, word, why);
    }
    text choices = {0};
    for (size_t i = 0; i < COUNT_OF(named); i++) {
        text_item(&choices, ", ", "%s", named[i].name);
    }
    fault_set(why,
              "--counters: no event '%.40s'; give a raw one, as r02b7 or "
              "cpu/event=0xb7,umask=0x02/, or choose from default, %s",
              word, text_of(&choices));
    text_free(&choices);
    return false;
}

static bool add_event(char *word, counter_list *list, fault *why) {
    counter_event event;
    if (strcmp(word, "default") == 0) {
        return true;
    }
    if (!read_event(word, &event, why)) {
        return false;
    }
    for (const counter_event *old = list->events; old < list->events + list->count; old++) {
        if (strcmp(old->name, event.name) == 0) {
            return (old->type == event.type && old->config == event.config &&
                    old->config1 == event.config1) ||
                   refuse(why, "--counters: two events are named '%s'", event.name);
        }
    }
    if (list->count == MOST_EXTRA_EVENTS) {
        return refuse(why, "--counters: at most %d events can be named", MOST_EXTRA_EVENTS);
    }
    list->events[list->count++] = event;
    return true;
}

/* As strsep at commas, but for those between slashes. */
static char *next_word(char **rest) {
    char *word = *rest, *at = word;
    for (bool inside = false; *at && (inside || *at != ','); at++) {
        inside ^= *at == '/';
    }
    *rest = *at ? at + 1 : NULL;
    *at = '\0';
    return trim(word);
}

bool counter_list_parse(const char *words, counter_list *list, fault *why) {
    char *copy = must(strdup(words));
    bool ok = true;
    for (char *rest = copy; ok && rest;) {
        ok = add_event(next_word(&rest), list, why);
    }
    free(copy);
    return ok;
}
