/* The kinds of hazard, and the list of those found. */
#include "checks.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* A kind with a cost is a warning. docs/hazards.md gives the figures' sources. */
static const struct {
    const char *name, *cost;
} kinds[HAZARD_KINDS] = {
    [HAZARD_NO_CONFIG] = {"no-config", NULL},
    [HAZARD_BAD_CONFIG] = {"bad-config", NULL},
    [HAZARD_SHAPES] = {"shapes", NULL},
    [HAZARD_TILE_TWICE] = {"tile-twice", NULL},
    [HAZARD_OUT_OF_BOUNDS] = {"out-of-bounds", NULL},
    [HAZARD_UNSET_TILE] = {"unset-tile", NULL},
    [HAZARD_LOST_TO_CONFIG] = {"lost-to-config", NULL},
    [HAZARD_NEVER_STORED] = {"never-stored", NULL},
    [HAZARD_PADDING] = {"padding", NULL},
    [HAZARD_MISALIGNED] = {"misaligned", "a split row takes two cache accesses: by estimate, up "
                                         "to 16 cycles a load in place of 8"},
    [HAZARD_L1_STRIDE] = {"l1-stride", "17.5 cycles a load in place of 8.4 at a 4096-byte stride; "
                                       "6% of a 256^3 GEMM at 512 bytes"},
    [HAZARD_STORE_TO_LOAD] = {"store-to-load", "tile loads get no store forwarding, and wait up to "
                                               "37 cycles for the bytes to reach the cache"},
    [HAZARD_CONFIG_IN_LOOP] = {"config-in-loop",
                               "204 cycles for each LDTILECFG, the time of nearly 13 products"},
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static hazard_report found;

const char *hazard_name(hazard_kind kind) {
    return (unsigned)kind < HAZARD_KINDS ? kinds[kind].name : NULL;
}

static hazard_finding *find(hazard_kind kind, amx_site site) {
    for (size_t i = 0; i < found.count; i++) {
        hazard_finding *finding = &found.findings[i];
        if (finding->kind == kind && finding->site.line == site.line &&
            strcmp(finding->site.file, site.file) == 0) {
            return finding;
        }
    }
    return NULL;
}

static hazard_finding *append(hazard_kind kind, amx_site site) {
    hazard_finding *grown = realloc(found.findings, (found.count + 1) * sizeof *grown);
    if (!grown) {
        return NULL;
    }
    found.findings = grown;
    site.file = strdup(site.file); /* the report may outlive a plug-in */
    if (!site.file) {
        return NULL;
    }
    const char *cost = kinds[kind].cost;
    grown[found.count] =
        (hazard_finding){.kind = kind, .is_error = !cost, .site = site, .cost = cost};
    found.errors += !cost;
    return &grown[found.count++];
}

void findings_add(hazard_kind kind, amx_site site, const char *format, ...) {
    if (!site.file) {
        site.file = "?";
    }
    pthread_mutex_lock(&lock);
    hazard_finding *finding = find(kind, site);
    if (!finding) {
        finding = append(kind, site);
    }
    if (!finding) {
        found.incomplete = true;
    } else if (finding->count++ == 0) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(finding->cause, sizeof finding->cause, format, arguments);
        va_end(arguments);
    }
    pthread_mutex_unlock(&lock);
}

void findings_mark_incomplete(void) {
    pthread_mutex_lock(&lock);
    found.incomplete = true;
    pthread_mutex_unlock(&lock);
}

static int compare_findings(const void *left, const void *right) {
    const hazard_finding *a = left, *b = right;
    if (a->is_error != b->is_error) {
        return a->is_error ? -1 : 1;
    }
    const int by_file = strcmp(a->site.file, b->site.file);
    if (by_file != 0) {
        return by_file;
    }
    return a->site.line != b->site.line ? a->site.line - b->site.line : (int)a->kind - (int)b->kind;
}

hazard_report findings_take(void) {
    const hazard_report report = found;
    found = (hazard_report){0};
    if (report.count) {
        qsort(report.findings, report.count, sizeof *report.findings, compare_findings);
    }
    return report;
}

void hazard_report_free(hazard_report *report) {
    for (size_t i = 0; i < report->count; i++) {
        free((void *)report->findings[i].site.file);
    }
    free(report->findings);
    *report = (hazard_report){0};
}
