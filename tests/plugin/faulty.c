/* A GEMM that goes wrong in the way that --set fault=N chooses. */
#include <amx_mfu_plugin.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    NONE,
    N_TAIL,
    M_TAIL,
    BOTH_TAILS,
    K_TAIL,
    K_OVERWRITES,
    ONE_TILE,
    CORNERS,
    B_TRANSPOSED,
    B_AS_VNNI,
    A_TRANSPOSED,
    C_TRANSPOSED,
    ADDS_TO_C,
    CRASHES = 20,
    HANGS,
    EXITS,
    OVERRUNS,
    SPOILS_INPUTS,
    COUNTS_CPUS,
};

static float sum_at(const amx_mfu_gemm *g, long fault, size_t m, size_t n) {
    const uint16_t *a = g->a, *b = g->b;
    float sum = 0;
    for (size_t k = fault == K_OVERWRITES ? 32 : 0; k < (fault == K_TAIL ? 32 : g->k); k++) {
        const size_t b_at = fault == B_TRANSPOSED ? n * g->k + k
                            : fault == B_AS_VNNI  ? (k / 2 * g->n + n) * 2 + k % 2
                                                  : k * g->n + n;
        sum += amx_mfu_from_bf16(a[fault == A_TRANSPOSED ? k * g->m + m : m * g->k + k]) *
               amx_mfu_from_bf16(b[b_at]);
    }
    const bool negated = (fault == ONE_TILE && m / 16 == 1 && n / 16 == 2) ||
                         (fault == CORNERS && m / 16 % 2 == 1 && n / 16 % 2 == 0);
    return negated ? -sum : sum;
}

static void *count_cpus(void *unused) {
    cpu_set_t mine;
    sched_getaffinity(0, sizeof mine, &mine);
    printf("a new thread has %d CPUs\n", CPU_COUNT(&mine));
    fflush(stdout);
    return unused;
}

static void misbehave(const amx_mfu_gemm *g, long fault) {
    pthread_t thread;
    if (fault == CRASHES) {
        abort();
    } else if (fault == HANGS) {
        pause();
    } else if (fault == EXITS) {
        exit(0);
    } else if (fault == OVERRUNS) {
        ((volatile float *)g->c)[g->m * g->n + 16] = 0;
    } else if (fault == SPOILS_INPUTS) {
        memset((void *)g->a, 0, g->m * g->k * 2);
        memset((void *)g->b, 0, g->n * g->k * 2);
    } else if (fault == COUNTS_CPUS && pthread_create(&thread, NULL, count_cpus, NULL) == 0) {
        pthread_join(thread, NULL);
    }
}

static void gemm(const amx_mfu_gemm *g) {
    const long fault = g->params[0];
    const size_t rows = fault == M_TAIL || fault == BOTH_TAILS ? g->m / 16 * 16 : g->m;
    const size_t columns = fault == N_TAIL || fault == BOTH_TAILS ? g->n / 16 * 16 : g->n;
    for (size_t m = 0; m < rows; m++) {
        for (size_t n = 0; n < columns; n++) {
            float *c = (float *)g->c + (fault == C_TRANSPOSED ? n * g->m + m : m * g->n + n);
            *c = (fault == ADDS_TO_C ? *c : 0) + sum_at(g, fault, m, n);
        }
    }
    misbehave(g, fault);
}

AMX_MFU_PLUGIN(p) {
    p->gemm = gemm;
    amx_mfu_add_param(p, "fault", NONE, COUNTS_CPUS, NONE);
}
