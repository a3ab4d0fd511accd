/* Runs a property on every kernel variant and unit that this host has. */
#pragma once

#include "check.h"

typedef enum {
    TEAM_NONE,    /* the operator opens its own region */
    TEAM_OPENMP,  /* the caller's region */
    TEAM_PTHREADS /* the caller's own threads and barrier */
} team_kind;

typedef struct {
    const amx_engine *engine;
    amx_engine_options options; /* that made it */
    team_kind team;
    int threads; /* in the caller's team */
    int variant; /* the plan's, for the property to interpret */
} test_case;

typedef struct {
    const char *name;
    void (*property)(const test_case *test);
    size_t native_cases, emulated_cases; /* on each engine; they take 1, 2 and 3 threads in turn */
    int variant;
    bool defaults_only; /* no named kernels */
    bool model_only;
    bool untuned; /* no random parameters or cache sizes */
} test_plan;

/* Each engine has the guard allocator, and each case ends with guard_finish. */
void for_each_engine(const test_plan *plan);

/* Calls an operator in the way that the case asks for. It must succeed and not allocate. */
typedef amx_status (*team_call)(void *context, const amx_team *team);
void run_on_team(const test_case *test, team_call call, void *context);

bool uses_tiles(const amx_engine *engine);

/* Begins a test of the interface alone, whose engine has two threads and the guard allocator. */
amx_engine *begin_plain_case(const char *name, amx_isa isa);

/* Defines a CMocka test from a property, its numbers of cases, and any other fields of its plan. */
#define PROPERTY(test, run, native, emulated, ...)                                                 \
    TEST(test) {                                                                                   \
        for_each_engine(&(test_plan){.name = #test,                                                \
                                     .property = (run),                                            \
                                     .native_cases = (native),                                     \
                                     .emulated_cases = (emulated),                                 \
                                     __VA_ARGS__});                                                \
    }
